"""Publishes at a constant rate, and retries each event until it is accepted."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.soak.nodes import Cluster
from benchmarks.soak.scenario import KIND_SPECS, Event, Kind
from benchmarks.soak.tracker import Tracker

_PUBLISHERS = 16
_KINDS, _SHARES = list(KIND_SPECS), [spec.share for spec in KIND_SPECS.values()]


class Load:
    def __init__(self, cluster: Cluster, tracker: Tracker, seed: int, rate: float) -> None:
        self._cluster = cluster
        self._tracker = tracker
        self._interval = _PUBLISHERS / rate
        self._rngs = [random.Random(f"{seed} publisher {n}") for n in range(_PUBLISHERS)]
        self._is_on = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Publish during the block. On exit, every event that was begun has been accepted."""
        self._is_on = True
        async with asyncio.TaskGroup() as publishers:
            for index in range(_PUBLISHERS):
                publishers.create_task(self._keep_publishing(index))
            yield
            self._is_on = False

    async def reached(self, accepted: float) -> None:
        while len(self._tracker.accepted) < accepted:  # noqa: ASYNC110 (any moment near will do)
            await asyncio.sleep(0.01)

    async def _keep_publishing(self, index: int) -> None:
        while self._is_on:
            next_at = time.monotonic() + self._interval
            event = self._next_event(index)
            self._tracker.events[event.number] = event
            key = f"soak-{event.number}"
            reply = await self._cluster.call("POST", "/v1/events", event.submission(), key)
            self._tracker.accepted[event.number] = reply["id"]
            if event.kind is Kind.ACKNOWLEDGED:
                await self._cluster.call("POST", f"/v1/events/{reply['id']}/ack")
            await asyncio.sleep(max(0, next_at - time.monotonic()))

    def _next_event(self, index: int) -> Event:
        """Return a random event. A person has one publisher, which keeps their events in order."""
        rng, number = self._rngs[index], len(self._tracker.events)
        [kind] = rng.choices(_KINDS, _SHARES)
        people = KIND_SPECS[kind].people
        person = rng.choice(people[index::_PUBLISHERS] or people)
        subject = f"{person}.{number // 500}.{rng.randrange(3)}"
        return Event(number, kind, person, subject if kind is Kind.DEBOUNCED else "")
