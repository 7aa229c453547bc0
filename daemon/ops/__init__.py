"""Running the daemon: reload, status, logs, metrics, its own events, pruning and backup."""
