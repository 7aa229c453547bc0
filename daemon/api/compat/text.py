"""Plain text out of what senders hand in: encoded headers and HTML."""

import email.policy
import re
from html.parser import HTMLParser

_BLOCKS = {"p", "div", "table", "ul", "ol", "pre", "blockquote", "hr", "h1", "h2", "h3", "h4"}
_BREAKS = {"br": "\n", "tr": "\n", "li": "\n• ", "td": " ", "th": " "}
_UNSEEN = {"script", "style", "title"}
# The header parser takes quadratic time.
_LONGEST_ENCODED = 16_000


def decode_words(header: str) -> str:
    """With its RFC 2047 words (`=?UTF-8?B?…?=`) decoded."""
    if "=?" not in header or len(header) > _LONGEST_ENCODED:
        return header
    try:
        return str(email.policy.default.header_factory("subject", header))
    except UnicodeError:
        return header


def html_to_text(html: str) -> str:
    reader = _Reader()
    # The parser asserts on a marked section that it does not know.
    reader.feed(html.replace("<![", "<!") + "\n")
    # Not `close`, which takes quadratic time over tags that never end.
    reader.handle_data(reader.rawdata)
    lines = (line.rstrip() for line in "".join(reader.text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.text = ["\n"]
        self._is_unseen = self._is_preformatted = False
        self._link: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_unseen = tag in _UNSEEN
        self._is_preformatted |= tag == "pre"
        if tag == "a":
            self._link = dict(attrs).get("href")
        self._add("\n\n" if tag in _BLOCKS else _BREAKS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        self._is_unseen = False
        self._is_preformatted &= tag != "pre"
        if tag == "a" and (link := self._link):
            self._link = None
            if link.startswith(("http://", "https://")) and link != self.text[-1].strip():
                self._add(f" ({link})")
        self._add("\n\n" if tag in _BLOCKS else "")

    def handle_data(self, data: str) -> None:
        if not self._is_preformatted:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if self.text[-1][-1].isspace() else data
        self._add("" if self._is_unseen else data)

    def _add(self, text: str) -> None:
        if text:
            self.text.append(text)
