"""The inbox: listing, subjects and live counts."""
