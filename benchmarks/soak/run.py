"""One soak, top to bottom: a rough stretch, a gentle one, and the count."""

import asyncio
import copy
import random
import secrets
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

from benchmarks.soak import audit, scenario
from benchmarks.soak.database import Database, database_for
from benchmarks.soak.faults import FREEZES, KILLS, FaultInjector
from benchmarks.soak.ledger import LATE_REPEATS, Ledger
from benchmarks.soak.load import Load
from benchmarks.soak.nodes import Cluster, Node
from benchmarks.soak.providers import Providers

_KILLS_FOR_A_SIGTERM = 10
_STUCK_SECONDS = 45
# With fewer, a node is still importing its channels' libraries when it is first measured.
_FEWEST_EVENTS_FOR_GROWTH = 1000


@dataclass(frozen=True)
class Plan:
    events: int = 100_000
    """At least so many in the rough stretch."""
    kills: int = 200
    gentle_events: int = 20_000
    nodes: int = 1
    rate: float = 500
    seed: int = 1
    minutes: float = 40
    """Then the run is broken off, and has failed."""


@dataclass
class Result:
    ledger: Ledger = field(default_factory=Ledger)
    faults: Counter[str] = field(default_factory=Counter)
    allowed: Counter[str] = field(default_factory=Counter)
    """By channel: how many duplicates its cut lines and the crashes excuse."""
    growth: list[audit.Growth] = field(default_factory=list)
    lost: int = 0


async def soak(plan: Plan, folder: Path, say: Callable[[str], None] = print) -> Result:
    """It has passed if `ledger.problems` is empty. Each node leaves its log in `folder`."""
    result, token = Result(), secrets.token_urlsafe()
    providers = Providers(result.ledger)
    async with asyncio.timeout(plan.minutes * 60), AsyncExitStack() as stack:
        database = stack.enter_context(database_for(plan.nodes, folder / "node0/state"))
        await stack.enter_async_context(providers.running())
        channels = {name: stand_in.settings for name, stand_in in providers.by_channel.items()}
        config = scenario.config(channels, token)
        nodes = [
            Node(folder / f"node{index}", copy.deepcopy(config), database.settings)
            for index in range(plan.nodes)
        ]
        for node in nodes:
            stack.callback(_save_log, node)
            await stack.enter_async_context(node)
        http = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {token}"}, timeout=aiohttp.ClientTimeout(3)
        )
        cluster = Cluster(nodes, await stack.enter_async_context(http))
        await _Run(plan, cluster, providers, database, result, say).perform()
        for node in nodes:
            await node.stop()
            result.ledger.problems += audit.tracebacks(node)
        result.ledger.problems += database.problems()
    return result


def _save_log(node: Node) -> None:
    (node.folder / "log").write_text("\n".join(node.log))


class _Run:
    def __init__(
        self,
        plan: Plan,
        cluster: Cluster,
        providers: Providers,
        database: Database,
        result: Result,
        say: Callable[[str], None],
    ) -> None:
        self._plan = plan
        self._cluster = cluster
        self._providers = providers
        self._database = database
        self._result = result
        self._say = say
        self._ledger = result.ledger
        self._load = Load(cluster, result.ledger, plan.seed, plan.rate)
        self._mischief = FaultInjector(cluster, providers, database, result.ledger, plan.seed)
        result.faults = self._mischief.done

    async def perform(self) -> None:
        for person in scenario.PEOPLE:
            path = f"/v1/recipients/p{person}/push-subscriptions"
            await self._cluster.call("POST", path, self._providers.subscribe(person))
        await self._rough_stretch()
        await self._gentle_stretch()
        await audit.read_inboxes(self._cluster, self._ledger)
        self._count()

    async def _rough_stretch(self) -> None:
        plan, chance = self._plan, random.Random(f"{self._plan.seed} kills")
        signals = [signal.SIGKILL] * plan.kills
        signals += [signal.SIGTERM] * (1 + plan.kills // _KILLS_FOR_A_SIGTERM)
        chance.shuffle(signals)
        async with self._load.running(), self._mischief.running(gently=False):
            for index, number in enumerate(signals):
                await self._load.reached(plan.events * (index + chance.random()) / len(signals))
                await self._mischief.restart(number)
                if index % 10 == 9:
                    self._say(f"{len(self._ledger.accepted):,} accepted, {index + 1} restarts")
            await self._load.reached(plan.events)
        self._mischief.skip_to_morning()
        # A resting worker would take half a minute to notice the morning.
        async with asyncio.TaskGroup() as tasks:
            for node in self._cluster.nodes:
                tasks.create_task(self._mischief.restart(signal.SIGTERM, node))
        await self._drain()

    async def _gentle_stretch(self) -> None:
        """Nothing crashes: memory can be watched, and only a cut line excuses a duplicate."""
        ledger = self._ledger
        self._say(f"{len(ledger.accepted):,} accepted and sent; no more crashes")
        duplicates, cut_lines = ledger.duplicates.copy(), ledger.cut_lines.copy()
        watches = [audit.UsageWatch(node) for node in self._cluster.nodes]
        async with asyncio.TaskGroup() as tasks:
            watching = [tasks.create_task(watch.run()) for watch in watches]
            async with self._load.running(), self._mischief.running(gently=True):
                await self._load.reached(len(ledger.accepted) + self._plan.gentle_events)
            for task in watching:
                task.cancel()
        await self._drain()
        if self._plan.gentle_events >= _FEWEST_EVENTS_FOR_GROWTH:
            self._result.growth = [watch.growth() for watch in watches]
        if unexcused := (ledger.duplicates - duplicates) - (ledger.cut_lines - cut_lines):
            ledger.problems.append(f"duplicates without a crash or a cut line: {dict(unexcused)}")

    async def _drain(self) -> None:
        """Until no work is left, or the amount has stood still for too long."""
        least, deadline = None, 0.0
        while left := await asyncio.to_thread(self._database.work_left):
            if least is None or left < least:
                least, deadline = left, time.monotonic() + _STUCK_SECONDS
            if time.monotonic() > deadline:
                self._ledger.problems.append(f"stuck with {left} pieces of work left")
                break
            await asyncio.sleep(0.2)
        self._providers.collect()

    def _count(self) -> None:
        result, ledger = self._result, self._ledger
        if lost := ledger.lost():
            result.lost = len(lost)
            examples = [(debt, ledger.accepted[debt.number]) for debt in lost[:5]]
            ledger.problems.append(f"{len(lost)} deliveries were lost, such as {examples}")
        crashes = result.faults[KILLS] + result.faults[FREEZES]
        for channel in self._providers.by_channel:
            result.allowed[channel] = ledger.cut_lines[channel] + crashes * 2 * scenario.CONCURRENCY
        if excess := ledger.duplicates - result.allowed:
            ledger.problems.append(f"more duplicates than allowed: {dict(excess)}")
        # Only a node that wakes up with a send in hand can be that late.
        if ledger.seen[LATE_REPEATS] > result.faults[FREEZES] * scenario.CONCURRENCY:
            ledger.problems.append(f"{ledger.seen[LATE_REPEATS]} {LATE_REPEATS}")
        for growth in result.growth:
            if growth.is_too_much:
                ledger.problems.append(f"a node grew from {growth.before} to {growth.after}")
