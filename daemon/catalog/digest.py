"""Renders several events as one list. It cuts nothing: a long digest is split before it is made."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from html import escape

from daemon.catalog.event_text import EventText
from daemon.catalog.languages import Words
from daemon.catalog.links import Link
from daemon.catalog.markup import join_bodies, text_body
from daemon.model.attachment import Button
from daemon.model.event import Event, Priority
from daemon.model.message import Body, Span

_ALERTS_IN_A_TITLE = 3
_BULLET = "• "
_MOST_URGENT_FIRST = {priority: rank for rank, priority in enumerate(reversed(Priority))}


def in_reading_order(events: Iterable[Event]) -> list[Event]:
    """Return the events with the most urgent first, and otherwise the oldest."""
    return sorted(events, key=lambda event: (_MOST_URGENT_FIRST[event.priority], event.id))


def digest_item(event_text: EventText, link: Link, further: Sequence[Button] = ()) -> Body:
    """Return one entry of the list, with the line breaks that follow it, so that sizes add up."""
    title, body = " ".join(event_text.title.split()), event_text.body
    url, path = link
    if body.text == title and not body.spans:
        parts = [_line(title, url)]
    elif event_text.title_is_derived or body.text == title:
        parts = [body, _line(url or "", url)]
    else:
        parts = [_line(title, url), body]
    parts += [text_body(path or ""), Body().with_links(further)]
    first, *rest = [part for part in parts if part.text] or [Body()]
    ending = "\n\n" if rest or "\n" in first.text else "\n"
    below = [piece for part in rest for piece in (Body("\n"), part)]
    return join_bodies(
        [Body(_BULLET, html='<li dir="auto">'), first, *below, Body(ending, (), "</li>")]
    )


def digest_text(items: Sequence[Body], category: str, words: Words) -> EventText:
    """Return the digest of these `digest_item`s. Its title gives their number."""
    title = words.say("digest_of" if category else "digest", count=len(items), category=category)
    body = join_bodies([Body(html="<ul>"), *items, Body(html="</ul>")])
    end = max(len(body.text.rstrip("\n")), max((span.end for span in body.spans), default=0))
    return EventText(title, replace(body, text=body.text[:end]), words.language)


def _line(text: str, url: str | None) -> Body:
    if url is None:
        return Body(text, (), escape(text))
    link = Span("link", 0, len(text), url)
    return Body(text, (link,), f'<a href="{escape(url)}">{escape(text)}</a>')


def title_of_alerts(events: Sequence[Event], words: Words) -> str | None:
    """Return a title that names them, if the events are all of alerts in one state."""
    infos = [event.alert for event in events if event.alert]
    if len(infos) < len(events) or len({info.status for info in infos}) > 1:
        return None
    names = [name.partition("{")[0] or key for info in infos for key, name in info.alerts]
    distinct = list(dict.fromkeys(names))
    shown = [*distinct[:_ALERTS_IN_A_TITLE], *["…"] * (len(distinct) > _ALERTS_IN_A_TITLE)]
    return words.say(str(infos[0].status), title=f"{', '.join(shown)} ({len(names)})")
