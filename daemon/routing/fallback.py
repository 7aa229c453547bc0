"""Fallback: what failed, or has waited long behind an open breaker, goes over another channel."""

import math
import time
from collections.abc import Sequence
from functools import partial

from daemon.loading import CurrentSetup
from daemon.loading.tenant_channels import channels_of_tenant
from daemon.model.bus import FALLBACKS, ReloadEnded, Report
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, Delivery, Hold, Reason, Status, Tone
from daemon.model.recipient import MOST_DEVICES, Target
from daemon.queue import eligibility, lifecycle, threads
from daemon.queue.admission import hold_or_end
from daemon.queue.decisions import Decision, Refuse, Wait
from daemon.queue.worker import Worker
from daemon.routing.audience import audience_page
from daemon.routing.deduplication import deduplicate
from daemon.routing.planning import draft_deliveries
from daemon.store import Store, Transaction

_STEP = 100
_STEP_SECONDS = 0.05
_BYTES_A_ROW = 40_000
# For one that is due but is being probed with.
_SHORTEST_REST = 0.25
_UNUSED = (Status.SKIPPED, Status.DROPPED)

_Answers = dict[tuple[int, int, str, str], bool]


class FallbackWorker(Worker):
    """Starts fallbacks. It works from the store, so a crash after a death loses none."""

    def __init__(self, store: Store, current: CurrentSetup, clock: Clock) -> None:
        super().__init__("fallback", clock, store, FALLBACKS)
        self._current = current

    def __call__(self, report: Report) -> None:
        if isinstance(report, ReloadEnded):
            self.signal.wake()

    async def step(self) -> float:
        return await self._write(self._work) - self._clock.steady()

    def _work(self, tx: Transaction) -> float:
        """Start the fallbacks that are due, and return when to look again."""
        steady, next_at = self._clock.steady(), math.inf
        failed = tx.fallbacks.due(_STEP, tx.nodes.newer_nodes().channels)
        if self._fall_back(tx, failed, waiting=False):
            return steady
        for outage in tx.fallbacks.outages():
            instance = self._current.setup.channels.get(outage.channel)
            if instance is None or instance.settings.fallback is None:
                continue
            wait = instance.settings.fallback_after
            if outage.since + wait <= steady:
                waiting = tx.fallbacks.waiting(outage, steady - wait, _STEP)
                if self._fall_back(tx, waiting, waiting=True):
                    return steady
            since = max(outage.since, tx.fallbacks.next_waiting_since(outage) or steady)
            next_at = min(next_at, max(since + wait, steady + _SHORTEST_REST))
        return next_at

    def _fall_back(self, tx: Transaction, originals: list[Delivery], *, waiting: bool) -> bool:
        """Consider a step's worth of these, and return whether there may be more."""
        done, rows, deadline = [], 0, time.monotonic() + _STEP_SECONDS
        # A person's devices share one fallback, and looking at it reads them all.
        answers: _Answers = {}
        sizes = tx.events.sizes({original.event_id for original in originals})
        for original in originals:
            consider = partial(self._consider, tx, waiting, answers)
            # It is a dead letter already, or goes on waiting for its own channel.
            rows += sum(tx.isolate([original], consider, lambda *_: None)) or 1
            rows += sizes.get(original.event_id, 0) // _BYTES_A_ROW
            done.append(original)
            if rows >= _STEP or (len(answers) > 1 and time.monotonic() > deadline):
                break
        tx.fallbacks.mark_considered(done)
        tx.sensitive.recheck({original.event_id for original in done})
        return rows >= _STEP or len(done) < len(originals)

    def _consider(
        self, tx: Transaction, waiting: bool, answers: _Answers, originals: Sequence[Delivery]
    ) -> int:
        """Start the fallback of one delivery, if it has one, and return how many parts it has."""
        [original] = originals
        if not (other := self._fallback_of(tx, original)) or _is_mere_change(tx, original):
            return 1
        parts, now = tx.deliveries.parts_of(original), self._clock.now()

        def send_instead(part: Delivery) -> bool:
            if (key := (part.event_id, part.step, part.channel, part.recipient)) not in answers:
                answers[key] = self._send_instead(tx, part, other, waiting=waiting)
            return answers[key]

        if waiting:
            for part in parts:
                if send_instead(part):
                    why, person = f"to {other}", [part.recipient]
                    lifecycle.withdraw(tx, [part.id], Reason.FELL_BACK, now, why, person)
        elif not self._has_gone_stale(tx, original):
            for part in parts:
                # It has failed for all who share the address, and each has their own fallback.
                for each in (part, *tx.deliveries.sharing_address(part, part.address or "")):
                    send_instead(each)
        return len(parts)

    def _fallback_of(self, tx: Transaction, original: Delivery) -> str | None:
        """Return the fallback or the tenant's own in its place. A standby stays as it is named."""
        setup = self._current.setup
        instance = setup.channels.get(original.channel)
        if not (instance and (named := instance.settings.fallback)):
            return None
        own = channels_of_tenant(tx, setup, original.tenant).substitutes.get(named)
        is_replaced = own and original.recipient and setup.channels[own].type != instance.type
        return own if is_replaced else named

    def _has_gone_stale(self, tx: Transaction, original: Delivery) -> bool:
        """Return whether it has expired by its event's own limit, which holds on any channel."""
        if original.reason not in (Reason.EXPIRED, Reason.BOUNCED):
            return False
        event = tx.events.get_many([original.event_id])[original.event_id]
        if original.reason is Reason.BOUNCED:
            return event.stale_at <= self._clock.now()
        of_channel = self._current.setup.channels[original.channel].settings.retry.expire_after
        return event.expire_after is not None and event.expire_after <= of_channel

    def _send_instead(
        self, tx: Transaction, original: Delivery, other: str, *, waiting: bool
    ) -> bool:
        """Plan the fallback. Returns whether the other channel has the message, now or already."""
        siblings = tx.deliveries.of_person(original.tenant, original.event_id, original.recipient)
        there = [each for each in siblings if each.channel == other]
        ours = [d for d in there if (d.fallback_from, d.step) == (original.channel, original.step)]
        if ours:
            return any(each.status is Status.SENT or each.status.is_pending for each in ours)
        if _is_covered(original, siblings, waiting=waiting):
            return False
        was_used = any(each.status not in _UNUSED for each in there)
        now = self._clock.now()
        # Held for no time at all: leaving a hold is what makes digests.
        key = f"fallback:{original.digest_id}" if original.digest_id and other != INBOX else None
        decisions = [
            _held(decision, Hold(now, now, key), was_used=was_used)
            for decision in self._decide(tx, original, other)
        ]
        lifecycle.apply(tx, list(map(hold_or_end, decisions)), now)
        return any(isinstance(decision, Wait) for decision in decisions)

    def _decide(self, tx: Transaction, original: Delivery, other: str) -> list[Decision]:
        setup = self._current.setup
        event = tx.events.get_many([original.event_id])[original.event_id]
        to = (original.recipient,) if original.recipient else None
        target = Target("fallback", to, (other,), is_exact=True)
        audience = audience_page(tx, setup, event.tenant, [target], "", 1, MOST_DEVICES)
        drafts = draft_deliveries(setup, event, audience, original.step)
        for draft, *_ in drafts:
            draft.fallback_from, draft.via = original.channel, original.via
        return deduplicate(setup, audience, eligibility.check(tx, setup, drafts, self._clock.now()))


def _is_mere_change(tx: Transaction, delivery: Delivery) -> bool:
    """Return whether it would only edit a message, which no other channel can do for it."""
    if delivery.tone is not Tone.SILENT:
        return False
    event = tx.events.get_many([delivery.event_id])[delivery.event_id]
    return threads.standing_of(tx, delivery, event).tone is Tone.SILENT


def _held(decision: Decision, hold: Hold, *, was_used: bool) -> Wait | Refuse:
    """Return a hold for a fallback that may go, unless the event has used its channel already."""
    if isinstance(decision, Refuse) and decision.reason is not Reason.SHARED_ADDRESS:
        return decision
    if was_used or isinstance(decision, Refuse):
        return Refuse(decision.candidate, decision.address, Reason.ALREADY_USED)
    return Wait(decision.candidate, decision.address, Reason.SCHEDULE, hold)


def _is_covered(original: Delivery, siblings: list[Delivery], *, waiting: bool) -> bool:
    """Return whether another of the person's devices has it or, if this one failed, still may."""
    return bool(original.recipient) and any(
        (each.channel, each.step) == (original.channel, original.step)
        and (each.status is Status.SENT or (each.status.is_pending and not waiting))
        for each in siblings
    )
