"""To the venue: send, amend, cancel and halt."""
