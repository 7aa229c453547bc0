"""Encodes any text as a header's value: on legal lines, and unable to start another header."""

import re
from email.charset import BASE64, Charset
from email.header import Header
from email.utils import formataddr
from functools import lru_cache

from daemon.channels import Mailbox, cut_middle

# Even encoded, these stay well under the 32 kB at which some servers refuse a header.
_LONGEST_SUBJECT = 4000
_LONGEST_NAME = 200

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
# `Header` folds ASCII only at spaces, so a longer word has to be encoded.
_SHORT_ASCII_WORDS = re.compile(r"[!-~]{1,66}(?: [!-~]{1,66})*")
_COLUMNS = 76  # RFC 2047
# Apprise makes quoted-printable the process's default, which can triple a header's length.
_UTF8 = Charset("utf-8")
_UTF8.header_encoding = BASE64


def one_line(text: str, longest: int) -> str:
    """Return `text` without control characters or lone surrogates, cut to `longest`."""
    if text.isprintable() and len(text) <= longest:
        return text.strip(" ")
    line = _CONTROLS.sub(" ", text).strip(" ")
    return cut_middle(line.encode(errors="replace").decode(), longest)


def encode_subject(title: str) -> str:
    line = one_line(title, _LONGEST_SUBJECT)
    # Text that looks like an encoded word is encoded itself, or the reader would decode it.
    is_plain = _SHORT_ASCII_WORDS.fullmatch(line) and "=?" not in line
    if is_plain and len(line) <= _COLUMNS - len("Subject: "):
        return line
    return _fold(line, encode=not is_plain)


@lru_cache(maxsize=1024)
def encode_mailbox(mailbox: Mailbox) -> str:
    name = one_line(mailbox.name, _LONGEST_NAME)
    if not name:
        return mailbox.address
    # `formataddr` folds no encoded name, refuses an SMTPUTF8 address, and lets `=?` through.
    if name.isascii() and mailbox.address.isascii() and "=?" not in name:
        return formataddr((name, mailbox.address))
    return f"{_fold(name, encode=True)}\r\n <{mailbox.address}>"


@lru_cache(maxsize=64)  # a broadcast's mails share their subject
def _fold(text: str, *, encode: bool) -> str:
    charset = _UTF8 if encode else None
    # "Reply-To" is the longest name that comes before such a value.
    return Header(text, charset, _COLUMNS, header_name="Reply-To").encode(linesep="\r\n")
