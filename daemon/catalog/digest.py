"""Several events as one message that fits its channel."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from html import escape

from daemon.catalog.event_text import EventText
from daemon.catalog.languages import Words
from daemon.model.message import Body, Span

MOST_LINES = 50
_LONGEST_LINE = 150


def digest_text(
    items: Sequence[EventText],
    total: int,
    category: str,
    words: Words,
    link: Callable[[str | None], str | None],
    size: int,
) -> EventText:
    """`items` are the first of `total`. They go with their bodies if all fits in `size` bytes,
    else as titles alone, and of those as many as fit.
    """
    title = words.say("digest_of" if category else "digest", count=total, category=category)
    choices = [(len(items), True), *((count, False) for count in range(len(items), -1, -1))]
    for count, with_bodies in choices:
        rest = words.say("more", count=total - count) if count < total else ""
        body = _list(items[:count], rest, link, with_bodies=with_bodies)
        if len(body.plain.encode()) <= size:
            break
    return EventText(title, body, words.language)


def _list(
    items: Sequence[EventText],
    rest: str,
    link: Callable[[str | None], str | None],
    *,
    with_bodies: bool,
) -> Body:
    text, html = "", ""
    spans: list[Span] = []
    for item in items:
        title = " ".join(item.title.split())
        if len(title) > _LONGEST_LINE and not with_bodies:
            title = title[: _LONGEST_LINE - 1] + "…"
        text += f"• {title}"
        line = escape(title)
        if url := link(item.target):
            spans.append(Span("link", len(text) - len(title), len(text), url))
            line = f'<a href="{escape(url)}">{line}</a>'
        if with_bodies and item.body.text not in ("", title):
            text += "\n"
            shift = len(text)
            spans += [replace(s, start=s.start + shift, end=s.end + shift) for s in item.body.spans]
            text += item.body.text + "\n"
            line += item.body.html
        text += "\n"
        html += f'<li dir="auto">{line}</li>'
    html = f"<ul>{html}</ul>" + (f"<p>{escape(rest)}</p>" if rest else "")
    return Body((text + rest).rstrip("\n"), tuple(spans), html)
