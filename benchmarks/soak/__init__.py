"""The soak: steady load under every fault at once, then a count. docs/soak.md explains it."""
