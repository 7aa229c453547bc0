"""Any text as a header's value: on legal lines, and with no way to start another header."""

import re
from base64 import b64encode

from daemon.channels.email.addresses import Mailbox

# Even encoded, these stay well under the 32 kB at which some servers refuse a header.
_LONGEST_SUBJECT = 4000
_LONGEST_NAME = 200

_FOLD = "\r\n "
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_SHORT_ASCII_WORDS = re.compile(r"[!-~]{1,68}(?: [!-~]{1,68})*")
_LINE_OF_WORDS = re.compile(r"(.{1,68})(?: |$)")
# Whole characters, and few enough that the header's name fits too in the 76 columns of RFC 2047.
_BYTES_OF_ONE_WORD = re.compile(rb".{1,39}(?![\x80-\xbf])")


def one_line(text: str, longest: int = _LONGEST_SUBJECT) -> str:
    line = _CONTROLS.sub(" ", text).strip(" ")
    return line if len(line) <= longest else line[: longest - 1] + "…"


def encode_subject(title: str) -> str:
    line = one_line(title)
    # Text that looks like an encoded word is encoded itself, or the reader would decode it.
    if _SHORT_ASCII_WORDS.fullmatch(line) and "=?" not in line:
        return _FOLD.join(_LINE_OF_WORDS.findall(line))
    return _encoded_words(line)


def encode_mailbox(mailbox: Mailbox) -> str:
    name = one_line(mailbox.name, _LONGEST_NAME)
    if not name:
        return mailbox.address
    if not name.isascii() or "=?" in name:
        return f"{_encoded_words(name)}{_FOLD}<{mailbox.address}>"
    if not all(word.isalnum() for word in name.split(" ")):
        name = '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return f"{name} <{mailbox.address}>"


def _encoded_words(text: str) -> str:
    pieces = _BYTES_OF_ONE_WORD.findall(text.encode(errors="replace"))
    return _FOLD.join([f"=?utf-8?b?{b64encode(piece).decode()}?=" for piece in pieces])
