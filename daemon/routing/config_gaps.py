"""Makes up for a part of the config that was missing for a while and has been put back.

What was skipped or never planned for want of it becomes a dead letter, so that the operator hears
of it and can replay it. It is not sent unasked, since the removal may have been meant.
"""

import math
import time
from collections.abc import Iterable, Sequence

from daemon.loading import CurrentSetup
from daemon.model.bus import CONFIG_GAPS
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, Delivery, Reason, Status
from daemon.model.errors import Refusal
from daemon.model.event import Event
from daemon.queue import eligibility, lifecycle
from daemon.queue.admission import Admission
from daemon.queue.eligibility import Decision, Refuse, Send, Wait
from daemon.queue.lifecycle import Cause, Change
from daemon.queue.worker import Worker
from daemon.routing import config_items
from daemon.routing.audience import Audience, audience_page
from daemon.routing.route_matching import match_routes, route_name
from daemon.routing.router import CHUNK, decide, is_silent
from daemon.store import Store, Transaction
from daemon.store.config_items import Gap, Progress

_STEP = 200
_STEP_SECONDS = 0.01
_MAY_BE_A_SLIP = (
    Reason.INACTIVE,
    Reason.UNKNOWN_RECIPIENT,
    Reason.LEFT_AUDIENCE,
    Reason.NO_ADDRESS,
    Reason.ADDRESS_OFF,
    Reason.CHANNEL_REMOVED,
)


class ConfigGapWorker(Worker):
    def __init__(
        self, store: Store, current: CurrentSetup, admission: Admission, clock: Clock
    ) -> None:
        super().__init__("config gaps", clock, store.bus, CONFIG_GAPS)
        self._store = store
        self._current = current
        self._admission = admission

    async def step(self) -> float:
        return 0 if await self._store.write(self._work) else math.inf

    def _work(self, tx: Transaction) -> bool:
        """Do a step of the oldest gap, and return whether there was one."""
        gap, deadline = tx.config_items.next_gap(), time.monotonic() + _STEP_SECONDS
        if gap is None:
            return False
        progress: Progress | None = gap.progress
        while progress and time.monotonic() < deadline:
            if progress.skipped is None:
                progress = self._plan_again(tx, gap, progress)
            else:
                progress = self._restore_skipped(tx, gap, progress.skipped)
        tx.config_items.advance(gap.id, progress)
        return True

    def _restore_skipped(self, tx: Transaction, gap: Gap, after: int) -> Progress:
        """Restore the next deliveries that had an address, and were skipped during the gap."""
        setup = self._current.setup
        first_id, since = min(gap.scopes.values())
        recent, cursor = tx.deliveries.skipped_since(since, after, _STEP)
        skipped = [
            delivery
            for delivery in recent
            if delivery.address
            and delivery.reason in _MAY_BE_A_SLIP
            and any(
                scope in gap.scopes and gap.scopes[scope].since <= (delivery.finished_at or 0)
                for scope in (config_items.connection_scope(delivery.channel), *_scopes(delivery))
            )
            and not _was_taken_back_or_served(tx, delivery)
        ]
        candidates = eligibility.load_candidates(
            tx, skipped, lambda delivery: setup.channels.get(delivery.channel)
        )
        self._restore(tx, eligibility.check(tx, setup, candidates, self._clock.now()))
        return Progress(cursor) if cursor else Progress(None, first_id)

    def _plan_again(self, tx: Transaction, gap: Gap, progress: Progress) -> Progress | None:
        """Plan the next page of an event of the gap again, and restore what it missed."""
        setup = self._current.setup
        found = tx.events.between(progress.event_id, gap.id, 1)
        if not found:
            return None
        event = found[0].event
        done = Progress(None, event.id + 1)
        if event.is_own or is_silent(setup, event) or tx.deliveries.has_withdrawn(event.id):
            return done
        try:
            targets = match_routes(tx, self._current, event, for_real=False).targets
        except Refusal:
            return done
        after = progress.recipient if event.id == progress.event_id else ""
        audience = audience_page(tx, setup.config, event.tenant, targets, after, CHUNK)
        decisions = decide(tx, setup, event, audience, self._clock.now(), is_first=False)
        missed = [
            decision
            for decision in decisions
            if not isinstance(decision, Refuse)
            and self._was_missing(gap, event, audience, decision)
        ]
        self._restore(tx, _not_yet_planned(tx, missed))
        return done if audience.is_last else Progress(None, event.id, max(audience.matches))

    def _was_missing(self, gap: Gap, event: Event, audience: Audience, decision: Decision) -> bool:
        """Return whether a draft rests on something that was missing when its event came."""
        draft = decision.candidate.delivery
        origins = {match.target.origin for match in audience.matches_of(draft)}
        routes = enumerate(self._current.setup.config.routes)
        scopes = [
            config_items.route_scope(r) for index, r in routes if route_name(index) in origins
        ]
        missing = (gap.scopes.get(scope) for scope in (*scopes, *_scopes(draft)))
        return any(each and each.first_id <= event.id for each in missing)

    def _restore(self, tx: Transaction, decisions: Iterable[Decision]) -> None:
        now = self._clock.now()
        for decision in decisions:
            if isinstance(decision, Refuse):
                continue
            delivery, event, *_ = decision.candidate
            is_ahead = isinstance(decision, Wait) and (event.send_at or 0) > now
            if is_ahead or delivery.channel == INBOX:
                # Nobody is surprised by what is not due yet, or by a row in their inbox.
                candidate = decision.candidate._replace(delivery=_as_draft(delivery))
                to_inbox = Send(candidate, delivery.recipient, delivery.recipient)
                going = decision._replace(candidate=candidate) if is_ahead else to_inbox
                self._admission.admit(tx, event, [going])
            else:
                change = Change(delivery, Cause.RESTORE, Reason.CONFIG_GAP, "", decision.address)
                lifecycle.apply(tx, [change], now)


def _scopes(delivery: Delivery) -> list[str]:
    """Return the scopes, other than routes, that a delivery may rest on."""
    scopes = [config_items.channel_scope(delivery.channel)]
    if delivery.recipient:
        scopes.append(config_items.person_scope(delivery.tenant, delivery.recipient))
    if delivery.via:
        scopes.append(config_items.nested_groups_scope(delivery.tenant))
    return scopes


def _was_taken_back_or_served(tx: Transaction, skipped: Delivery) -> bool:
    """Return whether its event has been withdrawn, or it has gone over a fallback."""
    others = tx.deliveries.of_person(skipped.tenant, skipped.event_id, skipped.recipient)
    return tx.deliveries.has_withdrawn(skipped.event_id) or any(
        other.fallback_from == skipped.channel and other.status is not Status.SKIPPED
        for other in others
    )


def _not_yet_planned(tx: Transaction, missed: Sequence[Decision]) -> list[Decision]:
    """Leave out the drafts that the event has a delivery for, unless a slip had that skipped."""
    kept = []
    for decision in missed:
        draft = decision.candidate.delivery
        stored = [
            each
            for each in tx.deliveries.of_person(draft.tenant, draft.event_id, draft.recipient)
            if each.step == 0
            and draft.channel in (each.channel, each.fallback_from)
            and (draft.recipient or each.address in (None, decision.address))
        ]
        if all(each.status is Status.SKIPPED and each.reason in _MAY_BE_A_SLIP for each in stored):
            kept.append(decision)
    return kept


def _as_draft(d: Delivery) -> Delivery:
    return Delivery(
        0, d.tenant, d.event_id, d.channel, d.recipient, step=d.step, via=d.via, subject=d.subject
    )
