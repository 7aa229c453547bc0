"""Turns an accepted event into deliveries, inside the caller's transaction."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from daemon.loading import CurrentSetup
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, SMALL_AUDIENCE, Delivery, Reason, Status
from daemon.model.event import Event
from daemon.model.recipient import Target
from daemon.queue.admission import Admission
from daemon.routing.audience import AudienceMatch, audience_page, matches_for
from daemon.routing.cancellation import apply_cancels
from daemon.routing.escalation import skip_if_read, skip_if_replaced
from daemon.routing.planning import Planner
from daemon.routing.route_matching import match_routes
from daemon.routing.scheduling import hold_back, replace_earlier
from daemon.store import Transaction
from daemon.store.expansions import Expansion
from daemon.store.installation import UNROUTED
from daemon.store.subjects import SubjectState

_CHUNK = 500
# A batch to many different people is still done at once while it makes this few deliveries.
_ROWS_A_REQUEST = 2000
SILENT = "It is silent: its payload does not pass its type's only_if."
REACHED_NOBODY = "It reached nobody: it has no audience of its own, and no route gave it one."


class Router:
    def __init__(self, current: CurrentSetup, clock: Clock, admission: Admission) -> None:
        self._current = current
        self._clock = clock
        self._admission = admission

    def accept(self, tx: Transaction, events: Sequence[Event], avoid: Collection[str] = ()) -> None:
        """Store the events of one request. Nothing goes over the channels in `avoid`."""
        reached: set[str] = set()
        rows = 0
        for event in events:
            declared = self._current.setup.catalog.type_of(event)
            if declared and not declared.lets_through(event.payload):
                tx.events.add(event)
                tx.events.note(event.id, SILENT)
                continue
            targets, steps = match_routes(tx, self._current, event, for_real=True)
            if any(not step.if_unread for step in steps):
                event = replace(event, wants_acknowledgement=True)
            tx.events.add(event)
            if steps:
                tx.escalations.add(event.tenant, event.subject and event.subject.key, steps)
            page = audience_page(tx, event.tenant, targets, "", SMALL_AUDIENCE)
            reached.update(page.people)
            is_small = page.is_last and (len(reached) <= SMALL_AUDIENCE or rows < _ROWS_A_REQUEST)
            # It must not overtake an event that it may cancel or replace.
            is_behind = event.subject and tx.expansions.events_about(
                event.tenant, event.subject.key
            )
            if is_small and not is_behind:
                rows += self._deliver(tx, event, targets, page.people, avoid=avoid)
            else:
                tx.expansions.add(event, targets, avoid)

    def expand(self, tx: Transaction, expansion: Expansion) -> None:
        """One chunk, which commits together with its cursor."""
        event = tx.events.get_many([expansion.event_id])[expansion.event_id]
        page = audience_page(tx, event.tenant, expansion.targets, expansion.cursor, _CHUNK)
        is_first = not expansion.cursor
        self._deliver(
            tx,
            event,
            expansion.targets if is_first else (),
            page.people,
            avoid=expansion.avoid,
            bulk=not is_first or len(page.people) > SMALL_AUDIENCE,
            is_first=is_first,
            step=expansion.step,
        )
        if page.is_last:
            tx.expansions.finish(expansion.id)
        else:
            tx.expansions.advance(expansion.id, max(page.people))

    def enqueue(
        self, tx: Transaction, event: Event, deliveries: Collection[Delivery], *, bulk: bool
    ) -> None:
        """Save one event's deliveries. Those that are `QUEUED` go to the inbox or their queue."""
        now = self._clock.now()
        to_inbox = [d for d in deliveries if d.channel == INBOX and d.status is Status.QUEUED]
        if to_inbox:
            declared = self._current.setup.catalog.type_of(event)
            state = event.subject and tx.subjects.get(event.tenant, event.subject)
            # Without a subject there would be no way to resolve it.
            actionable = bool(event.subject and declared and declared.definition.actionable)
            people = [delivery.recipient for delivery in to_inbox]
            tx.inbox.add(event, people, state or SubjectState(), now, actionable=actionable)
            for delivery in to_inbox:
                delivery.end(Status.SENT, Reason.STORED, now)
        refusals = tx.expansions.refusals(event.id) if bulk else None
        self._admission.admit(tx, event, deliveries, bulk=bulk, refusals=refusals)

    def _deliver(
        self,
        tx: Transaction,
        event: Event,
        targets: Sequence[Target],
        people: Mapping[str, list[AudienceMatch]],
        *,
        avoid: Collection[str],
        bulk: bool = False,
        is_first: bool = True,
        step: int = 0,
    ) -> int:
        setup, now = self._current.setup, self._clock.now()
        planner = Planner(tx, setup, event, now, step)
        drafts = [draft for draft in planner.draft(targets, people) if draft.channel not in avoid]
        if not is_first:
            drafts = _without_repeats(tx, drafts)
        elif not step:
            _note_if_unrouted(tx, event, drafts)
        declared = setup.catalog.type_of(event)
        if step:
            skip_if_replaced(tx, event, drafts, now)
            skip_if_read(tx, event.id, drafts, now)
        elif declared and declared.definition.cancels:
            apply_cancels(tx, event, declared.definition.cancels, people, drafts, now)
        matches = partial(matches_for, targets=targets, people=people)
        held = hold_back(setup, event, drafts, planner.people, matches, now)
        held = replace_earlier(tx, event, held, now)
        self.enqueue(tx, event, drafts, bulk=bulk)
        if held:
            tx.holds.add(held, bulk=bulk)
        return len(drafts)


def _note_if_unrouted(tx: Transaction, event: Event, drafts: list[Delivery]) -> None:
    if not drafts:
        tx.events.note(event.id, REACHED_NOBODY)
    nobody = (Reason.UNKNOWN_RECIPIENT, Reason.NO_ADDRESS)
    if not event.is_own and all(draft.reason in nobody for draft in drafts):
        tx.installation.count(UNROUTED)


def _without_repeats(tx: Transaction, drafts: list[Delivery]) -> list[Delivery]:
    """Two people in different chunks may share an address."""
    by_channel: dict[str, list[Delivery]] = {}
    for draft in drafts:
        if draft.address and draft.channel != INBOX:
            by_channel.setdefault(draft.channel, []).append(draft)
    used = {
        (channel, address)
        for channel, (first, *_) in by_channel.items()
        for address in tx.deliveries.addresses_used(
            first.event_id, first.step, channel, [d.address or "" for d in by_channel[channel]]
        )
    }
    return [draft for draft in drafts if (draft.channel, draft.address) not in used]
