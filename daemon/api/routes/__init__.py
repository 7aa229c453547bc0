"""Our own routes, one file a subject. docs/api.md describes them."""
