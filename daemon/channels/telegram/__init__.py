"""The Telegram channel: see docs/telegram.md."""

from daemon.channels.telegram.channel import TelegramChannel
from daemon.channels.telegram.settings import TelegramSettings

__all__ = ["TelegramChannel", "TelegramSettings"]
