"""Alerts and heartbeats: their state, and the events that tell of its changes."""
