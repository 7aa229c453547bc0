"""Moves a channel's backlog to another channel, a bounded step a transaction.

A delivery stays the same one, with its id, its attempts and what is left of its lifetime.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from daemon.channels.instance import ChannelInstance
from daemon.config.problems import unknown
from daemon.loading import CurrentSetup, Setup
from daemon.model.clock import Clock
from daemon.model.delivery import SMALL_AUDIENCE, Delivery, Hold, Reason, Status
from daemon.model.errors import Invalid
from daemon.queue import eligibility, lifecycle
from daemon.queue.admission import enqueue, has_room
from daemon.queue.decisions import Candidate, Decision, Refuse, Send
from daemon.queue.transitions import Cause, Change
from daemon.store import Store, Transaction

_STEP = 200
_SENDING = "sending"
_NO_ROOM = "queue_full"
_FAILED_THERE = "failed_there"
_WORDS = {
    _SENDING: "it cannot go, since it is being sent",
    _NO_ROOM: "the queue is full (queue_limit)",
    _FAILED_THERE: "it has already failed",
}


@dataclass
class Moved:
    moved: int = 0
    skipped: int = 0
    """The other channel has the event for that address already."""
    left: Counter[str] = field(default_factory=Counter)
    """Those that stay as they were, by the code of the reason."""

    def add(self, other: "Moved") -> None:
        self.moved += other.moved
        self.skipped += other.skipped
        self.left += other.left


def explain_left(code: str) -> str:
    return _WORDS.get(code) or Reason(code).words


async def move_backlog(
    store: Store, current: CurrentSetup, clock: Clock, source: str, target: str, *, dead_too: bool
) -> Moved:
    """Move what is queued or held now, oldest first. Raises `Invalid`."""
    _usable_target(current.setup, source, target)

    def step(ids: Sequence[int], tx: Transaction) -> tuple[Moved, int]:
        return _Move(tx, current.setup, source, target, clock).step(ids)

    ids = await store.read(lambda tx: tx.moves.backlog(source, dead_too=dead_too), is_long=True)
    total, start = Moved(), 0
    while start < len(ids):
        result, done = await store.write(partial(step, ids[start : start + _STEP]))
        total.add(result)
        start += done
    return total


def _usable_target(setup: Setup, source: str, target: str) -> ChannelInstance:
    instance, old = setup.channels.get(target), setup.channels.get(source)
    if instance is None:
        raise Invalid(unknown(f'channel "{target}"', target, setup.channels), "to")
    if target == source:
        raise Invalid("is the same channel; to use its current settings, reset it", "to")
    if not instance.settings.enabled or instance.is_broken:
        raise Invalid(f"{target} is disabled or cannot start", "to")
    if instance.to_devices and old and not (old.to_devices or old.is_broken):
        raise Invalid(f"{target} sends to browsers, and takes only another push's backlog", "to")
    return instance


class _Move:
    """One transaction's part of a move."""

    def __init__(
        self, tx: Transaction, setup: Setup, source: str, target: str, clock: Clock
    ) -> None:
        self._tx = tx
        self._setup = setup
        self._source = source
        self._target = _usable_target(setup, source, target)
        self._now, self._steady = clock.now(), clock.steady()

    def step(self, ids: Sequence[int]) -> tuple[Moved, int]:
        """Move as many as fit a step. Returns the result, and how many ids that has used up."""
        tx, result = self._tx, Moved()
        stored = {d.id: d for d in tx.deliveries.get_many(ids) if d.channel == self._source}
        wholes = [stored[number] for number in ids if number in stored]
        fitting = wholes[: tx.events.fitting([whole.event_id for whole in wholes])]
        # A digest is a step of its own, since it may have many members.
        taken = next((fitting[: max(n, 1)] for n, d in enumerate(fitting) if d.is_digest), fitting)

        def give_up(*_: object) -> None:
            result.left[Reason.INTERNAL_ERROR] += 1

        for _, alike in groupby(taken, lambda whole: whole.event_id):
            for some in tx.isolate(list(alike), self._move, give_up):
                result.add(some)
        tx.queue.wake(self._source)
        return result, len(ids) if len(taken) == len(wholes) else ids.index(taken[-1].id) + 1

    def _move(self, wholes: Sequence[Delivery]) -> Moved:
        """Move deliveries of one event, or one digest."""
        tx, result = self._tx, Moved()
        states = tx.deliveries.states([whole.id for whole in wholes])
        parts = []
        for whole in wholes:
            status = states[whole.id].status if whole.id in states else Status.CANCELLED
            if status is Status.SENDING:
                result.left[_SENDING] += 1
            elif status.is_pending or status.is_dead_letter:
                parts += [(whole, part.copy()) for part in tx.deliveries.parts_of(whole)]
        decisions = self._decide([part for _, part in parts])
        fits = has_room(tx, self._target, wholes[0].tenant, wholes[0].event_id)
        going = [
            (whole, decision._replace(candidate=decision.candidate._replace(delivery=part)))
            for (whole, part), decision in zip(parts, decisions, strict=True)
        ]
        sends = [(whole, decision) for whole, decision in going if isinstance(decision, Send)]
        changes = self._changes([each for each in sends if fits or each[0].status is Status.HELD])
        result.moved = len(lifecycle.apply(tx, changes, self._now))
        result.left[_NO_ROOM] += len(sends) - len(changes)
        for _, decision in going:
            if isinstance(decision, Refuse):
                self._leave_or_skip(decision, result)
        return result

    def _decide(self, parts: list[Delivery]) -> list[Decision]:
        """Ask for copies, which are as they would be on the other channel."""
        copies = [part.copy() for part in parts]
        for copy in copies:
            copy.channel, copy.moved_from = self._target.id, copy.moved_from or self._source
        candidates = eligibility.load_candidates(self._tx, copies, lambda _: self._target)
        return eligibility.check(self._tx, self._setup, candidates, self._now, is_move=True)

    def _changes(self, sends: list[tuple[Delivery, Send]]) -> list[Change]:
        ids = {whole.id for whole, _ in sends}
        holds = self._tx.moves.holds(ids)
        places = self._tx.moves.places(self._source, ids, self._steady)
        changes = []
        for whole, send in sends:
            part = send.candidate.delivery
            bulk, part.time_left = places.get(whole.id, (len(ids) > SMALL_AUDIENCE, part.time_left))
            if whole.is_digest:
                # Held for no time at all: leaving a hold makes digests of the channel's own size.
                hold = Hold(self._now, self._now, f"moved:{whole.id}", bulk=bulk)
                change = Change(part, Cause.HOLD, Reason.SCHEDULE, params=hold)
            elif whole.status is Status.HELD:
                change = self._still_held(part, holds[whole.id])
            else:
                cause = Cause.READDRESS if whole.status is Status.QUEUED else Cause.REPLAY
                change = enqueue(send, cause, self._steady, bulk=bulk)
            changes.append(
                change._replace(detail="", address=send.address, channel=self._target.id)
            )
        return changes

    def _still_held(self, part: Delivery, hold: Hold) -> Change:
        if part.reason is not Reason.CHANNEL_REMOVED:
            return Change(part, Cause.HOLD, part.reason, params=hold)
        due = hold._replace(release_at=self._now, latest=self._now)
        return Change(part, Cause.HOLD, Reason.SCHEDULE, params=due)

    def _leave_or_skip(self, refusal: Refuse, result: Moved) -> None:
        """Skip a delivery whose address gets the event over the other channel anyway."""
        part = refusal.candidate.delivery
        holders = self._holders(refusal.candidate, refusal)
        if not any(each.status is Status.SENT or each.status.is_pending for each in holders):
            result.left[_FAILED_THERE if holders else refusal.reason] += 1
            return
        is_own = any(each.recipient == part.recipient for each in holders)
        cause = Cause.REFUSE_REPLAY if part.status.is_dead_letter else Cause.REFUSE
        reason = Reason.ALREADY_USED if is_own else Reason.SHARED_ADDRESS
        change = Change(part, cause, reason, "", refusal.address, channel=self._target.id)
        result.skipped += len(lifecycle.apply(self._tx, [change], self._now))

    def _holders(self, candidate: Candidate, refusal: Refuse) -> list[Delivery]:
        """Return the event's deliveries on the other channel that stand in this one's way."""
        part, addresses = candidate.delivery, []
        if refusal.reason is Reason.SHARED_ADDRESS:
            addresses = [refusal.address or ""]
        elif refusal.reason is Reason.NO_ADDRESS and not part.recipient:
            addresses = list(self._target.own_addresses)
        return self._tx.deliveries.at_addresses(
            part.event_id, part.step, self._target.id, addresses
        )
