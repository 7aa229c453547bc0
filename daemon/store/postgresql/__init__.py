"""PostgreSQL, for several nodes. It is imported only if `server.database` asks for it."""
