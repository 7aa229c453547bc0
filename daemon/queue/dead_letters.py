"""Replaying and purging dead letters, a bounded step a transaction."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from daemon.loading import CurrentSetup
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, SMALL_AUDIENCE, Delivery, Hold, Reason, Status
from daemon.queue import eligibility, lifecycle
from daemon.queue.admission import enqueue, has_room
from daemon.queue.dispatchers import Dispatchers
from daemon.queue.eligibility import Decision, Refuse, Send
from daemon.queue.transitions import Cause, Change
from daemon.store import Store, Transaction
from daemon.store.dead_letters import DeadFilter
from daemon.store.queue import WaitCause

_STEP = 500
# A letter that is refused for one of these stays a dead letter, since the operator can mend that.
_FIXABLE = (
    Reason.CHANNEL_REMOVED,
    Reason.CHANNEL_DISABLED,
    Reason.INVALID_ADDRESS,
    Reason.MUTED,
    Reason.ADDRESS_GONE,
)


class Replay(NamedTuple):
    replayed: int
    left: int
    """Those whose queue is full, or whose channel or device is gone. They stay dead letters."""
    skipped: int
    """Those that may no longer go to their person. History says why."""


class DeadLetterQueue:
    """Replays and purges dead letters for the operator."""

    def __init__(
        self, store: Store, current: CurrentSetup, dispatchers: Dispatchers, clock: Clock
    ) -> None:
        self._dispatchers = dispatchers
        self._store = store
        self._current = current
        self._clock = clock

    async def replay(self, wanted: DeadFilter) -> Replay:
        """Queue dead letters again, as far as they may still go and there is room."""
        causes: Counter[Cause | None] = Counter()
        # Or the replay would never end while new letters keep dying.
        newest = await self._store.read(lambda tx: tx.dead_letters.newest(wanted, None, 1))
        after = 0
        while newest and after < newest[0].id:
            done = await self._store.write(partial(self._replay_step, wanted, after))
            if not done:
                break
            causes.update(done.values())
            after = max(done)
        return Replay(causes[Cause.REPLAY], causes[None], causes[Cause.REFUSE_REPLAY])

    async def purge(self, wanted: DeadFilter) -> int:
        """Take dead letters off the list, and return how many. History still says they died."""

        def step(tx: Transaction) -> int:
            ids = [letter.id for letter in tx.dead_letters.oldest(wanted, 0, _STEP)]
            tx.dead_letters.purge(ids)
            return len(ids)

        purged = 0
        while (count := await self._store.write(step)) == _STEP:
            purged += count
        return purged + count

    def _replay_step(
        self, wanted: DeadFilter, after: int, tx: Transaction
    ) -> dict[int, Cause | None]:
        """Replay the next letters, and return what became of each by its id."""
        by_event: defaultdict[tuple[int, str], dict[int, list[Delivery]]] = defaultdict(dict)
        letters, rows = {}, 0
        oldest = tx.dead_letters.oldest(wanted, after, _STEP)
        for letter in oldest[: tx.events.fitting([each.event_id for each in oldest])]:
            letters[letter.id] = letter
            parts = tx.deliveries.parts_of(letter)
            by_event[letter.event_id, letter.channel][letter.id] = parts
            if (rows := rows + len(parts)) >= _STEP:
                break
        done: dict[int, Cause | None] = dict.fromkeys(letters)
        for _, group in sorted(by_event.items()):
            alike = [(letters[number], group[number]) for number in group]
            # One that still cannot be handled stays a dead letter.
            for causes in tx.isolate(alike, partial(self._replay, tx), lambda *_: None):
                done |= causes
        replayed = [letters[number] for number, cause in done.items() if cause is Cause.REPLAY]
        replayed = [letter for letter in replayed if letter.channel != INBOX]
        for channel in {letter.channel for letter in replayed}:
            self._end_waits(
                tx, channel, {d.address or "" for d in replayed if d.channel == channel}
            )
        return done

    def _replay(
        self, tx: Transaction, given: Sequence[tuple[Delivery, list[Delivery]]]
    ) -> dict[int, Cause]:
        """Replay one event's letters on one channel, each given with its parts."""
        letters = [(letter.copy(), [part.copy() for part in own]) for letter, own in given]
        setup, now, first = self._current.setup, self._clock.now(), letters[0][0]
        if first.channel == INBOX:
            return _replay_to_inbox(tx, [letter for letter, _ in letters], now)
        instance = setup.enabled(first.channel)
        if instance is None:
            return {}
        parts = [part for _, own in letters for part in own]
        candidates = eligibility.load_candidates(tx, parts, lambda _: instance)
        decisions = iter(eligibility.check(tx, setup, candidates, now, is_operator=True))
        fits = has_room(tx, instance, first.tenant, first.event_id)
        steady, bulk = self._clock.steady(), len(letters) > SMALL_AUDIENCE
        done: dict[int, Cause] = {}
        changes: list[Change] = []
        for letter, own_parts in letters:
            own = [next(decisions) for _ in own_parts]
            changes += (refusals := _refusals(own))
            send = next((decision for decision in own if isinstance(decision, Send)), None)
            if len(refusals) == len(own):
                done[letter.id] = Cause.REFUSE_REPLAY
            elif send and fits:
                done[letter.id] = Cause.REPLAY
                whole = send._replace(candidate=send.candidate._replace(delivery=letter))
                changes.append(enqueue(whole, Cause.REPLAY, steady, bulk=bulk))
        lifecycle.apply(tx, changes, now)
        return done

    def _end_waits(self, tx: Transaction, channel: str, addresses: set[str]) -> None:
        """Let replayed letters go now, whatever the provider said of them or of waiting."""
        tx.addresses.switch_on((channel, address) for address in addresses)
        tx.channels.clear_waits(channel, addresses)
        left = tx.queue.end_waits_for(channel, [WaitCause.PUT_OFF])
        tx.after_commit(lambda: self._dispatchers.end_waits(channel, left))
        tx.after_commit(lambda: self._dispatchers.by_channel[channel].sender.probe_now())


def _replay_to_inbox(tx: Transaction, letters: list[Delivery], now: float) -> dict[int, Cause]:
    """Hold them for no time at all. One without a person stands for an audience, and stays."""
    changes = [
        Change(letter, Cause.REPLAY_TO_INBOX, Reason.SCHEDULE, "", params=Hold(now, now))
        for letter in letters
        if letter.recipient
    ]
    return {change.delivery.id: Cause.REPLAY for change in lifecycle.apply(tx, changes, now)}


def _refusals(decisions: list[Decision]) -> list[Change]:
    """Return the changes that end those parts of a letter which may no longer go."""
    changes = []
    for decision in decisions:
        if isinstance(decision, Refuse) and decision.reason not in _FIXABLE:
            part = decision.candidate.delivery
            cause = Cause.REFUSE if part.status is Status.MERGED else Cause.REFUSE_REPLAY
            changes.append(Change(part, cause, decision.reason, decision.detail, decision.address))
    return changes
