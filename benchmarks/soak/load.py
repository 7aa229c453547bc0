"""Publishes at a constant rate, answers questions and ends alerts. It retries until accepted."""

import asyncio
import itertools
import random
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from benchmarks.soak.cluster import Cluster
from benchmarks.soak.plan import Plan
from benchmarks.soak.scenario import ANSWERS, KIND_SPECS, Event, Kind
from benchmarks.soak.tracker import Tracker

_PUBLISHERS = 16
_FOLLOWERS = 8
_BATCH_SHARE, _BATCH_EVENTS = 0.25, 12
_MOST_WAITING = 2000
_KINDS = list(KIND_SPECS)


class Load:
    def __init__(
        self, cluster: Cluster, tracker: Tracker, seed: str, plan: Plan, first_number: int
    ) -> None:
        self.sessions: dict[int, str] = {}
        """The session token of each person who is asked questions."""
        self._cluster = cluster
        self._tracker = tracker
        self._interval = _PUBLISHERS / plan.rate
        shares = (KIND_SPECS[k].share + plan.more_inbox * (k is Kind.INBOX) for k in _KINDS)
        self._cumulative_shares = list(itertools.accumulate(shares))
        self._rngs = [random.Random(f"{seed} publisher {n}") for n in range(_PUBLISHERS)]
        self._numbers = itertools.count(first_number)
        self._to_follow_up: asyncio.Queue[Event] = asyncio.Queue()
        self._is_on = False
        self._waiting = 0
        """The plain mails and chats that have been accepted, and have not arrived."""
        tracker.on_arrival = self._note_arrival

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Publish during the block. On exit, every event that was begun has been accepted."""
        self._is_on = True
        async with asyncio.TaskGroup() as publishers:
            for index in range(_PUBLISHERS):
                publishers.create_task(self._keep_publishing(index))
            yield
            self._is_on = False

    async def keep_following_up(self) -> None:
        """Answer the questions, and take each alert through its life."""
        async with asyncio.TaskGroup() as followers:
            for _ in range(_FOLLOWERS):
                followers.create_task(self._follow_up())

    async def followed_up(self) -> None:
        await self._to_follow_up.join()

    async def reached(self, accepted: float) -> None:
        while len(self._tracker.accepted) < accepted:  # noqa: ASYNC110 (any moment near will do)
            await asyncio.sleep(0.01)

    async def _keep_publishing(self, index: int) -> None:
        rng = self._rngs[index]
        await asyncio.sleep(self._interval * index / _PUBLISHERS)
        while self._is_on:
            count = _BATCH_EVENTS if rng.random() < _BATCH_SHARE else 1
            next_at = time.monotonic() + count * self._interval
            await self._publish([self._next_event(index) for _ in range(count)])
            await asyncio.sleep(max(0, next_at - time.monotonic()))
            # Or much of the sending would come after the last kill. A loss must not stop the load.
            if self._waiting > _MOST_WAITING:
                await asyncio.sleep(rng.uniform(0, 0.4))

    async def _publish(self, events: Sequence[Event]) -> None:
        self._tracker.events.update((event.number, event) for event in events)
        bodies, key = [event.submission() for event in events], f"soak-{events[0].number}"
        if len(events) == 1:
            ids = [(await self._cluster.call("POST", "/v1/events", bodies[0], key))["id"]]
        else:
            ids = (await self._cluster.call("POST", "/v1/events/batch", bodies, key))["ids"]
        for event, event_id in zip(events, ids, strict=True):
            self._tracker.accepted[event.number] = event_id
            self._waiting += event.kind in (Kind.MAIL, Kind.CHAT)
            if event.kind in (Kind.ACKNOWLEDGED, Kind.QUESTION, Kind.BRIEF):
                self._to_follow_up.put_nowait(event)

    def _next_event(self, index: int) -> Event:
        """Return a random event. A person has one publisher, which keeps their events in order."""
        rng, number = self._rngs[index], next(self._numbers)
        [kind] = rng.choices(_KINDS, cum_weights=self._cumulative_shares)
        people = KIND_SPECS[kind].people
        person = rng.choice(people[index::_PUBLISHERS] or people)
        subject = f"{person}.{number // 500}.{rng.randrange(3)}" if kind is Kind.DEBOUNCED else ""
        return Event(number, kind, person, subject)

    def _note_arrival(self, event: Event) -> None:
        self._waiting -= event.kind in (Kind.MAIL, Kind.CHAT)
        if event.kind in (Kind.FIRING, Kind.RAISED):
            self._to_follow_up.put_nowait(event)

    async def _follow_up(self) -> None:
        while True:
            event = await self._to_follow_up.get()
            match event.kind:
                case Kind.ACKNOWLEDGED:
                    event_id = self._tracker.accepted[event.number]
                    await self._cluster.call("POST", f"/v1/events/{event_id}/ack")
                case Kind.QUESTION:
                    await self._answer(event)
                case Kind.FIRING:
                    await self._report(event, Kind.FIRING_AGAIN)
                    await self._report(event, Kind.RAISED)
                case _:
                    await self._report(event, Kind.RESOLVED)
            self._to_follow_up.task_done()

    async def _report(self, earlier: Event, kind: Kind) -> None:
        firing = earlier.number if earlier.firing is None else earlier.firing
        await self._publish([Event(next(self._numbers), kind, earlier.person, firing=firing)])

    async def _answer(self, question: Event) -> None:
        """Give an answer, and then the other one, which must be refused."""
        path = f"/v1/events/{self._tracker.accepted[question.number]}/answer"
        token = self.sessions[question.person]
        first, second = ANSWERS[:: 1 if question.number % 2 else -1]
        await self._cluster.call("POST", path, {"answer": first}, token=token)
        self._tracker.answers[question.number] = first
        # If it is taken, the audit finds the answer changed.
        await self._cluster.call("POST", path, {"answer": second}, token=token, statuses=(200, 409))
