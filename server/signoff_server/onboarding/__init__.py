"""What `signoff account add` and `account seal` do. It reads keys, calls no venue, and needs no server."""
