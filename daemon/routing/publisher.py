"""The way in for every event: checks it against key and catalog, then commits it."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from daemon.config.problems import unknown
from daemon.config.settings import KeySettings
from daemon.loading import CurrentSetup, Setup
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX
from daemon.model.errors import Conflict, Forbidden, Invalid, Refusal, Unavailable
from daemon.model.event import OWN_TYPE_PREFIX, Event, Priority, type_matches
from daemon.routing.router import RequestBudget, Router
from daemon.routing.submission import Submission
from daemon.store import Store, Transaction

IDEMPOTENCY_SECONDS = 86400.0
_LARGE_BATCH = 50


class Origin(NamedTuple):
    tenant: str
    publisher: str
    """The key's name."""


class Receipt(NamedTuple):
    ids: list[int]
    unknown: list[str]
    """The names in the events' audiences that are neither a person nor a group."""


class Publisher:
    def __init__(self, store: Store, current: CurrentSetup, router: Router, clock: Clock) -> None:
        self.is_open = True
        self._store = store
        self._current = current
        self._router = router
        self._clock = clock

    async def publish(
        self,
        origin: Origin,
        submissions: Sequence[Submission],
        *,
        idempotency_key: str | None = None,
        in_batch: bool = False,
        then: Callable[[Transaction, Sequence[Event]], None] | None = None,
    ) -> Receipt:
        """Accept all of the events or none, and return once they are on disk.

        `then` joins the commit.
        """
        if not self.is_open:
            raise Unavailable("the daemon is shutting down")

        def accept(tx: Transaction) -> Receipt:
            first_id, now = tx.new_id(len(submissions)), self._clock.now()
            events, budget = [], RequestBudget()
            for index, submission in enumerate(submissions):
                try:
                    event = to_event(self._current.setup, origin, submission, first_id + index, now)
                    events.append(self._router.accept(tx, event, budget))
                except Refusal as refusal:
                    refusal.field = f"[{index}].{refusal.field}" if in_batch else refusal.field
                    raise
            if then:
                then(tx, events)
            return _receipt([event.id for event in events], events)

        work: Callable[[Transaction], Receipt] = accept
        if idempotency_key is not None:
            work = partial(self._once, origin, idempotency_key, _fingerprint(submissions), accept)
        return await self._store.write(work, alone=len(submissions) > _LARGE_BATCH)

    def _once(
        self,
        origin: Origin,
        key: str,
        fingerprint: str,
        accept: Callable[[Transaction], Receipt],
        tx: Transaction,
    ) -> Receipt:
        """Accept the events, unless a request with this idempotency key has been accepted."""
        now = self._clock.now()
        if earlier := tx.idempotency_keys.find(origin.tenant, key, now - IDEMPOTENCY_SECONDS):
            if earlier[0] != fingerprint:
                raise Conflict("this key was used with another body", "Idempotency-Key")
            return _receipt(earlier[1], tx.events.get_many(earlier[1]).values())
        receipt = accept(tx)
        tx.idempotency_keys.save(origin.tenant, key, fingerprint, receipt.ids, now)
        return receipt


def _receipt(ids: list[int], events: Iterable[Event]) -> Receipt:
    return Receipt(ids, list(dict.fromkeys(name for event in events for name in event.unknown)))


def _fingerprint(submissions: Sequence[Submission]) -> str:
    """Return a hash of what the body means, whatever its spacing and order of fields."""
    meaning = [submission.model_dump(mode="json", exclude_none=True) for submission in submissions]
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()


def to_event(setup: Setup, origin: Origin, given: Submission, event_id: int, now: float) -> Event:
    """Check a submission and return its event. Raises `Forbidden` or `Invalid`."""
    if given.type and given.type.startswith(OWN_TYPE_PREFIX):
        raise Forbidden(f'types under "{OWN_TYPE_PREFIX}" are the daemon\'s own', "type")
    declared = setup.catalog.types.get(given.type or "")
    version = given.payload_version or (declared.definition.version if declared else None)
    lifetimes = (given.expire_after, declared.definition.expire_after if declared else None)
    event = Event(
        id=event_id,
        created_at=now,
        tenant=origin.tenant,
        publisher=origin.publisher,
        type=given.type,
        title=given.title or "",
        body=given.body or "",
        format=given.format or "text",
        priority=given.priority or (declared.definition.priority if declared else Priority.NORMAL),
        url=given.url or None,
        tags=given.tags or (),
        to=given.to,
        channels=given.channels,
        payload=given.payload or {},
        payload_version=version,
        declared=declared is not None,
        mandatory=declared is not None and declared.definition.mandatory,
        category=declared.category.key if declared else None,
        actor=given.actor,
        subject=given.subject.to_subject() if given.subject else None,
        send_at=given.send_at.timestamp() if given.send_at else None,
        expire_after=min(filter(None, lifetimes), default=None),
    )
    if key := setup.config.keys.get(origin.publisher):
        _check_key_limits(key, event, given.priority)
    for channel in event.channels or ():
        if channel != INBOX and channel not in setup.channels:
            raise Invalid(
                unknown(f'channel "{channel}"', channel, [INBOX, *setup.channels]), "channels"
            )
    if declared is None:
        if not given.has_text:
            raise Invalid("this type is not declared, so the event needs a title or a body", "type")
    elif version in declared.versions:
        declared.versions[version].check_payload(event.payload)
    else:
        known = ", ".join(map(str, sorted(declared.versions)))
        raise Invalid(f"{declared.name} has only the versions {known}", "payload_version")
    return event


def _check_key_limits(key: KeySettings, event: Event, priority: Priority | None) -> None:
    if key.types is not None and not any(type_matches(p, event.type) for p in key.types):
        raise Forbidden(f"this key may send only the types {', '.join(key.types)}", "type")
    if priority and key.max_priority.is_below(priority):
        raise Forbidden(f"this key may send up to priority {key.max_priority}", "priority")
    if key.channels is not None and not set(event.channels or ()) <= set(key.channels):
        raise Forbidden(f"this key may use only the channels {', '.join(key.channels)}", "channels")
    # Naming channels and nobody would reach those channels' own addresses.
    to_own_addresses = event.to is None and event.channels and key.channels is None
    if key.to is not None and (to_own_addresses or not set(event.to or ()) <= set(key.to)):
        raise Forbidden(f"this key may send only to {', '.join(key.to)}", "to")
