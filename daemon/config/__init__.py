"""Settings: their types, how they are read from a file, and what is said when they are wrong."""
