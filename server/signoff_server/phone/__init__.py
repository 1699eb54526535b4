"""The page for phones, on a listener of its own. Like `api` and `tools`, it only translates."""
