"""Decodes the character sets and encoded headers that senders use."""

import re
from email.errors import HeaderParseError
from email.header import decode_header

from daemon.api.charsets import decode

_WORD = r"=\?[!->@-~]++\?[bqBQ]\?[ ->@-~]*+\?="
# A run is bounded because `decode_header` takes quadratic time.
_ENCODED_WORDS = re.compile(rf"{_WORD}(?:[ \t]*+{_WORD}){{0,200}}")


def decode_text(content: bytes, charset: str | None = None) -> str:
    """Return text that cannot be refused, with U+FFFD for what is not of its charset."""
    return decode(content, charset, "replace")


def decode_words(header: str) -> str:
    """Return `header` with its RFC 2047 words (`=?UTF-8?B?…?=`) decoded."""

    def decode_run(words: re.Match[str]) -> str:
        try:
            return "".join(decode_text(*part) for part in decode_header(words[0]))
        except HeaderParseError:
            return words[0]

    return _ENCODED_WORDS.sub(decode_run, header)
