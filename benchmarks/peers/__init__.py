"""Other servers, each set up for the same work as Tidings and for loopback only."""
