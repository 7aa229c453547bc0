"""The Apprise channel: see docs/apprise.md."""

try:
    import apprise  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "channels of type apprise need the `apprise` extra: in Tidings' source folder, run"
        " pip install '.[apprise]'"
    ) from error

from daemon.channels.apprise.channel import AppriseChannel
from daemon.channels.apprise.settings import AppriseSettings

__all__ = ["AppriseChannel", "AppriseSettings"]
