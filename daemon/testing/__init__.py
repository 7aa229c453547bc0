"""For testing channels and applications: stand-ins for the providers, and a channel suite."""
