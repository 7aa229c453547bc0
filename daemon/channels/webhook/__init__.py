"""Webhooks: one HTTP request for each message, to a URL from the config."""

from daemon.channels.webhook.channel import WebhookChannel
from daemon.channels.webhook.settings import WebhookSettings

__all__ = ["WebhookChannel", "WebhookSettings"]
