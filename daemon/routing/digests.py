"""Packs deliveries to one address into digests that fit their channel."""

import math
from collections.abc import Iterable, Iterator, Sequence

from daemon.catalog.renderer import Renderer
from daemon.loading import format_of
from daemon.model.delivery import Delivery
from daemon.queue import lifecycle
from daemon.queue.eligibility import Send
from daemon.queue.lifecycle import Cause, Change
from daemon.store import Transaction

MOST_EVENTS = 1000


def pack(tx: Transaction, renderer: Renderer, sends: Iterable[Send]) -> Iterator[list[Send]]:
    """Yield the sends in their order, in runs that each fit one message.

    It renders no further than the run that it yields, so a caller can stop when its time is up.
    """
    run: list[Send] = []
    run_size = 0.0
    for send in sends:
        assert send.candidate.instance
        size, limit = _size(tx, renderer, send), send.candidate.instance.channel.digest_bytes
        if size > limit:
            if run and send.candidate.event.priority.is_below(run[0].candidate.event.priority):
                yield run  # What is more urgent goes first.
                run, run_size = [], 0
            yield [send]
            continue
        if run and (run_size + size > limit or send.address != run[0].address):
            yield run
            run, run_size = [], 0
        run.append(send)
        run_size += size
    if run:
        yield run


def merge(tx: Transaction, members: Sequence[Send], now: float) -> Send:
    """Make held deliveries the members of a new digest, and return that, to be admitted."""
    newest = max(members, key=lambda send: send.candidate.event.id)
    like = newest.candidate.delivery
    digest = Delivery(tx.new_id(), like.tenant, like.event_id, like.channel, like.recipient)
    digest.is_digest, digest.step, digest.fallback_from = True, like.step, like.fallback_from
    # It lasts as long as any of its members would.
    longest = max(
        min(delivery.time_left or math.inf, event.expire_after or math.inf)
        for (delivery, event, *_), *_ in members
    )
    digest.time_left = longest if longest < math.inf else None
    changes = [
        Change(send.candidate.delivery, Cause.MERGE, None, "", send.address, digest)
        for send in members
    ]
    lifecycle.apply(tx, changes, now)
    return newest._replace(candidate=newest.candidate._replace(delivery=digest))


def _size(tx: Transaction, renderer: Renderer, send: Send) -> float:
    """Return the bytes that an event adds to a digest.

    One that cannot be rendered fits in none, so that it dies alone and can be replayed.
    """
    delivery, event, person, instance = send.candidate
    assert instance
    render_data = tx.render_data(event.tenant, [event]).seen_by(delivery.recipient)
    locale = renderer.user_locale(person, render_data.tenant, instance.settings.language)
    size = renderer.digest_size(event, render_data, locale, format_of(instance))
    return math.inf if size is None else size
