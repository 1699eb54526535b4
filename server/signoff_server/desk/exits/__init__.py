"""The operator's ways out of a position: a close, a flatten, a stop and a take-profit."""
