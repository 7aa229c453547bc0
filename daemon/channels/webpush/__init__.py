"""Web Push: notifications for browsers, through the push services of their makers."""

from daemon.channels.webpush.channel import WebPushChannel
from daemon.channels.webpush.settings import WebPushSettings

__all__ = ["WebPushChannel", "WebPushSettings"]
