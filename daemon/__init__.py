"""Tidings, a notification daemon. docs/architecture.md is the map of this package."""
