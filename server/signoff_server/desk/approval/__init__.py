"""From an agent's intent to a decision."""
