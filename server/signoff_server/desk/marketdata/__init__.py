"""Public reads of a venue: instruments, books and marks."""
