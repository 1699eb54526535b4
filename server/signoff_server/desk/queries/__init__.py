"""What is shown to operators and agents."""
