"""Notification types, languages, links, and the rendering of events into messages."""
