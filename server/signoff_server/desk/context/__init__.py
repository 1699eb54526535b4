"""What every use case is handed: the desk, its accounts and callers, and what is held in memory."""
