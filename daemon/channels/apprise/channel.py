"""Apprise: a hundred more services, each given as a URL, behind our queue and breaker."""

import logging
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from daemon.channels import (
    Channel,
    ChannelContext,
    ChannelSettings,
    Message,
    Outcome,
    Priority,
    Scope,
    Secret,
)
from daemon.channels.http import BAD_MESSAGE_STATUSES, quote_answer

try:
    import apprise
except ModuleNotFoundError as error:
    raise ImportError(
        "channels of type apprise need the `apprise` extra: in Tidings' source folder, run"
        " pip install '.[apprise]'"
    ) from error

_KINDS = {
    Priority.LOW: apprise.NotifyType.INFO,
    Priority.NORMAL: apprise.NotifyType.INFO,
    Priority.HIGH: apprise.NotifyType.WARNING,
    Priority.CRITICAL: apprise.NotifyType.FAILURE,
}
_said: ContextVar[list[str]] = ContextVar("said")


class _Listener(logging.Handler):
    """Apprise says why a send failed only in its log, which also quotes URLs. It all ends here."""

    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage()
        if record.levelno >= logging.WARNING or line.startswith("Response Details"):
            _said.get([]).append(line)
        elif line.startswith("Socket Exception"):  # the cause comes last, after much wrapping
            cause = re.search(r"\[Errno -?\d+\][^'\")]*", line)
            _said.get([]).append(cause[0] if cause else line)


def _take_over_logging() -> None:
    log = logging.getLogger("apprise")
    log.propagate = False
    log.setLevel(logging.DEBUG)
    log.addHandler(_Listener())
    for library in ("urllib3", "requests_oauthlib", "oauthlib"):  # these log paths and tokens
        logging.getLogger(library).setLevel(logging.ERROR)


_take_over_logging()


def _open(url: str) -> apprise.Apprise:
    if re.search(r"\n|[\s,]\w+://", url):
        raise ValueError("holds several URLs; give each as an item of its own")
    # The first call imports all its services, and with them deprecated modules.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        service = apprise.Apprise.instantiate(url)
    if service is None:
        raise ValueError("Apprise does not accept this URL; see its page for the service")
    if "overflow=" not in url and service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE  # or the service refuses long texts
    return apprise.Apprise(service)


def _accepted(url: SecretStr) -> SecretStr:
    _open(url.get_secret_value())
    return url


def _numbered(urls: Any) -> Any:
    """One URL or a list, as a table like the one in which the operator names them."""
    if isinstance(urls, dict) and urls.keys() not in ({"file"}, {"env"}):
        return urls
    items = urls if isinstance(urls, list | tuple) else [urls]
    return {str(position): url for position, url in enumerate(items)}


def _labelled(urls: dict[str, SecretStr]) -> dict[str, SecretStr]:
    """Numbers give way to schemes: slack, slack-2. A hash would change with a mended token."""
    labelled, seen = {}, Counter[str](name for name in urls if not name.isdigit())
    for name, url in urls.items():
        if name.isdigit():
            scheme = url.get_secret_value().partition(":")[0].strip().lower()
            seen[scheme] += 1
            name = scheme if seen[scheme] == 1 else f"{scheme}-{seen[scheme]}"
        labelled[name] = url
    return labelled


class AppriseSettings(ChannelSettings):
    urls: Annotated[
        dict[str, Annotated[Secret, AfterValidator(_accepted)]],
        Field(min_length=1),
        BeforeValidator(_numbered),
        AfterValidator(_labelled),
    ]
    """By label, which is the address that history shows."""
    ordered: bool = True  # one send at a time for a URL, so a slow one cannot take every thread


class AppriseChannel(Channel[AppriseSettings]):
    digest_bytes = 1800  # Discord takes 2,000 characters

    def __init__(self, settings: AppriseSettings, context: ChannelContext) -> None:
        super().__init__(settings, context)
        self._services = {
            label: _open(url.get_secret_value()) for label, url in settings.urls.items()
        }

    def own_addresses(self) -> Sequence[str]:
        return self.settings.to or tuple(self._services)

    def check_address(self, address: str) -> str:
        if address not in self._services:
            raise ValueError(f"must be the label of one of `urls`: {', '.join(self._services)}")
        return address

    def breaker_key(self, address: str) -> str:
        return address if address in self._services else ""

    async def send(self, message: Message, address: str) -> Outcome:
        try:
            self.check_address(address)
        except ValueError as error:
            return Outcome.rejected(f"the address {error}")
        return await self.context.run_blocking(self._notify, message, address)

    def _notify(self, message: Message, label: str) -> Outcome:
        title = "" if message.title_is_derived else message.title
        # First, since a service cuts a long text at its end.
        asking = message.acknowledgement.line if message.acknowledgement else None
        body = "\n\n".join(filter(None, [asking, message.body.plain, message.link]))
        if not body.strip():  # Apprise refuses a title alone
            title, body = "", message.title
        said: list[str] = []
        _said.set(said)
        if self._services[label].notify(
            title=title.encode(errors="replace").decode(),
            body=body.encode(errors="replace").decode(),
            notify_type=_KINDS[message.priority],
            body_format=apprise.NotifyFormat.TEXT,
        ):
            return Outcome.sent()
        return self._read_failure(" ".join(said), label)

    def _read_failure(self, words: str, label: str) -> Outcome:
        # In an Apprise URL the host, too, is often a token.
        private = self.settings.urls[label].get_secret_value().partition("://")[2]
        detail = quote_answer(words, private) or "Apprise gave no reason"
        match = re.search(r"error=(\d{3})\b", words)  # how nearly all its services log a status
        status = int(match[1]) if match else None
        if status == 429:
            return Outcome.throttled(detail, scope=Scope.SERVICE)
        if status in BAD_MESSAGE_STATUSES:
            return Outcome.rejected(detail)
        return Outcome.channel_fault(
            detail,
            hint=f"check {label} in `urls`",
            uncertain=status is None and "Connection refused" not in words,
        )
