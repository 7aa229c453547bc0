"""Finds the class behind a channel's `type`, importing nothing that is not configured."""

import importlib
import pkgutil
import threading
import warnings
from difflib import get_close_matches
from importlib.metadata import entry_points
from typing import Any

from pydantic import ConfigDict

from daemon.channels.base import Channel
from daemon.config.channel import ChannelSettings
from daemon.config.problems import unknown
from daemon.config.redaction import describe_error
from daemon.model.imports import hidden_modules
from daemon.model.message import Message
from daemon.model.outcome import Outcome

ENTRY_POINT_GROUP = "tidings.channels"
IMPORT_SECONDS = 30.0
_TYPO = 0.75
BUILT_IN = {
    "email": "daemon.channels.email:EmailChannel",
    "telegram": "daemon.channels.telegram:TelegramChannel",
    "webpush": "daemon.channels.webpush:WebPushChannel",
    "ntfy": "daemon.channels.ntfy:NtfyChannel",
    "webhook": "daemon.channels.webhook:WebhookChannel",
    "apprise": "daemon.channels.apprise:AppriseChannel",
}
# Each takes megabytes: for Telegram Passport, and for the `requests` that pywebpush imports.
_UNUSED_EXTRAS = {
    BUILT_IN["telegram"]: ("cryptography",),
    BUILT_IN["webpush"]: ("chardet", "charset_normalizer"),
}


class BrokenPlugin(Exception):
    """The config may be right, but the code it names is missing or does not work."""

    def __init__(self, cause: str, *, may_be_a_typo: bool = False) -> None:
        super().__init__(cause)
        self.may_be_a_typo = may_be_a_typo


def find_channel_class(channel_type: str) -> type[Channel[Any]]:
    location = channel_type if ":" in channel_type else BUILT_IN.get(channel_type.lower())
    if location is None:
        installed = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
        if channel_type not in installed:
            known = BUILT_IN | installed
            cause = unknown(f'channel type "{channel_type}"', channel_type, known)
            is_near = bool(get_close_matches(channel_type.lower(), known, cutoff=_TYPO))
            raise BrokenPlugin(f"{cause}. If it is a plugin, install it", may_be_a_typo=is_near)
        location = installed[channel_type]
    warnings.filterwarnings("ignore", "Unable to find acceptable character detection")
    with hidden_modules(*_UNUSED_EXTRAS.get(location, ())):
        found = _import(location)
    if isinstance(found, BaseException):
        raise BrokenPlugin(f"{location} cannot be imported: {describe_error(found)}")
    if not (isinstance(found, type) and issubclass(found, Channel)):
        raise BrokenPlugin(f"{location} is not a subclass of daemon.channels.Channel")
    return found


def _import(location: str) -> object:
    """Return what is there, or the error. It uses a thread, which can be left if it hangs."""
    found: list[object] = [TimeoutError(f"it has not ended after {IMPORT_SECONDS:.0f} s")]

    def work() -> None:
        try:
            importlib.invalidate_caches()  # It may have been installed since the daemon started.
            found[0] = pkgutil.resolve_name(location)
        except BaseException as error:
            found[0] = error

    thread = threading.Thread(target=work, name="channel-import", daemon=True)
    thread.start()
    thread.join(IMPORT_SECONDS)
    return found[0]


class BrokenSettings(ChannelSettings):
    model_config = ConfigDict(extra="ignore")


class BrokenChannel(Channel[BrokenSettings]):
    """Stands where a plugin could not be loaded, so that its messages wait instead of dying."""

    cause = ""

    async def send(self, message: Message, address: str) -> Outcome:
        return Outcome.channel_fault(self.cause, hint="install or mend the plugin, then reload")
