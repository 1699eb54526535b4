"""The use cases, in layers. Each imports only those below it; pyproject.toml has the order."""
