"""Shows the feedback log to applications, and posts it to their endpoints."""
