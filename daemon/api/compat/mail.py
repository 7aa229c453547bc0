"""Turns a mail into an event, for the SMTP listener and `sendmail`. It is never relayed."""

import re
from collections.abc import Iterator, Sequence
from email.message import Message

from starlette.responses import JSONResponse, Response

from daemon.api.authorization import Grant
from daemon.api.bodies import LARGEST_BULK_BODY, read_body
from daemon.api.compat.call import Call, Protocol
from daemon.api.compat.drafts import Draft, publish, type_for
from daemon.api.compat.mail_limits import MOST_LINES, with_bounded_lines
from daemon.api.compat.mail_parsing import ParsedMail, parse_mail
from daemon.api.compat.text import decode_text, decode_words
from daemon.api.problems import problem
from daemon.api.services import Services
from daemon.model.computing import compute
from daemon.model.errors import Invalid
from daemon.model.event import Priority
from daemon.model.text import cut_middle

LARGEST_MAIL = LARGEST_BULK_BODY
_PRIORITIES = {
    **dict.fromkeys(["1", "2", "high", "urgent"], Priority.HIGH),
    **dict.fromkeys(["4", "5", "low", "non-urgent"], Priority.LOW),
}
_LONGEST_ADDRESSES = 1000
_WORK_A_BYTE = 5


async def publish_mail(
    services: Services, grant: Grant, raw: bytes, sender: str, recipients: Sequence[str]
) -> int:
    """Publish the mail `raw` as an event, and return the event's id."""

    def read() -> Draft:
        parsed = parse_mail(kept := with_bounded_lines(raw))
        # An email channel that leads back here would otherwise mail itself for ever.
        if f"-{services.current.identity.id}@" in _header(parsed.message, "message-id"):
            raise Invalid("this mail comes from this daemon's own email channel, in a loop")
        draft = _draft(parsed, type_for(grant), sender, recipients)
        if kept is not raw:
            draft.leave_out(f"the middle of the mail, which had more than {MOST_LINES:,} lines")
        return draft

    draft = await compute(read, size=_WORK_A_BYTE * len(raw))
    [event_id] = await publish(services, grant, draft)
    return event_id


def _draft(parsed: ParsedMail, event_type: str, sender: str, recipients: Sequence[str]) -> Draft:
    mail, files = parsed.message, []
    texts = [_decode_surrogates(parsed.leading_text)]
    for part in _shown_parts(mail):
        if _is_text(part):
            texts.append(_text_of(part))
        else:
            files.append(
                decode_words(_decode_surrogates(part.get_filename() or part.get_content_type()))
            )
    urgency = " ".join(_header(mail, name) for name in ("x-priority", "importance", "priority"))
    addresses = {
        "from": _header(mail, "from") or _decode_surrogates(sender),
        "to": _decode_surrogates(", ".join(recipients)) or _header(mail, "to"),
    }
    draft = Draft(
        event_type,
        title=_header(mail, "subject"),
        body="\n\n".join(filter(None, texts)),
        priority=_PRIORITIES.get(next(iter(re.findall(r"[\w-]+", urgency.lower())), "")),
        payload={name: cut_middle(text, _LONGEST_ADDRESSES) for name, text in addresses.items()},
    )
    if not (draft.title or draft.body):
        draft.title = "A mail without text"
    draft.leave_out_files(files)
    return draft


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
    return " ".join(decode_words(" ".join(_decode_surrogates(value).split())).split())


def _decode_surrogates(text: str) -> str:
    """Return `text` with its surrogates, the parsers' form of non-ASCII bytes, read as UTF-8."""
    return decode_text(text.encode(errors="surrogateescape"))


async def _receive(call: Call) -> Response:
    grant, query = call.grant(), call.request.query_params
    raw = await read_body(call.request, LARGEST_MAIL)
    event_id = await publish_mail(
        call.services, grant, raw, query.get("from", ""), query.getlist("to")
    )
    return JSONResponse({"id": str(event_id)})


PROTOCOL = Protocol(
    [("POST", "/v1/inbound/mail", _receive)],
    lambda failure: problem(failure.status, failure.detail),
)
