"""One module for each piece of work that has a target."""
