"""Lets held deliveries go when their time has come, alone or as digests."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from daemon.loading import CurrentSetup
from daemon.model.bus import HOLDS
from daemon.model.clock import Clock
from daemon.model.delivery import Hold, Reason
from daemon.model.slices import slices
from daemon.queue import eligibility, lifecycle
from daemon.queue.admission import Admission
from daemon.queue.decisions import Decision, Send, Wait
from daemon.queue.worker import Worker
from daemon.routing import digests
from daemon.store import Store, Transaction
from daemon.store.holds import Held

_STEP = 200
# A step starts no further digest after this long. What is left stays held, and due.
_STEP_SECONDS = 0.05
# So that the events of a long group are not all in memory at once.
_READ_AT_ONCE = 100
_TENANTS_A_STEP = 100


class _Member(NamedTuple):
    group: int
    """Those with the same number leave together."""
    held: Held


class Releaser(Worker):
    """Checks the holds that are due again, and admits what may go."""

    def __init__(
        self, store: Store, current: CurrentSetup, admission: Admission, clock: Clock
    ) -> None:
        super().__init__("held deliveries", clock, store, HOLDS)
        self._current = current
        self._admission = admission
        self._is_behind = False
        self._last_tenant = ""

    async def step(self) -> float:
        next_due, self._last_tenant = await self._write(self._work)
        rest = math.inf if next_due is None else next_due - self._clock.now()
        self._is_behind = rest <= 0
        return rest

    def _work(self, tx: Transaction) -> tuple[float | None, str]:
        """Release a step's worth. Returns when more is due, and whose turn it has been."""
        now, last_tenant = self._clock.now(), ""
        due = tx.holds.due(now, _STEP)
        if due and self._is_behind:
            # The others need not wait until the tenant with the oldest holds is through.
            each, last_tenant = tx.holds.due_by_tenant(now, self._last_tenant, _TENANTS_A_STEP, 2)
            others = [held for held in each if held[0].tenant != due[0][0].tenant]
            due = list({held[0].id: held for held in (*others, *due)}.values())
        members = [
            _Member(group, held)
            for group, together in enumerate(_leaving_together(tx, due, now))
            for held in together
        ]
        members = members[: tx.events.fitting([held[0].event_id for _, held in members])]
        tx.isolate(
            members,
            partial(self._release, tx),
            lambda member, error: lifecycle.end_broken(tx, member.held[0].id, error, now),
        )
        return tx.holds.next_due(), last_tenant

    def _release(self, tx: Transaction, members: Sequence[_Member]) -> None:
        deadline = time.monotonic() + _STEP_SECONDS
        alone: list[Held] = []
        # Each decision comes after its place among the messages of its person, and with `bulk`.
        leaving: list[tuple[int, bool, Decision]] = []
        for _, together in groupby(members, lambda member: member.group):
            group = [(delivery.copy(), hold) for _, (delivery, hold) in together]
            if len(group) == 1:
                alone += group
            else:
                bulk = any(hold.bulk for _, hold in group)
                in_order = enumerate(self._as_digests(tx, group, deadline))
                leaving += [(place, bulk, decision) for place, decision in in_order]
            if time.monotonic() > deadline:
                break
        for (_, hold), decision in zip(alone, self._decide(tx, alone), strict=True):
            leaving.append((0, hold.bulk, decision))
        # One admission for each event, however many people it was held for.
        by_event: defaultdict[tuple[int, int, bool], list[Decision]] = defaultdict(list)
        for place, bulk, decision in leaving:
            by_event[place, decision.candidate.event.id, bulk].append(decision)
        for (_, _, bulk), decisions in sorted(by_event.items()):
            self._admission.admit(tx, decisions[0].candidate.event, decisions, bulk=bulk)

    def _as_digests(self, tx: Transaction, group: list[Held], deadline: float) -> list[Decision]:
        """Return the decisions on a group, with digests in place of their members."""
        messages: list[Decision] = []
        others: list[Decision] = []

        def sends() -> Iterator[Send]:
            for some in slices(group, _READ_AT_ONCE):
                for decision in self._decide(tx, some):
                    if isinstance(decision, Send):
                        yield decision
                    else:
                        others.append(decision)

        for run in digests.pack(tx, self._current.renderer, sends()):
            messages.append(digests.merge(tx, run, self._clock.now()) if run[1:] else run[0])
            if time.monotonic() > deadline:
                break
        return messages + others

    def _decide(self, tx: Transaction, held: Sequence[Held]) -> list[Decision]:
        setup = self._current.setup
        candidates = eligibility.load_candidates(
            tx, [delivery for delivery, _ in held], lambda d: setup.channels.get(d.channel)
        )
        decisions = eligibility.check(tx, setup, candidates, self._clock.now())
        return [_with_digest_key(d, hold) for d, (_, hold) in zip(decisions, held, strict=True)]


def _with_digest_key(decision: Decision, earlier: Hold) -> Decision:
    """Give a wait for a removed channel a digest key if the earlier hold had one."""
    if isinstance(decision, Wait) and decision.reason is Reason.CHANNEL_REMOVED:
        key = earlier.digest_key and decision.reason.value
        return decision._replace(hold=decision.hold._replace(digest_key=key))
    return decision


def _deadline(hold: Hold) -> float:
    return min(hold.release_at + hold.grace, hold.latest)


def _leaving_together(tx: Transaction, due: list[Held], now: float) -> Iterator[list[Held]]:
    """Yield each group that leaves now, the most urgent first within it, and put off the others."""
    seen: set[int] = set()
    for delivery, hold in due:
        if delivery.id in seen:
            continue
        if hold.digest_key is None:
            yield [(delivery, hold)]
            continue
        group = tx.holds.of_digest(delivery, hold.digest_key, now, digests.MOST_EVENTS)
        seen.update(member.id for member, _ in group)
        settled = [(member, its) for member, its in group if its.release_at <= now]
        deadline = min((_deadline(its) for _, its in settled), default=now)
        if soon := [its.release_at for _, its in group if now < its.release_at <= deadline]:
            # Those yet to settle are put off too, or each would have the whole group read again.
            until = max(soon)
            tx.holds.look_again_at(
                {d.id: min(until, _deadline(its)) for d, its in group if its.release_at <= until}
            )
        elif settled:
            yield settled
        else:  # The clock was set back.
            tx.holds.look_again_at({delivery.id: hold.release_at})
        # A group that was cut off at the limit has more, which this step must not read again.
        if len(seen) >= digests.MOST_EVENTS:
            return
