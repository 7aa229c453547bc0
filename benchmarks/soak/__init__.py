"""The soak test: load with fault injection, then a check for loss. See docs/soak.md."""
