"""Fits a message to a service's limits. Apprise itself would drop the end, without a mark."""

import json
from collections.abc import Sequence

from apprise import NotifyBase, NotifyFormat
from apprise.conversion import convert_between

from daemon.channels import Attachment, Message, cut_middle

# For what Apprise puts between a title and a body that share one limit.
_SEPARATOR_ROOM = 20
_LINK_LEFT_OUT = "[…]"
_TYPICAL_LINE = "Backup of host-1 finished at 03:00.\n"


def title_and_body(
    message: Message, service: NotifyBase, linked: Sequence[Attachment] = (), *, cut: bool = True
) -> tuple[str, str]:
    """Return what to give `service`: with `cut`, cut in the middle if it is too long."""
    title = "" if message.title_is_derived else _encodable(message.title)
    text = _encodable(message.body.plain)
    acknowledgement = message.acknowledgement
    buttons = (each.line for each in message.button_links)
    before = _encodable(_join(*buttons, acknowledgement.line if acknowledgement else ""))
    after = _encodable(_join(*(each.link.line for each in linked), message.own_link or ""))
    if not _join(before, text, after).strip():  # Apprise refuses a title alone
        title, text = "", _encodable(message.title)
    if not cut:
        return title, _join(before, text, after)

    title, room = _fit_title(title, service, _size(_join(before, text, after), service))
    # A line is kept for the title, which Apprise may put above the body.
    lines = _join(before, text, after).count("\n") + 2
    one_line = 0 < service.body_max_line_count < lines

    def body(middle: str) -> str:
        joined = _join(before, middle, after)
        return " ".join(joined.split()) if one_line else joined

    # A link that is cut is useless, so one that leaves the text no room is left out.
    shortest = cut_middle(text, room // 5)
    if after and _size(body(shortest), service) > room:
        after = _LINK_LEFT_OUT
    if before and _size(body(shortest), service) > room:
        before = _LINK_LEFT_OUT
    return title, body(cut_middle(text, room, lambda middle: _size(body(middle), service)))


def digest_bytes(service: NotifyBase) -> int:
    """Return how much text `service` takes uncut, with a quarter left for title and link."""
    growth = _size(_TYPICAL_LINE, service) / len(_TYPICAL_LINE)
    return max(1, int(0.75 * service.body_maxlen / growth))


def _fit_title(title: str, service: NotifyBase, body_size: int) -> tuple[str, int]:
    """Return the title, cut if it must be, and the room that is left for the body."""
    has_own_field = service.title_maxlen > 0
    if has_own_field:
        title = cut_middle(title, service.title_maxlen)
        if not service.overflow_amalgamate_title:
            return title, service.body_maxlen
    elif not title:
        return title, service.body_maxlen
    room = service.body_maxlen - _SEPARATOR_ROOM
    title = cut_middle(title, max(room // 3, room - body_size), lambda part: _size(part, service))
    return title, room - _size(title, service)


def _size(text: str, service: NotifyBase) -> int:
    """Return the length of `text` once Apprise has escaped it for `service`."""
    target = service.resolve_format(NotifyFormat.TEXT)
    converted = convert_between(NotifyFormat.TEXT, target, text)  # type: ignore[no-untyped-call]
    if service.service_name == "Matrix":
        # Its limit is on the bytes of the JSON, which may hold the text twice, or encrypted.
        return 3 * (len(json.dumps(converted, ensure_ascii=False).encode()) - len('""'))
    return max(len(text), len(converted), len(service.dialect_convert(converted, target)))


def _join(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
