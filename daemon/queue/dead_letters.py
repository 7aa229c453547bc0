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
from daemon.queue.bounces import unblock
from daemon.queue.decisions import Decision, Refuse, Send
from daemon.queue.dispatchers import Dispatchers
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
    why_not: Counter[str]
    """Both of those by a `Reason`, and the ids that named no dead letter by what they name."""


class _Fate(NamedTuple):
    """What a replay has done with one letter."""

    cause: Cause | None
    """`None` if it stays a dead letter."""
    why_not: str | None = None


class DeadLetterQueue:
    """Replays and purges dead letters for the operator."""

    def __init__(
        self, store: Store, current: CurrentSetup, dispatchers: Dispatchers, clock: Clock
    ) -> None:
        self._dispatchers = dispatchers
        self._store = store
        self._current = current
        self._clock = clock

    async def replay(self, wanted: DeadFilter, by: str) -> Replay:
        """Queue dead letters again, as far as they may still go and there is room."""
        causes: Counter[Cause | None] = Counter()
        why_not = Counter(
            await self._store.read(
                lambda tx: tx.dead_letters.why_none(wanted.tenant, wanted.ids or ())
            )
        )
        # Or the replay would never end while new letters keep dying.
        newest = await self._store.read(lambda tx: tx.dead_letters.newest(wanted, None, 1))
        after = 0
        while newest and after < newest[0].id:
            done = await self._store.write(partial(self._replay_step, wanted, after, by))
            if not done:
                break
            causes.update(fate.cause for fate in done.values())
            why_not.update(fate.why_not for fate in done.values() if fate.why_not)
            after = max(done)
        return Replay(causes[Cause.REPLAY], causes[None], causes[Cause.REFUSE_REPLAY], why_not)

    async def purge(self, wanted: DeadFilter) -> int:
        """Take dead letters off the list, and return how many. History still says they died."""

        def step(after: int, tx: Transaction) -> list[int]:
            ids = [letter.id for letter in tx.dead_letters.oldest(wanted, after, _STEP)]
            tx.dead_letters.purge(ids)
            return ids

        purged, after = 0, 0
        while len(ids := await self._store.write(partial(step, after))) == _STEP:
            purged, after = purged + _STEP, ids[-1]
        return purged + len(ids)

    def _replay_step(
        self, wanted: DeadFilter, after: int, by: str, tx: Transaction
    ) -> dict[int, _Fate]:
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
        # To replay a whole channel must not mail every address that has bounced.
        is_chosen = wanted.ids is not None
        done = dict.fromkeys(letters, _Fate(None, Reason.INTERNAL_ERROR))
        for _, group in sorted(by_event.items()):
            alike = [(letters[number], group[number]) for number in group]
            # One that still cannot be handled stays a dead letter.
            for fates in tx.isolate(alike, partial(self._replay, tx, is_chosen), lambda *_: None):
                done |= fates
        replayed = [letters[number] for number, fate in done.items() if fate.cause is Cause.REPLAY]
        tx.dead_letters.note_replays(replayed, by, self._clock.now())
        replayed = [letter for letter in replayed if letter.channel != INBOX]
        for channel in {letter.channel for letter in replayed}:
            self._end_waits(
                tx, channel, {d.address or "" for d in replayed if d.channel == channel}
            )
        return done

    def _replay(
        self, tx: Transaction, is_chosen: bool, given: Sequence[tuple[Delivery, list[Delivery]]]
    ) -> dict[int, _Fate]:
        """Replay one event's letters on one channel, each given with its parts."""
        letters = [(letter.copy(), [part.copy() for part in own]) for letter, own in given]
        setup, now, first = self._current.setup, self._clock.now(), letters[0][0]
        if first.channel == INBOX:
            return _replay_to_inbox(tx, [letter for letter, _ in letters], now)
        instance = setup.enabled(first.channel)
        if instance is None:
            return {letter.id: _Fate(None, Reason.CHANNEL_REMOVED) for letter, _ in letters}
        parts = [part for _, own in letters for part in own]
        candidates = eligibility.load_candidates(tx, parts, lambda _: instance)
        decisions = iter(
            eligibility.check(
                tx, setup, candidates, now, is_operator=True, even_if_blocked=is_chosen
            )
        )
        fits = has_room(tx, instance, first.tenant, first.event_id)
        steady, bulk = self._clock.steady(), len(letters) > SMALL_AUDIENCE
        done: dict[int, _Fate] = {}
        changes: list[Change] = []
        for letter, own_parts in letters:
            own = [next(decisions) for _ in own_parts]
            changes += (refusals := _refusals(own))
            send = next((decision for decision in own if isinstance(decision, Send)), None)
            why = next((each.reason for each in own if not isinstance(each, Send)), None)
            if len(refusals) == len(own):
                done[letter.id] = _Fate(Cause.REFUSE_REPLAY, why)
            elif not (send and fits):
                done[letter.id] = _Fate(None, Reason.EVICTED if send else why)
            else:
                done[letter.id] = _Fate(Cause.REPLAY)
                whole = send._replace(candidate=send.candidate._replace(delivery=letter))
                changes.append(enqueue(whole, Cause.REPLAY, steady, bulk=bulk))
                if is_chosen and instance.sends_mail:
                    unblock(tx, setup, letter.tenant, send.address)
        lifecycle.apply(tx, changes, now)
        return done

    def _end_waits(self, tx: Transaction, channel: str, addresses: set[str]) -> None:
        """Let replayed letters go now, whatever the provider said of them or of waiting."""
        tx.addresses.switch_on((channel, address) for address in addresses)
        tx.channels.clear_waits(channel, addresses)
        left = tx.queue.end_waits_for(channel, [WaitCause.PUT_OFF])
        tx.after_commit(lambda: self._dispatchers.end_waits(channel, left))
        tx.after_commit(lambda: self._dispatchers.by_channel[channel].sender.probe_now())


def _replay_to_inbox(tx: Transaction, letters: list[Delivery], now: float) -> dict[int, _Fate]:
    """Hold them for no time at all. One without a person stands for an audience, and stays."""
    changes = [
        Change(letter, Cause.REPLAY_TO_INBOX, Reason.SCHEDULE, "", params=Hold(now, now))
        for letter in letters
        if letter.recipient
    ]
    return {each.delivery.id: _Fate(Cause.REPLAY) for each in lifecycle.apply(tx, changes, now)}


def _refusals(decisions: list[Decision]) -> list[Change]:
    """Return the changes that end those parts of a letter which may no longer go."""
    changes = []
    for decision in decisions:
        if isinstance(decision, Refuse) and decision.reason not in _FIXABLE:
            part = decision.candidate.delivery
            cause = Cause.REFUSE if part.status is Status.MERGED else Cause.REFUSE_REPLAY
            changes.append(Change(part, cause, decision.reason, decision.detail, decision.address))
    return changes
