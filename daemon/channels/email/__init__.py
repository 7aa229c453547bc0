"""Email through an SMTP server: see docs/email.md."""

from daemon.channels.email.channel import EmailChannel
from daemon.channels.email.settings import EmailSettings

__all__ = ["EmailChannel", "EmailSettings"]
