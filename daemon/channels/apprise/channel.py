"""Sends a message to one of Apprise's services, and reads why it failed."""

import re
import threading
from collections.abc import Sequence
from typing import Any

import apprise
from apprise.attachment.memory import AttachMemory

from daemon.channels import (
    BAD_MESSAGE_STATUSES,
    Attachment,
    Channel,
    ChannelContext,
    Message,
    Outcome,
    OutcomeKind,
    Priority,
    ProxyFailure,
    Scope,
    cut_middle,
    quote_answer,
)
from daemon.channels.apprise.answers import bound_answers
from daemon.channels.apprise.log import capture_log
from daemon.channels.apprise.proxy import use_proxy
from daemon.channels.apprise.settings import AppriseSettings, service_at
from daemon.channels.apprise.text import digest_bytes, title_and_body

MOST_PARTS = 20
_LARGE_FILES = 2_000_000
# Apprise holds several copies of a file, so in the whole process one send has large ones.
_large_files_turn = threading.Lock()
_NOT_ITS_TURN = Outcome.throttled("another large attachment is being sent", wait=1.0)
_KINDS = {
    Priority.LOW: apprise.NotifyType.INFO,
    Priority.NORMAL: apprise.NotifyType.INFO,
    Priority.HIGH: apprise.NotifyType.WARNING,
    Priority.CRITICAL: apprise.NotifyType.FAILURE,
}


class AppriseChannel(Channel[AppriseSettings]):
    """Sends through Apprise. Each of its URLs is an address, known by a label."""

    addresses_are_labels = True
    sends_files = shows_buttons = True

    def __init__(self, settings: AppriseSettings, context: ChannelContext) -> None:
        super().__init__(settings, context)
        self._services = {
            label: service_at(url.get_secret_value()) for label, url in settings.urls.items()
        }
        self.digest_bytes = min(self.digest_bytes, *map(digest_bytes, self._services.values()))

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
        if message.attachments and self._services[address].attachment_support:
            text = await self.context.compute(self._fit, message, address, ())
            outcome = await self.context.run_blocking(
                self._notify_with_files, message, address, *text
            )
            if not _may_be_about_files(outcome):
                return outcome
        text = await self.context.compute(self._fit, message, address, message.attachments)
        return await self.context.run_blocking(self._notify, message, address, *text)

    def _fit(self, message: Message, label: str, linked: Sequence[Attachment]) -> tuple[str, str]:
        service, url = self._services[label], self.settings.urls[label].get_secret_value()
        wants_all = re.search("overflow=(split|upstream)", url, re.IGNORECASE)
        title, body = title_and_body(message, service, linked, cut=not wants_all)
        if service.overflow_mode == apprise.OverflowMode.SPLIT:
            body = cut_middle(body, MOST_PARTS * service.body_maxlen)
        return title, body

    def _notify_with_files(self, message: Message, label: str, title: str, body: str) -> Outcome:
        is_large = sum(each.size for each in message.attachments) > _LARGE_FILES
        if is_large and not _large_files_turn.acquire(blocking=False):
            return _NOT_ITS_TURN
        try:
            files = [
                AttachMemory(each.read_blocking(), each.name, each.content_type.partition(";")[0])  # type: ignore[no-untyped-call]
                for each in message.attachments
            ]
            return self._notify(message, label, title, body, files)
        finally:
            if is_large:
                _large_files_turn.release()

    def _notify(
        self, message: Message, label: str, title: str, body: str, files: Sequence[Any] = ()
    ) -> Outcome:
        service = self._services[label]
        logged = capture_log()
        bound_answers(self.settings.timeout)
        proxy_failures = use_proxy(self.context.proxy)
        if apprise.Apprise(service).notify(
            title=title,
            body=body,
            notify_type=_KINDS[message.priority],
            body_format=apprise.NotifyFormat.TEXT,
            attach=list(files) or None,
        ):
            return Outcome.sent()
        if proxy_failures:
            return Outcome.channel_fault(str(proxy_failures[0]), hint=ProxyFailure.hint)
        return self._read_failure(" ".join(logged), label)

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


def _may_be_about_files(outcome: Outcome) -> bool:
    """Return whether the text may go without them. Apprise's own size checks give no status."""
    is_unexplained = outcome.kind is OutcomeKind.CHANNEL_FAULT and outcome.uncertain
    return outcome.kind is OutcomeKind.REJECTED or is_unexplained
