"""Makes history's record of a rendered text."""

from collections.abc import Sequence
from hashlib import blake2b

from daemon.model.computing import count_bytes
from daemon.model.delivery import OWN_TEXT, SentText
from daemon.model.event import Event
from daemon.model.message import Body
from daemon.model.recipient import RenderData


def sent_text(
    events: Sequence[Event], render_data: RenderData, title: str, body: Body, link: str | None
) -> SentText:
    """Return the record. Its id is the same for all who get the same words of the same event."""
    count_bytes(body.size)
    event, plain = events[-1], body.plain
    is_own_body = len(events) == 1 and plain == event.body
    if is_own_body and (title, link) == (event.title, event.url):
        return SentText(OWN_TEXT, title, link, None)
    words = f"{title}\0{link}\0{'' if is_own_body else plain}"
    digest = blake2b(words.encode(errors="replace"), digest_size=12).hexdigest()
    # The event's id comes first, so that new rows go to the end of the index.
    text = SentText(f"{event.id}-{digest}", title, link, None if is_own_body else plain)
    return text._replace(actors=_actors_in(words, events, render_data))


def _actors_in(words: str, events: Sequence[Event], render_data: RenderData) -> tuple[str, ...]:
    """Return the actors whom a template may have named, by id or by any part of their name."""
    names = render_data.actor_names
    actors = {event.actor for event in events if event.declared and event.actor in names}
    folded = words.casefold() if actors else ""
    return tuple(
        actor
        for actor in filter(None, actors)
        if any(part.casefold() in folded for part in (actor, *names[actor].split()))
    )
