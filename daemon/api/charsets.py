"""Reads a body in the charset that it declares, else in UTF-8. Nothing is guessed."""

import re

import webencodings

from daemon.model.errors import Invalid

_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE)
# Cron says ASCII whatever its job printed. The Encoding Standard would read that as windows-1252.
_ASCII_LABELS = {"ascii", "us-ascii", "ansi_x3.4-1968"}


def charset_of(content_type: str) -> str | None:
    return found[1].lower() if (found := _CHARSET.search(content_type)) else None


def encoding_of(charset: str | None) -> webencodings.Encoding:
    """Return what the label means in a browser. ASCII and unknown labels mean UTF-8."""
    encoding = webencodings.lookup(charset) if charset and charset not in _ASCII_LABELS else None
    # The "replacement" encoding would turn the whole text into one U+FFFD.
    return webencodings.UTF8 if encoding is None or encoding.name == "replacement" else encoding


def decode_body(content: bytes, charset: str | None, field: str | None = None) -> str:
    """Return the text, or raise `Invalid` rather than lose a character."""
    try:
        return webencodings.decode(content, encoding_of(charset), errors="strict")[0]
    except UnicodeDecodeError as error:
        expected = "UTF-8" if encoding_of(charset).name == "utf-8" else charset
        raise Invalid(
            f"{'' if field else 'the body '}is not {expected} (byte {error.start}); send UTF-8, or "
            'name its charset in Content-Type, such as "; charset=windows-1252"',
            field,
        ) from None


def as_utf8(content: bytes, charset: str | None, field: str | None = None) -> bytes:
    """Return it transcoded, if it declares another charset. UTF-8 itself is not checked here."""
    if charset is None or encoding_of(charset).name == "utf-8":
        return content
    return decode_body(content, charset, field).encode()
