"""Turns an accepted event into deliveries, inside the caller's transaction.

The stages, each called once: route matching, audience, planning, eligibility, deduplication,
scheduling, superseding, and admission, which hands the result to the lifecycle.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from daemon.loading import CurrentSetup, Setup
from daemon.model.clock import Clock
from daemon.model.delivery import SMALL_AUDIENCE, Reason
from daemon.model.event import DEFAULT_TENANT, Event
from daemon.model.recipient import Target
from daemon.queue import eligibility
from daemon.queue.admission import Admission
from daemon.queue.eligibility import Decision, Refuse
from daemon.routing.audience import Audience, audience_page, unknown_names
from daemon.routing.deduplication import deduplicate
from daemon.routing.planning import draft_deliveries
from daemon.routing.route_matching import match_routes
from daemon.routing.scheduling import schedule
from daemon.routing.superseding import supersede
from daemon.store import Transaction
from daemon.store.expansions import Expansion
from daemon.store.installation import UNROUTED
from daemon.store.notices import Notice, NoticeKind

CHUNK = 500
# A batch to many different people is still done at once while it makes this few deliveries.
_ROWS_A_REQUEST = 2000
SILENT = "It is silent: its payload does not pass its type's only_if."
REACHED_NOBODY = "It reached nobody: it has no audience of its own, and no route gave it one."
# Unlike an opt-out or a filter, these are no choice about this event.
_UNREACHABLE = (
    Reason.UNKNOWN_RECIPIENT,
    Reason.NO_ADDRESS,
    Reason.INVALID_ADDRESS,
    Reason.ADDRESS_OFF,
    Reason.INACTIVE,
    Reason.CHANNEL_REMOVED,
    Reason.CHANNEL_DISABLED,
)


@dataclass
class RequestBudget:
    """How much the events of one request have done within its commit."""

    people: set[str] = field(default_factory=set)
    deliveries: int = 0

    def take(self, audience: Audience) -> bool:
        """Count a further audience, and return whether its deliveries still fit in the commit."""
        self.people.update(audience.matches)
        return len(self.people) <= SMALL_AUDIENCE or self.deliveries < _ROWS_A_REQUEST


class Router:
    """Stores accepted events with their deliveries."""

    def __init__(self, current: CurrentSetup, clock: Clock, admission: Admission) -> None:
        self._current = current
        self._clock = clock
        self._admission = admission

    def accept(
        self,
        tx: Transaction,
        event: Event,
        budget: RequestBudget,
        avoid: Collection[str] = (),
        also: Sequence[Target] = (),
    ) -> Event:
        """Store an event with its deliveries, and return it as stored.

        A large audience is left to `expand`. Nothing goes over the channels in `avoid`, and
        the targets in `also` get it beside its own.
        """
        setup = self._current.setup
        if is_silent(setup, event):
            tx.events.add(event)
            tx.events.note(event.id, SILENT)
            return event
        targets, steps, _ = match_routes(tx, self._current, event, for_real=True)
        targets += also
        audience = audience_page(tx, setup.config, event.tenant, targets, "", SMALL_AUDIENCE)
        named = [*targets, *(target for step in steps for target in step.targets)]
        if unknown := unknown_names(tx, setup.config, event.tenant, named, audience):
            event = replace(event, unknown=unknown)
        if any(not step.if_unread for step in steps):
            event = replace(event, wants_acknowledgement=True)
        tx.events.add(event)
        subject = event.subject and event.subject.key
        if steps:
            tx.escalations.add(event.tenant, subject, steps)
        fits = budget.take(audience)
        # It must not overtake an event that it may cancel or replace.
        is_behind = subject and tx.expansions.events_about(event.tenant, subject)
        if audience.is_last and not is_behind and fits:
            budget.deliveries += self._deliver(tx, event, audience, avoid)
        else:
            tx.expansions.add(event, targets, avoid)
        return event

    def expand(self, tx: Transaction, expansion: Expansion) -> None:
        """Deliver the next chunk of a large audience or a step. It commits with its cursor."""
        _, event_id, targets, cursor, avoid, step = expansion
        event, config = tx.events.get_many([event_id])[event_id], self._current.setup.config
        audience = audience_page(tx, config, event.tenant, targets, cursor, CHUNK)
        self._deliver(tx, event, audience, avoid, step=step, is_first_chunk=not cursor)
        if audience.is_last:
            tx.expansions.finish(expansion.id)
        else:
            tx.expansions.advance(expansion.id, max(audience.matches))

    def _deliver(
        self,
        tx: Transaction,
        event: Event,
        audience: Audience,
        avoid: Collection[str],
        *,
        step: int = 0,
        is_first_chunk: bool = True,
    ) -> int:
        """Store the deliveries to one page of an audience, and return how many there are."""
        setup, now = self._current.setup, self._clock.now()
        decisions = decide(tx, setup, event, audience, now, avoid, step, is_first=is_first_chunk)
        decisions = supersede(tx, setup, event, audience, decisions, now)
        bulk = not is_first_chunk or len(audience.matches) > SMALL_AUDIENCE
        self._admission.admit(tx, event, decisions, bulk=bulk)
        if audience.is_last and not step:
            _report_if_unreached(tx, event, decisions, is_first_chunk=is_first_chunk)
        return len(decisions)


def is_silent(setup: Setup, event: Event) -> bool:
    declared = setup.catalog.type_of(event)
    return declared is not None and not declared.lets_through(event.payload)


def decide(
    tx: Transaction,
    setup: Setup,
    event: Event,
    audience: Audience,
    now: float,
    avoid: Collection[str] = (),
    step: int = 0,
    *,
    is_first: bool = True,
) -> list[Decision]:
    """Run the stages that write nothing: who gets the event where, and when."""
    drafts = draft_deliveries(tx, setup, event, audience, step, avoid)
    decisions = eligibility.check(tx, setup, drafts, now, is_first=is_first)
    decisions = deduplicate(setup, audience, decisions, avoid)
    return schedule(event, setup.catalog.type_of(event), audience, decisions, now)


def _report_if_unreached(
    tx: Transaction, event: Event, decisions: Sequence[Decision], *, is_first_chunk: bool
) -> None:
    """Count an event that reaches nobody, and have the operator told."""
    if not all(map(_is_unreachable, decisions)):
        return
    if not is_first_chunk and tx.deliveries.has_other_reason(event.id, _UNREACHABLE):
        return
    if is_first_chunk and not decisions:
        tx.events.note(event.id, REACHED_NOBODY)
    if not event.is_own:
        tx.installation.count(UNROUTED)
        which = str(event.id) if event.tenant == DEFAULT_TENANT else ""
        tx.notices.add(Notice(NoticeKind.UNROUTED, detail=which))


def _is_unreachable(decision: Decision) -> bool:
    if not isinstance(decision, Refuse):
        return False
    instance = decision.candidate.instance
    falls_back = decision.reason is Reason.ADDRESS_OFF and instance and instance.settings.fallback
    return decision.reason in _UNREACHABLE and not falls_back
