"""The ntfy channel: publishes to topics that people follow in ntfy's apps."""

from daemon.channels.ntfy.channel import NtfyChannel
from daemon.channels.ntfy.settings import NtfySettings

__all__ = ["NtfyChannel", "NtfySettings"]
