"""Parses a delivery status report (RFC 3464).

Anyone may send one, so this looks only at a few fields in the start of the mail, in linear time.
The standard parser would build every line and part of the mail that is quoted.
"""

import binascii
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from daemon.model.bounce import REPORT_BYTES, RecipientStatus, Reference, StatusReport
from daemon.model.mailbox import parse_mailbox

_MOST_PARTS = 20
_DEEPEST_PART = 3
_MOST_FIELDS = 1000
_MOST_REFERENCES = 20
_LONGEST_VALUE = 2000

_STATUS_TYPES = ("message/delivery-status", "message/global-delivery-status")
_QUOTED_TYPES = (
    *("message/rfc822", "message/rfc822-headers", "text/rfc822-headers"),
    *("message/global", "message/global-headers"),
)
_ADDRESSED_BY = ("x-original-to", "delivered-to", "envelope-to", "to")
_OF_A_RECIPIENT = ("final-recipient", "original-recipient", "action", "status", "diagnostic-code")

_FIELD = re.compile(rb"(?m)^([A-Za-z-]{1,40}+)[ \t]*+:(.*+(?:\n[ \t].*+)*+)|^\n++")
_BOUNDARY = re.compile(r'(?i);\s*boundary\s*=\s*(?:"([^"]{1,200})"|([^\s;"]{1,200}))')
_COMMENT = re.compile(r"\([^()]*+\)")
_CODE = r"([245]\.[0-9]{1,3}\.[0-9]{1,3})(?!\.?[0-9])"
_STATUS = re.compile(_CODE)
_STATUS_IN_REPLY = re.compile(rf"\b[45][0-9][0-9][ -]#?{_CODE}")
_ESCAPED_CHARACTER = re.compile(r"\\x\{([0-9A-Fa-f]{1,6})\}")  # RFC 6533
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/]", bytes([byte])))
SIGNED_TAG = re.compile(r"(?ai)\+([0-9]{1,17})\.([0-9a-f]{20})(?=@)")
"""What signing has added to a return path."""


class _Part(NamedTuple):
    headers: dict[str, list[str]]
    body: bytes

    def header(self, name: str) -> str:
        return self.headers.get(name, [""])[0]

    @property
    def media_type(self) -> str:
        return _first_word(self.header("content-type"))

    def decoded(self) -> bytes:
        match _first_word(self.header("content-transfer-encoding")):
            case "base64":
                digits = self.body.translate(None, _NOT_BASE64)
                # The mail may have been cut anywhere, and one digit is no byte.
                content = binascii.a2b_base64(
                    digits[: -1 if len(digits) % 4 == 1 else None] + b"=="
                )
            case "quoted-printable":
                content = binascii.a2b_qp(self.body)
            case _:
                content = self.body
        return content.replace(b"\r\n", b"\n").lstrip(b"\n")


async def start_of(pieces: AsyncIterator[bytes]) -> bytes:
    """Read a mail to its end, and return as much of it as `parse_report` looks at."""
    start = bytearray()
    async for piece in pieces:
        start += piece[: REPORT_BYTES - len(start)]
    return bytes(start)


def parse_report(raw: bytes, addressed_to: Sequence[str], installation: str) -> StatusReport | None:
    """Return what a report says, or `None` if the mail is no report.

    `addressed_to` are the recipients on its envelope, if they are known.
    """
    mail = _part(raw[:REPORT_BYTES].replace(b"\r\n", b"\n"))
    parts = list(islice(_leaves(mail, _DEEPEST_PART), _MOST_PARTS))
    if not (status := next((part for part in parts if part.media_type in _STATUS_TYPES), None)):
        return None
    fields = list(_fields(status.decoded()))
    quoted = next((part for part in parts if part.media_type in _QUOTED_TYPES), None)
    message_ids = [
        _part(quoted.decoded()).header("message-id") if quoted else "",
        dict(fields).get("x-original-message-id", ""),
        mail.header("in-reply-to"),
        # Those before the last are earlier mails of the thread.
        mail.header("references").rpartition("<")[2],
    ]
    addresses = [*addressed_to, *(v for name in _ADDRESSED_BY for v in mail.headers.get(name, ()))]
    signed_id = re.compile(rf"(?ai)\b([0-9]{{1,17}})-{re.escape(installation)}\.([0-9a-f]{{20}})@")
    references = [
        *_references(SIGNED_TAG, addresses, is_return_path=True),
        *_references(signed_id, message_ids, is_return_path=False),
    ]
    return StatusReport(references, list(map(_recipient, _recipient_blocks(fields))))


def _references(
    pattern: re.Pattern[str], texts: Sequence[str], *, is_return_path: bool
) -> list[Reference]:
    found = filter(None, map(pattern.search, texts))
    references = (Reference(int(each[1]), each[2].lower(), is_return_path) for each in found)
    return list(dict.fromkeys(references))[:_MOST_REFERENCES]


def _part(raw: bytes) -> _Part:
    head, _, body = (b"\n" + raw).partition(b"\n\n")
    headers: dict[str, list[str]] = {}
    for name, value in _fields(head):
        headers.setdefault(name, []).append(value)
    return _Part(headers, body)


def _fields(text: bytes) -> Iterator[tuple[str, str]]:
    """Yield each field's name and unfolded value, and two empty strings for a blank line."""
    for field in islice(_FIELD.finditer(text), _MOST_FIELDS):
        name, value = field.groups(b"")
        if len(value) > _LONGEST_VALUE:
            value = value[: _LONGEST_VALUE // 2] + b" " + value[-_LONGEST_VALUE // 2 :]
        yield name.decode().lower(), " ".join(value.decode(errors="replace").split())


def _leaves(part: _Part, depth: int) -> Iterator[_Part]:
    """Yield the parts, but not those of an attached mail: a forwarded report is no report."""
    named = _BOUNDARY.search(part.header("content-type"))
    if not (depth and named and part.media_type.startswith("multipart/")):
        yield part
        return
    delimiter = rb"\n--%b(?:--)?[ \t]*+(?:\n|\Z)" % re.escape((named[1] or named[2]).encode())
    for child in re.split(delimiter, b"\n" + part.body, maxsplit=_MOST_PARTS)[1:]:
        yield from _leaves(_part(child), depth - 1)


def _recipient_blocks(fields: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
    blocks: list[dict[str, str]] = [{}]
    for name, value in fields:
        # Some servers leave out the blank line between two recipients.
        if not name or name in blocks[-1]:
            blocks.append({})
        if name in _OF_A_RECIPIENT:
            blocks[-1][name] = value
    return [block for block in blocks if "action" in block]


def _recipient(block: dict[str, str]) -> RecipientStatus:
    final, original, action, status, diagnostic = (block.get(name, "") for name in _OF_A_RECIPIENT)
    diagnostic = re.sub(r"^[\w-]+ ?; ?", "", diagnostic)
    return RecipientStatus(
        _address(final or original),
        _address(original),
        _first_word(action),
        _status(status, diagnostic),
        diagnostic,
    )


def _status(field: str, diagnostic: str) -> str:
    """Return the status code. Exim writes 5.0.0, and leaves the real one in the quoted reply."""
    code = found[1] if (found := _STATUS.search(_COMMENT.sub(" ", field))) else ""
    if code[1:] in ("", ".0.0") and (quoted := _STATUS_IN_REPLY.search(diagnostic)):
        return quoted[1] if quoted[1].startswith(code[:1]) else code
    return code


def _address(field: str) -> str:
    """Return the address of `rfc822; <ana@example.org>`, spelt as the email channel spells it."""
    address = _COMMENT.sub(" ", field).split(";", 1)[-1].strip()
    with suppress(ValueError):
        address = _ESCAPED_CHARACTER.sub(lambda found: chr(int(found[1], 16)), address)
        return parse_mailbox(address).address
    return address


def _first_word(field: str) -> str:
    return re.split("[ ;]", _COMMENT.sub(" ", field).strip().lower(), maxsplit=1)[0]
