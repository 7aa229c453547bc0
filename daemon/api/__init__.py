"""HTTP: who is calling, the routes, and the server."""
