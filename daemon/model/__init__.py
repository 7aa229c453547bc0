"""The nouns of Tidings as plain values. Nothing here imports another part of the daemon."""
