"""Lays a message out as Telegram messages that each stay within the limits."""

from telegram import MessageEntity

from daemon.channels import Body, Message, Span, cut_middle, grapheme_start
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
_CUT_MARK = Body("\n[…]\n")
_SHORTEST_TEXT = 8
_NOTHING = Body()
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_ENTITY_TYPES = {"strike": "strikethrough", "quote": "blockquote", "link": "text_link"}


def lay_out(message: Message, max_parts: int) -> list[Body]:
    """Return the title in bold, the body and the links as at most `max_parts` parts."""
    body = clean(spell_out_refused_links(message.body))
    title = clean(Body(message.title, (Span("bold", 0, len(message.title)),)))
    if is_blank(body.text):
        text = title
    elif message.title_is_derived or is_blank(title.text):
        text = body
    else:
        text = join(title, _GAP, body)
    ending = join(_GAP, clean(_link(message.link, message.link_label))) if message.link else Body()
    if links := message.button_links:
        ending = join(ending, _GAP, clean(spell_out_refused_links(Body().with_links(links))))
    if units(ending.text) > _LONGEST_KEPT_ENDING:
        text, ending = join(text, ending), _NOTHING
    if (ack := message.acknowledgement) and ack.url:
        link = _link(ack.url, ack.label) if is_linkable(ack.url) else Body(ack.line)
        ending = join(ending, _GAP, clean(link))
    return _split(text, ending, max_parts)


def entities_of(part: Body) -> list[MessageEntity]:
    """Return at most 100 entities, links before styles: Telegram silently drops the rest."""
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


def without_entities(part: Body, most: int = PART_UNITS) -> Body:
    """Return the part as bare text, with the targets of its links if there is room for them."""
    return Body(part.plain if units(part.plain) <= most else part.text)


def _link(url: str, label: str) -> Body:
    return Body(label, (Span("link", 0, len(label), url),)) if is_linkable(url) else Body(url)


def _split(text: Body, ending: Body, max_parts: int) -> list[Body]:
    """Split `text` and `ending` into parts. What does not fit is cut from the last part."""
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
            return [*parts, _last_part(excerpt(text, start, len(text.text.rstrip())), ending)]
    return parts


def _last_part(rest: Body, ending: Body) -> Body:
    """Return one part with the start and the end of `rest`, and all of `ending`."""
    # Cleaned text has no NUL, so this shows where the cut fell.
    placeholder = "\0" * len(_CUT_MARK.text)
    room = PART_UNITS - units(ending.text)
    while True:
        head, cut, tail = cut_middle(rest.text, room, units, placeholder).partition(placeholder)
        end = excerpt(rest, len(rest.text) - len(tail), len(rest.text))
        part = join(excerpt(rest, 0, len(head)), _CUT_MARK if cut else _NOTHING, end, ending)
        if room < _SHORTEST_TEXT or _end_of_links(part, 0, len(part.text)) == len(part.text):
            return part
        room = room * 2 // 3  # it has too many links


def _end_of_part(body: Body, start: int) -> int:
    """Return where to end the part that begins at `start`."""
    end = _end_of_links(body, start, _end_within(body.text, start, PART_UNITS))
    if end == len(body.text):
        return end
    # A break in the first half would waste one of the few parts.
    half = _end_within(body.text, start, units(body.text[start:end]) // 2)
    for separator in _BREAKS:
        if (found := body.text.rfind(separator, half, end)) >= 0:
            return found + len(separator)
    return cut if (cut := grapheme_start(body.text, end)) > half else end


def _end_within(text: str, start: int, room: int) -> int:
    fitting = text[start : start + room].encode("utf-16-le")[: 2 * room]
    return start + len(fitting.decode("utf-16-le", "ignore"))  # ignores half a surrogate pair


def _end_of_links(body: Body, start: int, end: int) -> int:
    """Return `end`, or the start of the first link that is one too many for a part."""
    inside = [span for span in body.spans if span.start < end and span.end > start]
    count = size = 0
    for span in sorted(inside, key=lambda span: span.start):
        if span.url:
            count, size = count + 1, size + len(span.url.encode())
            if count > _MOST_ENTITIES or size > _URL_BYTES:
                return max(span.start, start + 1)
    return end
