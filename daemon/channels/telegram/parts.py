"""Lays a message out as Telegram messages that each stay within the limits."""

import unicodedata

from telegram import MessageEntity

from daemon.channels import Body, Message, Span
from daemon.channels.telegram.links import (
    LONGEST_URL_BYTES,
    is_linkable,
    spell_out_refused_links,
)
from daemon.channels.telegram.text import clean, excerpt, is_blank, join, units

# Telegram counts code points or UTF-16 units, depending on whom you ask. Units are safe for both.
PART_UNITS = 4096
_MOST_ENTITIES = 100
# Entities may take about 9,500 bytes in all. The rest is for the hundred entities themselves.
_URL_BYTES = 2 * LONGEST_URL_BYTES
_LONGEST_KEPT_ENDING = 2000
_GAP = Body("\n\n")
_LEFT_OUT = Body("\n[…]")
_NOTHING = Body()
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_JOINER = "\u200d"
_ENTITY_TYPES = {"strike": "strikethrough", "quote": "blockquote", "link": "text_link"}


def lay_out(message: Message, max_parts: int) -> list[Body]:
    """The title in bold, the body and the links, in at most `max_parts` parts, none blank."""
    body = clean(spell_out_refused_links(message.body))
    title = clean(Body(message.title, (Span("bold", 0, len(message.title)),)))
    if is_blank(body.text):
        text = title
    elif message.title_is_derived or is_blank(title.text):
        text = body
    else:
        text = join(title, _GAP, body)
    ending = join(_GAP, clean(_link(message.link, message.link_label))) if message.link else Body()
    if units(ending.text) > _LONGEST_KEPT_ENDING:
        text, ending = join(text, ending), _NOTHING
    if asking := message.acknowledgement:
        link = _link(asking.url, asking.label) if is_linkable(asking.url) else Body(asking.line)
        ending = join(ending, _GAP, clean(link))
    return _split(text, ending, max_parts)


def entities_of(part: Body) -> list[MessageEntity]:
    """Telegram silently drops all after the hundredth, so styles give way to links."""
    spans = sorted(part.spans, key=lambda span: span.url is None)[:_MOST_ENTITIES]
    return [
        MessageEntity(
            _ENTITY_TYPES.get(span.style, span.style),
            offset=units(part.text[: span.start]),
            length=units(part.text[span.start : span.end]),
            url=span.url,
        )
        for span in sorted(spans, key=lambda span: (span.start, -span.end))
    ]


def without_entities(part: Body) -> Body:
    """The part as bare text, with the targets of its links if there is room for them."""
    return Body(part.plain if units(part.plain) <= PART_UNITS else part.text)


def _link(url: str, label: str) -> Body:
    return Body(label, (Span("link", 0, len(label), url),)) if is_linkable(url) else Body(url)


def _split(text: Body, ending: Body, max_parts: int) -> list[Body]:
    """What does not fit is taken from the end of `text`; `ending` always arrives."""
    whole = join(text, ending)
    parts: list[Body] = []
    start = 0
    while start < len(whole.text):
        end = _end_of_part(whole, start)
        if is_blank(whole.text[start:end]):
            start = end
        elif len(parts) + 1 < max_parts or is_blank(whole.text[end:]):
            parts.append(excerpt(whole, start, end))
            start = end
        else:
            closing = join(_LEFT_OUT, ending)
            return [*parts, join(excerpt(text, start, _end_of_part(text, start, closing)), closing)]
    return parts


def _end_of_part(body: Body, start: int, closing: Body = _NOTHING) -> int:
    """Where to end the part that begins at `start`, leaving room for `closing`."""
    room = PART_UNITS - units(closing.text)
    end = _end_of_links(body, start, _reach(body.text, start, room), closing)
    if end == len(body.text):
        return end
    # A break in the first half would waste one of the few parts.
    half = _reach(body.text, start, units(body.text[start:end]) // 2)
    for separator in _BREAKS:
        if (found := body.text.rfind(separator, half, end)) >= 0:
            return found + len(separator)
    return next((cut for cut in range(end, half, -1) if _can_cut(body.text, start, cut)), end)


def _reach(text: str, start: int, room: int) -> int:
    fitting = text[start : start + room].encode("utf-16-le")[: 2 * room]
    return start + len(fitting.decode("utf-16-le", "ignore"))  # ignores half a surrogate pair


def _end_of_links(body: Body, start: int, end: int, closing: Body) -> int:
    """`end`, or the start of the first link that is one too many for a part."""
    inside = [span for span in body.spans if span.start < end and span.end > start]
    count = size = 0
    for span in (*closing.spans, *sorted(inside, key=lambda span: span.start)):
        if span.url:
            count, size = count + 1, size + len(span.url.encode())
            if count > _MOST_ENTITIES or size > _URL_BYTES:
                return max(span.start, start + 1)
    return end


def _can_cut(text: str, start: int, cut: int) -> bool:
    """Whether a cut leaves accented letters, composed emoji and flags whole."""
    following = text[cut]
    if _JOINER in text[cut - 1 : cut + 1] or unicodedata.category(following) in ("Mn", "Mc", "Sk"):
        return False
    first = cut
    while first > start and _is_flag_letter(text[first - 1]):
        first -= 1
    return not (_is_flag_letter(following) and (cut - first) % 2)


def _is_flag_letter(character: str) -> bool:
    return "\U0001f1e6" <= character <= "\U0001f1ff"
