"""Turns a mail into an event, for the SMTP listener and `sendmail`. It is never relayed."""

import binascii
import hashlib
import re
from collections.abc import Iterator, Sequence
from email.message import Message
from typing import NamedTuple

from starlette.responses import JSONResponse, Response

from daemon.api.authorization import Grant
from daemon.api.compat.call import Call, Protocol
from daemon.api.compat.drafts import Draft, publish, type_for
from daemon.api.compat.mail_bodies import LongBodies
from daemon.api.compat.mail_bounces import has_own_id, take_if_bounce
from daemon.api.compat.mail_limits import LARGEST_TEXT, MOST_LINES, with_bounded_lines
from daemon.api.compat.mail_parsing import ParsedMail, parse_mail
from daemon.api.compat.text import decode_text, decode_words
from daemon.api.problems import problem
from daemon.api.services import Services
from daemon.api.uploads import read_body_with_files, upload_of
from daemon.attachments.decoding import decode_mime, decode_uu, in_pieces
from daemon.attachments.uploads import Upload
from daemon.model.computing import compute
from daemon.model.errors import Invalid
from daemon.model.event import Priority
from daemon.model.text import cut_middle
from daemon.routing.idempotency import DIGITS_IF_SENSITIVE

_PRIORITIES = {
    **dict.fromkeys(["1", "2", "high", "urgent"], Priority.HIGH),
    **dict.fromkeys(["4", "5", "low", "non-urgent"], Priority.LOW),
}
_LONGEST_ADDRESSES = 1000
_WORK_A_BYTE = 5


class _FilePart(NamedTuple):
    name: str
    content_type: str
    blocks: list[memoryview]
    encoding: str


class Submitted(NamedTuple):
    """A mail as it was handed in."""

    raw: bytes
    sender: str
    recipients: Sequence[str]
    mail_id: str | None = None
    """`sendmail`'s name for it. However often it comes under that name, it is one event."""
    note: str | None = None
    age: float = 0.0
    """How long it has waited in the spool."""


async def publish_mail(
    services: Services, grant: Grant, upload: Upload, mail: Submitted
) -> int | None:
    """Publish a mail as an event with its files, and return the event's id. A bounce has none."""
    raw, sender, recipients, mail_id, note, age = mail
    if await take_if_bounce(services, raw, sender, recipients):
        return None

    def read() -> tuple[Draft, list[_FilePart]]:
        bodies = LongBodies(raw)
        parsed = parse_mail(kept := with_bounded_lines(bodies.rest))
        # An email channel that leads back here would otherwise mail itself for ever.
        if has_own_id(services, _header(parsed.message, "message-id")):
            raise Invalid("this mail comes from this daemon's own email channel, in a loop")
        files = [_file_of(part, bodies) for part in parsed.message.walk() if _is_file(part)]
        is_whole = _put_texts_back(parsed.message, bodies)
        draft = _draft(parsed, type_for(grant), sender, recipients)
        if not (is_whole and kept is bodies.rest):
            draft.leave_out(
                f"the middle of the mail, which had more than {MOST_LINES:,} lines "
                f"or {LARGEST_TEXT:,} bytes of text"
            )
        if files and kept is not bodies.rest:
            draft.leave_out("its attachments, which may have been in that middle")
            files = []
        if not (draft.title or draft.body or files):
            draft.title = "A mail without text"
        return draft, files

    draft, files = await compute(read, size=_WORK_A_BYTE * len(raw))
    for file in files:
        await _add_file(upload, file)
    draft.files = await upload.store(grant.tenant)
    draft.notes += [note] if note else []
    draft.age = age
    is_sensitive = services.current.setup.catalog.is_sensitive(draft.type)
    once = mail_id and await compute(_name_of, mail_id, raw, is_sensitive, size=len(raw))
    [event_id] = await publish(services, grant, draft, once=once or None)
    return event_id


def _name_of(mail_id: str, raw: bytes, is_sensitive: bool) -> str:
    if is_sensitive:
        raw = hashlib.sha256(raw).hexdigest()[:DIGITS_IF_SENSITIVE].encode()
    digest = hashlib.sha256(f"{mail_id}\n".encode())
    digest.update(raw)
    return f"mail {digest.hexdigest()}"


def _is_file(part: Message) -> bool:
    return not part.is_multipart() and (not _is_text(part) or bool(part.get_filename()))


def _file_of(part: Message, bodies: LongBodies) -> _FilePart:
    name = decode_words(_decode_surrogates(part.get_filename() or ""))
    encoding = re.split("[ ;(]", _header(part, "content-transfer-encoding").lower())[0]
    blocks = bodies.of(part)
    if encoding == "quoted-printable":
        blocks = [memoryview(binascii.a2b_qp(b"".join(blocks)))]
    return _FilePart(name, _header(part, "content-type"), blocks, encoding)


async def _add_file(upload: Upload, file: _FilePart) -> None:
    upload.begin(file.name, file.content_type)
    if file.encoding == "base64":
        await upload.write_all(decode_mime(file.blocks))
    elif file.encoding in ("x-uuencode", "uuencode", "x-uue"):
        await upload.write_all(decode_uu(file.blocks))
    else:
        for piece in in_pieces(file.blocks):
            await upload.write(piece)


def _put_texts_back(mail: Message, bodies: LongBodies) -> bool:
    """Give the text parts their long bodies again, and return whether none had to be cut."""
    room, is_whole = LARGEST_TEXT, True
    for part in mail.walk():
        if not part.is_multipart() and _is_text(part) and len(blocks := bodies.of(part)) > 1:
            text = b"".join(blocks)
            part.set_payload(kept := with_bounded_lines(text, room))
            room, is_whole = room - len(kept), is_whole and kept is text
    return is_whole


def _draft(parsed: ParsedMail, event_type: str, sender: str, recipients: Sequence[str]) -> Draft:
    mail = parsed.message
    texts = [_decode_surrogates(parsed.leading_text)]
    texts += (_text_of(part) for part in _shown_parts(mail) if _is_text(part))
    urgency = " ".join(_header(mail, name) for name in ("x-priority", "importance", "priority"))
    addresses = {
        "from": _header(mail, "from") or _decode_surrogates(sender),
        "to": _decode_surrogates(", ".join(recipients)) or _header(mail, "to"),
    }
    return Draft(
        event_type,
        title=_header(mail, "subject"),
        body="\n\n".join(filter(None, texts)),
        priority=_PRIORITIES.get(next(iter(re.findall(r"[\w-]+", urgency.lower())), "")),
        payload={name: cut_middle(text, _LONGEST_ADDRESSES) for name, text in addresses.items()},
    )


def _shown_parts(part: Message) -> Iterator[Message]:
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    children = [child for child in part.get_payload() if isinstance(child, Message)]
    if part.get_content_subtype() == "alternative":
        plain = [c for c in children if c.get_content_type() == "text/plain" and _text_of(c)]
        children = plain[:1] or children[-1:]
    for child in children:
        yield from _shown_parts(child)


def _is_text(part: Message) -> bool:
    # A multipart gets here only if its boundary is missing; its text is better than nothing.
    is_readable = part.get_content_type().startswith(("text/plain", "text/html", "multipart/"))
    return is_readable and part.get_content_disposition() != "attachment"


def _text_of(part: Message) -> str:
    content = part.get_payload(decode=True)
    text = decode_text(content if isinstance(content, bytes) else b"", part.get_content_charset())
    if part.get_content_subtype() == "html":
        from daemon.api.compat.html import html_to_text

        return html_to_text(text)
    return text.replace("\r\n", "\n").rstrip().lstrip("\n")


def _header(mail: Message, name: str) -> str:
    value = next((value for key, value in mail.raw_items() if key.lower() == name), "")
    text = _decode_surrogates(value)
    if "\ufffd" in text:  # A device has written it raw, in the charset that it declares.
        charset = next(filter(None, mail.get_charsets()), None)
        text = decode_text(value.encode(errors="surrogateescape"), charset)
    return " ".join(decode_words(" ".join(text.split())).split())


def _decode_surrogates(text: str) -> str:
    """Return `text` with its surrogates, the parsers' form of non-ASCII bytes, read as UTF-8."""
    return decode_text(text.encode(errors="surrogateescape"))


async def _receive(call: Call) -> Response:
    grant, query = call.grant(), call.request.query_params
    raw = await read_body_with_files(call.request, LARGEST_TEXT)
    mail_id = call.request.headers.get("idempotency-key")
    mail = Submitted(raw, query.get("from", ""), query.getlist("to"), mail_id)
    event_id = await publish_mail(call.services, grant, upload_of(call.request), mail)
    return JSONResponse({"id": event_id and str(event_id)})


PROTOCOL = Protocol(
    [("POST", "/v1/inbound/mail", _receive)],
    lambda failure: problem(failure.status, failure.detail),
)
