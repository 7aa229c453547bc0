"""Decodes the character sets and encoded headers that senders use."""

import re
from email.errors import HeaderParseError
from email.header import decode_header

import webencodings

from daemon.api.charsets import encoding_of

_WORD = r"=\?[!->@-~]++\?[bqBQ]\?[ ->@-~]*+\?="
# A run is bounded because `decode_header` takes quadratic time.
_ENCODED_WORDS = re.compile(rf"{_WORD}(?:[ \t]*+{_WORD}){{0,200}}")


def decode_text(content: bytes, charset: str | None = None) -> str:
    """Return `content` decoded as a browser would. ASCII and unknown labels mean UTF-8."""
    return webencodings.decode(content, encoding_of(charset))[0]


def decode_words(header: str) -> str:
    """Return `header` with its RFC 2047 words (`=?UTF-8?B?…?=`) decoded."""

    def decode(words: re.Match[str]) -> str:
        try:
            return "".join(decode_text(*part) for part in decode_header(words[0]))
        except HeaderParseError:
            return words[0]

    return _ENCODED_WORDS.sub(decode, header)
