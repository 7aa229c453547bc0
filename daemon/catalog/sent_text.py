"""Makes history's record of a rendered text."""

from collections.abc import Sequence
from hashlib import blake2b

from daemon.model.computing import count_bytes
from daemon.model.delivery import OWN_TEXT, SentText
from daemon.model.event import Event
from daemon.model.message import Body


def sent_text(
    events: Sequence[Event], actors: tuple[str, ...], title: str, body: Body, link: str | None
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
    return SentText(f"{event.id}-{digest}", title, link, None if is_own_body else plain, actors)
