"""All that a package needs to add a venue to Signoff."""
