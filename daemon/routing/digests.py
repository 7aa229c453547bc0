"""Packs deliveries to one address into digests that fit their channel."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from daemon.catalog.renderer import Renderer
from daemon.loading import format_of
from daemon.model.delivery import Delivery
from daemon.model.event import Priority
from daemon.queue import lifecycle
from daemon.queue.decisions import Send
from daemon.queue.transitions import Cause, Change
from daemon.store import Transaction

MOST_EVENTS = 1000


@dataclass
class _Run:
    priority: Priority
    """Of its first and most urgent event."""
    sends: list[Send] = field(default_factory=list)
    size: float = 0
    files: int = 0


def pack(tx: Transaction, renderer: Renderer, sends: Iterable[Send]) -> Iterator[list[Send]]:
    """Yield the sends, which come most urgent first, in runs that each fit one message.

    It renders no further than the run that it yields, so a caller can stop when its time is up.
    """
    runs: dict[object, _Run] = {}
    for send in sends:
        _, event, _, instance = send.candidate
        assert instance
        size, limit = _size(tx, renderer, send), instance.channel.digest_bytes
        # A digest expires and is reported as one, so its members must be alike in those.
        kind = (send.address, event.expire_after, event.is_own)
        if size > limit:
            is_full = any(event.priority.is_below(run.priority) for run in runs.values())
        else:
            run = runs.get(kind) or _Run(event.priority)
            files = run.files + len(event.attachments)
            is_full = run.size + size > limit or files > renderer.most_digest_files
        if is_full:
            # All of them, so that what is more urgent goes first.
            yield from (run.sends for run in runs.values())
            runs = {}
        if size > limit:
            yield [send]
        else:
            run = runs.setdefault(kind, _Run(event.priority))
            run.sends.append(send)
            run.size += size
            run.files += len(event.attachments)
    yield from (run.sends for run in runs.values())


def merge(tx: Transaction, members: Sequence[Send], now: float) -> Send:
    """Make held deliveries the members of a new digest, and return that, to be admitted."""
    newest = max(members, key=lambda send: send.candidate.event.id)
    like = newest.candidate.delivery
    digest = Delivery(tx.new_id(), like.tenant, like.event_id, like.channel, like.recipient)
    digest.is_digest, digest.step, digest.fallback_from = True, like.step, like.fallback_from
    # It lasts as long as any of its members would.
    longest = max(send.candidate.delivery.time_left or math.inf for send in members)
    digest.time_left = longest if longest < math.inf else None
    changes = [
        Change(send.candidate.delivery, Cause.MERGE, None, "", send.address, digest)
        for send in members
    ]
    lifecycle.apply(tx, changes, now)
    return newest._replace(candidate=newest.candidate._replace(delivery=digest))


def _size(tx: Transaction, renderer: Renderer, send: Send) -> float:
    """Return the bytes that an event adds to a digest.

    One that cannot be rendered fits in none, so that it dies alone and can be replayed. Nor does
    a question, which needs buttons of its own, or a sensitive or immediate event.
    """
    delivery, event, person, instance = send.candidate
    assert instance
    if event.question or event.sensitive or event.immediate:
        return math.inf
    render_data = tx.render_data(event.tenant, [event]).seen_by(delivery.recipient)
    size = renderer.digest_size(event, render_data, person, format_of(instance))
    return math.inf if size is None else size
