"""Start, run and stop a desk."""
