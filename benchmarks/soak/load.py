"""Publishers that keep a steady pace, and never give an event up."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.soak.ledger import Ledger
from benchmarks.soak.nodes import Cluster
from benchmarks.soak.scenario import RECIPES, Event, Kind

_PUBLISHERS = 16
_KINDS, _SHARES = list(RECIPES), [recipe.share for recipe in RECIPES.values()]


class Load:
    def __init__(self, cluster: Cluster, ledger: Ledger, seed: int, rate: float) -> None:
        self._cluster = cluster
        self._ledger = ledger
        self._interval = _PUBLISHERS / rate
        self._chances = [random.Random(f"{seed} publisher {n}") for n in range(_PUBLISHERS)]
        self._is_on = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, every event that was begun has been accepted."""
        self._is_on = True
        async with asyncio.TaskGroup() as publishers:
            for index in range(_PUBLISHERS):
                publishers.create_task(self._keep_publishing(index))
            yield
            self._is_on = False

    async def reached(self, accepted: float) -> None:
        while len(self._ledger.accepted) < accepted:  # noqa: ASYNC110 (any moment near will do)
            await asyncio.sleep(0.01)

    async def _keep_publishing(self, index: int) -> None:
        while self._is_on:
            next_at = time.monotonic() + self._interval
            event = self._invent(index)
            self._ledger.events[event.number] = event
            key = f"soak-{event.number}"
            reply = await self._cluster.call("POST", "/v1/events", event.submission(), key)
            self._ledger.accepted[event.number] = reply["id"]
            if event.kind is Kind.ACKNOWLEDGED:
                await self._cluster.call("POST", f"/v1/events/{reply['id']}/ack")
            await asyncio.sleep(max(0, next_at - time.monotonic()))

    def _invent(self, index: int) -> Event:
        """Each person has one publisher, so their events are accepted in the order of number."""
        chance, number = self._chances[index], len(self._ledger.events)
        [kind] = chance.choices(_KINDS, _SHARES)
        people = RECIPES[kind].people
        person = chance.choice(people[index::_PUBLISHERS] or people)
        subject = f"{person}.{number // 500}.{chance.randrange(3)}"
        return Event(number, kind, person, subject if kind is Kind.DEBOUNCED else "")
