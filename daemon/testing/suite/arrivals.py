"""Compares what a stand-in has taken with what a message carried."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import unescape
from typing import Any

import pytest

from daemon.channels import Channel
from daemon.testing.suite.calls import has_own_update
from daemon.testing.suite.sender import Queued

Arrived = Callable[[], Sequence[str]]
ArrivedFiles = Callable[[], Sequence[tuple[str, bytes]]]


def expect_once(arrived: Arrived, *phrases: str) -> None:
    texts = arrived()
    for phrase in phrases:
        times = sum(phrase in text for text in texts)
        assert times == 1, f"{phrase!r} arrived {times} times in {[text[:200] for text in texts]}"


@dataclass(frozen=True)
class Arrivals:
    """A stand-in, as far as the plugin's fixtures show it.

    A channel that deals with files, buttons or updates itself may make requests that its stand-in
    or `arrived` was not written for. Supplying the matching fixture says that they were.
    """

    channel: Channel[Any]
    texts: Arrived
    files: ArrivedFiles | None = None
    links: Arrived | None = None
    edits: Arrived | None = None

    def require_files(self) -> None:
        if self.channel.sends_files and not self.files:
            pytest.skip("the channel sets `sends_files`: supply the fixture `arrived_files`")

    def require_buttons(self) -> None:
        if self.channel.shows_buttons and not self.links:
            pytest.skip("the channel sets `shows_buttons`: supply the fixture `arrived_links`")

    def require_updates(self) -> None:
        channel = self.channel
        is_own = has_own_update(channel) or channel.edits_silently or channel.replaces_messages
        if is_own and not self.edits:
            pytest.skip("the channel deals with updates: supply the fixture `arrived_edits`")

    def shows(self, *alternatives: str | None) -> bool:
        """Return whether one of these is in a text or among the links, escaped or not."""
        shown = "\n".join([*self.texts(), *(self.links() if self.links else ())])
        shown += unescape(shown).replace("\\", "")
        return any(each in shown for each in alternatives if each)

    def was_edited(self, phrase: str) -> bool:
        return any(phrase in text for text in (self.edits() if self.edits else ()))

    def expect_text(self, queued: Queued) -> None:
        """Check that the message's own words have arrived once."""
        if not self.shows(queued.event.body):
            self._skip_if_cut()
        expect_once(self.texts, queued.event.body)

    def expect_files(self, queued: Queued) -> None:
        """Check that each file has arrived whole and once, or else a link to it."""
        taken = self.files() if self.files else ()
        for name, content in taken:
            assert content in queued.contents.values(), f"{name!r} arrived with other content"
        page_url = queued.message.page.url if queued.message.page else None
        for file in queued.message.attachments:
            times = sum(content == queued.contents[file.file] for _, content in taken)
            assert times <= 1, f"{file.name!r} arrived {times} times"
            # A name's first word survives any escaping.
            word = _first_word(file.name)
            if times or self.shows(file.url or word, file.local_url, page_url):
                continue
            if not self.channel.sends_files:
                self._skip_if_hidden(queued, word)
            raise AssertionError(f"{file.name!r} was neither sent nor linked: {self._summary()}")

    def expect_buttons(self, queued: Queued) -> None:
        """Check that each button has arrived with its label, or else a link to their page."""
        page_url = queued.message.page.url if queued.message.page else None
        for button in queued.message.buttons:
            word = _first_word(button.label)
            has_target = not button.url or self.shows(button.url, button.code)
            if (has_target and self.shows(word)) or self.shows(page_url):
                continue
            if not self.channel.shows_buttons:
                self._skip_if_hidden(queued, word)
            raise AssertionError(
                f"{button.label!r} was neither shown nor linked: {self._summary()}"
            )

    def expect_no_missing_url(self, *labels: str) -> None:
        """Check that no label is followed by a URL that was `None`."""
        for label in labels:
            found = [t for t in self.texts() if re.search(rf"{re.escape(label)}.*\bNone\b", t)]
            assert not found, f"a URL that is `None` shows in {found}"

    def _skip_if_hidden(self, queued: Queued, label: str) -> None:
        """Skip if a link in the body may have been sent properly, though it cannot be seen."""
        self._skip_if_cut()
        if not self.links and queued.reads.has_body_links and self.shows(label):
            pytest.skip("`arrived` omits the targets of links: supply the fixture `arrived_links`")

    def _skip_if_cut(self) -> None:
        if not (self.files or self.links) and self.shows("…"):
            pytest.skip("the provider's texts are too short for these links")

    def _summary(self) -> str:
        links = list(self.links()) if self.links else "not supplied"
        return f"`arrived` is {[text[:500] for text in self.texts()]}, `arrived_links` {links}"


def _first_word(text: str) -> str:
    return str(re.findall(r"[A-Za-z0-9]+", text)[0])
