"""What may pass, and what stops orders: limits, the loss cap and the dead-man."""
