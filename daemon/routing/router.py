"""Turns an accepted event into deliveries, inside the caller's transaction.

The stages: route matching, the bound on fan-out, audience, planning, eligibility, deduplication,
scheduling, superseding, replacing, and admission, which hands the result to the lifecycle.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import NamedTuple

from daemon.loading import CurrentSetup, Setup
from daemon.model.clock import Clock
from daemon.model.delivery import SMALL_AUDIENCE
from daemon.model.escalation import Step
from daemon.model.event import AlertStatus, Event, UpdateKind
from daemon.model.mute import Mute, MuteMatcher
from daemon.model.recipient import Target
from daemon.queue import eligibility, lifecycle
from daemon.queue.admission import Admission
from daemon.queue.decisions import Decision
from daemon.routing import second_pass, updates
from daemon.routing.asking import with_question
from daemon.routing.audience import Audience, audience_page, first_page, unknown_names
from daemon.routing.deduplication import deduplicate
from daemon.routing.fan_out import FanOut
from daemon.routing.left_out import channels_left_out, note_left_out
from daemon.routing.planning import draft_deliveries
from daemon.routing.replacing import replacing
from daemon.routing.route_actions import (
    apply_routes,
    priority_note,
    why_silent,
    with_routes_priority,
)
from daemon.routing.route_matching import match_routes, match_with, own_target
from daemon.routing.scheduling import schedule
from daemon.routing.superseding import shorten_page, supersede
from daemon.routing.unreached import report_if_unreached
from daemon.store import Transaction
from daemon.store.expansions import Expansion

CHUNK = 500
# What a batch does within its own commit, for which every other writer waits.
_ROWS_A_REQUEST = 1000
_ROWS_AN_EVENT, _ROWS_AN_UPDATE = 5, 25
_MUTES_NAMED = 5


class Checked(NamedTuple):
    """An event that may be accepted, with what was slow to find out about it."""

    event: Event
    own: Target | None = None
    is_small: bool = True
    """It reaches at most `SMALL_AUDIENCE` people."""
    first_page: Audience | None = None
    """Up to date only in the transaction that made the check. Other events may share it."""

    @property
    def people(self) -> int:
        """How many are on its first page, and at least one."""
        return max(len(self.first_page.matches), 1) if self.first_page else 1

    @property
    def stands_alone(self) -> bool:
        """Whether it goes out whole at once, and neither affects nor depends on other events."""
        event, page = self.event, self.first_page
        is_tied = event.subject or event.thread or event.sequence or event.alert or event.send_at
        return not is_tied and page is not None and page.is_last


class _Routed(NamedTuple):
    """An event as it is to be stored."""

    event: Event
    targets: list[Target]
    steps: list[Step]
    notes: Sequence[str | None]


@dataclass
class RequestBudget:
    """How much the events of one request have done within its commit."""

    rows: int = 0
    alerts: int = 0
    """How many have been read in order to tell of their threads."""
    mutes: dict[tuple[str, str | None, bool], list[Mute]] = field(default_factory=dict)
    """Those that have been looked up, by the tenant and the kind of event that they match."""
    put_off: list[int] = field(default_factory=list)
    """The events for small audiences that did not fit, and were left to `expand`."""


class Router:
    """Stores accepted events with their deliveries."""

    def __init__(self, current: CurrentSetup, clock: Clock, admission: Admission) -> None:
        self._current = current
        self._clock = clock
        self._admission = admission

    def check(
        self, tx: Transaction, event: Event, fan_out: FanOut | None, also: Sequence[Target] = ()
    ) -> Checked:
        """Find an event's audience, writing nothing. Raises `Invalid` or `Forbidden`."""
        setup = self._current.setup
        if event.replaces is not None:
            event = updates.with_original(tx, setup, event)
        if event.alert and event.alert.status is AlertStatus.RESOLVED:
            return Checked(event)
        # Alerts are dropped one by one, before they are listed in an event.
        event = (with_routes_priority if event.alert else apply_routes)(setup, event)
        if why_silent(setup, event):
            return Checked(event)
        own = own_target(tx, self._current, event)
        targets, steps, _ = match_with(tx, setup, event, own, for_real=False)
        targets += also
        named = [*targets, *(t for step in steps for t in step.targets)] if steps else targets
        people = fan_out.add(tx, event, named) if fan_out else 0
        page = first_page(tx, setup, event.tenant, targets)
        unknown = unknown_names(tx, setup.config, event.tenant, named, page) if steps else None
        if unknown := unknown or page.unknown:
            event = replace(event, unknown=unknown)
        return Checked(event, own, page.is_last or people <= SMALL_AUDIENCE, page)

    def check_update(self, event: Event) -> Checked:
        """Do as `check` does for an alert's update that goes only to its thread's people."""
        routed = with_routes_priority(self._current.setup, event)
        is_louder = event.is_resolution and event.priority.is_below(routed.priority)
        return Checked(event if is_louder else routed)

    def accept(
        self,
        tx: Transaction,
        checked: Checked,
        budget: RequestBudget,
        avoid: Collection[str] = (),
        also: Sequence[Target] = (),
    ) -> Event:
        """Store an event with its deliveries, and return it as stored.

        A large audience is left to `expand`. Nothing goes over the channels in `avoid`, and
        the targets in `also` get it beside its own.
        """
        setup, (event, own, is_small, page) = self._current.setup, checked
        if event.is_routed and (silence := why_silent(setup, event)):
            tx.events.add(replace(event, thread=None, sequence=None, question=None))
            tx.events.note(event.id, silence)
            return event
        event, targets, *_ = routed = self._route(tx, event, own, budget)
        _store(tx, [routed])
        targets += also
        if event.update_kind:
            page = first_page(tx, setup, event.tenant, targets)
            is_small = is_small and page.is_last
        subject = event.subject and event.subject.key
        second_pass.narrow_earlier(tx, setup, event, targets)
        second_pass.plan(tx, event, targets, avoid)
        # It must not overtake an event that it may cancel or replace.
        is_behind = subject and tx.expansions.is_any_about(event.tenant, subject)
        if is_small and not is_behind and budget.rows < _ROWS_A_REQUEST:
            page = page or first_page(tx, setup, event.tenant, targets)
            page = shorten_page(tx, setup, event, page)
            budget.rows += _ROWS_AN_UPDATE if event.update_kind else _ROWS_AN_EVENT
            if page.is_last:
                budget.rows += self._deliver(tx, event, page, avoid)
                return event
        tx.expansions.add(event, targets, avoid)
        if is_small and (budget.put_off or not is_behind):
            budget.put_off.append(event.id)
        return event

    def accept_together(self, tx: Transaction, checked: Sequence[Checked]) -> None:
        """Do as `accept` does for events that each `stands_alone`, each stage for all at once.

        The stages that relate an event to others have nothing to do. Whatever fails fails all.
        """
        setup, now, budget = self._current.setup, self._clock.now(), RequestBudget()
        routed = [self._route(tx, each.event, each.own, budget) for each in checked]
        _store(tx, routed)
        drafted = []
        for (event, targets, _, _), (_, _, _, page) in zip(routed, checked, strict=True):
            if page is None or setup.config.has_throttles:
                # An earlier one may have used up the throttle that its page rests on.
                page = first_page(tx, setup, event.tenant, targets)
            drafted.append((event, page, draft_deliveries(setup, event, page)))
        all_drafts = [draft for _, _, drafts in drafted for draft in drafts]
        eligible = iter(eligibility.check(tx, setup, all_drafts, now, is_first=True))
        decided = []
        for event, page, drafts in drafted:
            decisions = list(islice(eligible, len(drafts)))
            decisions = _deduplicate_and_schedule(setup, event, page, decisions, now)
            note_left_out(decisions, channels_left_out(setup, page, decisions))
            decided.append((event, decisions))
        self._admission.admit_together(tx, decided)
        for event, decisions in decided:
            report_if_unreached(tx, event, decisions, is_whole=True)

    def _route(
        self, tx: Transaction, event: Event, own: Target | None, budget: RequestBudget
    ) -> _Routed:
        """Put an event in its thread, if it has one, and find its targets and steps."""
        setup, head = self._current.setup, None
        if event.thread or event.sequence:
            event, head = updates.link(tx, setup, event)
        if event.actions or (head and head.question):
            event = with_question(tx, event, head)
        targets: list[Target] = []
        steps: list[Step] = []
        if event.is_routed:
            targets, steps, _ = match_with(tx, setup, event, own, for_real=True)
        elif event.update_kind is UpdateKind.UNMUTED or (
            head and not event.is_resolution and event.priority.is_below(head.priority)
        ):
            steps = match_routes(tx, self._current, event, for_real=False).steps
        is_muted, mutes = _mutes_of(tx, event, budget)
        passed_on = None
        if head:
            targets += updates.parties(tx, event) if event.alert or event.follows_thread else ()
            event, passed_on = updates.pass_escalation_on(tx, head, event, steps)
        if passed_on is not None or is_muted:
            steps = passed_on or []
        if steps and not all(step.if_unread for step in steps):
            event = replace(event, wants_acknowledgement=True)
        notes = (priority_note(event), _mute_note(mutes, is_muted))
        return _Routed(event, targets, steps, notes)

    def expand(self, tx: Transaction, expansion: Expansion) -> None:
        """Deliver the next chunk of a large audience or a step. It commits with its cursor."""
        _, event_id, targets, cursor, avoid, step, is_second = expansion
        event, setup = tx.events.get_many([event_id])[event_id], self._current.setup
        if is_second and second_pass.is_outdated(tx, event):
            tx.expansions.finish(expansion.id)
            return
        audience = audience_page(tx, setup, event.tenant, targets, cursor, CHUNK)
        audience = shorten_page(tx, setup, event, audience)
        self._deliver(tx, event, audience, avoid, step, not cursor, is_second_pass=is_second)
        if audience.is_last:
            tx.expansions.finish(expansion.id)
            tx.sensitive.recheck([event.id] if event.sensitive else [])
        else:
            tx.expansions.advance(expansion.id, audience.cursor)

    def _deliver(
        self,
        tx: Transaction,
        event: Event,
        audience: Audience,
        avoid: Collection[str],
        step: int = 0,
        is_first_chunk: bool = True,
        *,
        is_second_pass: bool = False,
    ) -> int:
        """Store a page's deliveries and count them. Whoever that fails for gets dead letters."""
        setup, now = self._current.setup, self._clock.now()
        bulk = not is_first_chunk or len(audience.matches) > SMALL_AUDIENCE
        names, is_start = [*audience.matches, ""], is_first_chunk and not is_second_pass
        is_early = bool(event.send_at) and not (step or is_second_pass)
        is_provisional = is_early and tx.expansions.has_second_pass(event.id)

        def deliver(some: Sequence[str]) -> list[Decision]:
            page, is_first = (audience, is_start) if some is names else (audience.part(some), False)
            decisions = decide(tx, setup, event, page, now, avoid, step, is_first=is_first)
            left_out = channels_left_out(setup, page, decisions, avoid)
            if is_second_pass:
                decisions = second_pass.only_new(tx, setup, event, decisions)
            else:
                decisions = second_pass.without_unknown(decisions) if is_provisional else decisions
                decisions = supersede(tx, setup, event, page, decisions, now)
            with replacing(tx, event, page, decisions, now) as admitted:
                note_left_out(admitted, left_out)
                self._admission.admit(tx, event, admitted, bulk=bulk)
            return decisions

        def give_up(name: str, error: Exception) -> None:
            drafts = draft_deliveries(setup, event, audience.part([name]), step, avoid)
            lifecycle.apply(tx, [lifecycle.broken(draft, error) for draft, *_ in drafts], now)

        decisions = list(chain.from_iterable(tx.isolate(names, deliver, give_up)))
        if audience.is_last and event.is_routed and not (step or is_provisional):
            report_if_unreached(tx, event, decisions, is_whole=is_start)
        return len(decisions)


def _store(tx: Transaction, routed: Sequence[_Routed]) -> None:
    tx.events.add(*[each.event for each in routed])
    for event, _, steps, notes in routed:
        for note in filter(None, notes):
            tx.events.note(event.id, note)
        if steps:
            tx.escalations.add(event.tenant, event.subject and event.subject.key, steps)


def _mutes_of(tx: Transaction, event: Event, budget: RequestBudget) -> tuple[bool, list[Mute]]:
    """Return whether the event is muted on every channel, and the mutes that cover it."""
    if (kind := (event.tenant, event.type, event.mandatory)) not in budget.mutes:
        in_force = tx.mutes.in_force(event.tenant, event.created_at)
        budget.mutes[kind] = [mute for mute in in_force if mute.matches_type(event)]
    if not budget.mutes[kind]:
        return False, []
    # A scheduled event is muted only if the mute lasts until its time.
    mutes = [mute for mute in budget.mutes[kind] if mute.ends_at > (event.send_at or 0)]
    if everywhere := MuteMatcher((m for m in mutes if not m.channels), event).covering_all():
        return True, everywhere
    return False, MuteMatcher((m for m in mutes if m.channels), event).covering_all()


def _mute_note(mutes: Sequence[Mute], is_everywhere: bool) -> str | None:
    if not mutes:
        return None
    names = ", ".join(mute.in_words for mute in mutes[:_MUTES_NAMED])
    return f"It was muted{'' if is_everywhere else ' on some channels'} by {names}."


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
    drafts = draft_deliveries(setup, event, audience, step, avoid)
    decisions = eligibility.check(tx, setup, drafts, now, is_first=is_first)
    return _deduplicate_and_schedule(setup, event, audience, decisions, now, avoid)


def _deduplicate_and_schedule(
    setup: Setup,
    event: Event,
    audience: Audience,
    decisions: list[Decision],
    now: float,
    avoid: Collection[str] = (),
) -> list[Decision]:
    decisions = deduplicate(setup, audience, decisions, avoid)
    return schedule(event, setup.catalog.type_of(event), audience, decisions, now)
