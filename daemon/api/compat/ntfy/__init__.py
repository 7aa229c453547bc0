"""The publishing half of ntfy. A topic is an event's type."""
