"""Runs one soak test: a phase with crashes, a steady phase without, and the final checks."""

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
from benchmarks.soak.load import Load
from benchmarks.soak.nodes import Cluster, Node
from benchmarks.soak.providers import Providers
from benchmarks.soak.tracker import LATE_REPEATS, Tracker

_KILLS_FOR_A_SIGTERM = 10
_STUCK_SECONDS = 45
# With fewer, a node is still importing its channels' libraries when it is first measured.
_FEWEST_EVENTS_FOR_GROWTH = 1000


@dataclass(frozen=True)
class Plan:
    events: int = 100_000
    """The least number of events in the crash phase."""
    kills: int = 200
    steady_events: int = 20_000
    nodes: int = 1
    rate: float = 500
    seed: int = 1
    minutes: float = 40
    """The time limit, after which the run fails."""


@dataclass
class Result:
    tracker: Tracker = field(default_factory=Tracker)
    faults: Counter[str] = field(default_factory=Counter)
    allowed: Counter[str] = field(default_factory=Counter)
    """By channel, how many duplicates its disconnects and the crashes can explain."""
    growth: list[audit.Growth] = field(default_factory=list)
    lost: int = 0


async def soak(plan: Plan, folder: Path, log: Callable[[str], None] = print) -> Result:
    """Run the test, which passes if `tracker.problems` is empty. Logs are left in `folder`."""
    result, token = Result(), secrets.token_urlsafe()
    providers = Providers(result.tracker)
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
        await _Run(plan, cluster, providers, database, result, log).run()
        for node in nodes:
            await node.stop()
            result.tracker.problems += audit.tracebacks(node)
        result.tracker.problems += database.problems()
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
        log: Callable[[str], None],
    ) -> None:
        self._plan = plan
        self._cluster = cluster
        self._providers = providers
        self._database = database
        self._result = result
        self._log = log
        self._tracker = result.tracker
        self._load = Load(cluster, result.tracker, plan.seed, plan.rate)
        self._injector = FaultInjector(cluster, providers, database, result.tracker, plan.seed)
        result.faults = self._injector.done

    async def run(self) -> None:
        for person in scenario.PEOPLE:
            path = f"/v1/recipients/p{person}/push-subscriptions"
            await self._cluster.call("POST", path, self._providers.subscribe(person))
        await self._crash_phase()
        await self._steady_phase()
        await audit.read_inboxes(self._cluster, self._tracker)
        self._check_totals()

    async def _crash_phase(self) -> None:
        plan, rng = self._plan, random.Random(f"{self._plan.seed} kills")
        signals = [signal.SIGKILL] * plan.kills
        signals += [signal.SIGTERM] * (1 + plan.kills // _KILLS_FOR_A_SIGTERM)
        rng.shuffle(signals)
        async with self._load.running(), self._injector.running(steady=False):
            for index, number in enumerate(signals):
                await self._load.reached(plan.events * (index + rng.random()) / len(signals))
                await self._injector.restart(number)
                if index % 10 == 9:
                    self._log(f"{len(self._tracker.accepted):,} accepted, {index + 1} restarts")
            await self._load.reached(plan.events)
        self._injector.skip_quiet_hours()
        # An idle worker would take half a minute to notice the new time.
        async with asyncio.TaskGroup() as tasks:
            for node in self._cluster.nodes:
                tasks.create_task(self._injector.restart(signal.SIGTERM, node))
        await self._drain()

    async def _steady_phase(self) -> None:
        """Run without crashes, to measure growth and to allow duplicates only on disconnects."""
        tracker = self._tracker
        self._log(f"{len(tracker.accepted):,} accepted and sent; no more crashes")
        duplicates, disconnects = tracker.duplicates.copy(), tracker.disconnects.copy()
        monitors = [audit.UsageMonitor(node) for node in self._cluster.nodes]
        async with asyncio.TaskGroup() as tasks:
            monitoring = [tasks.create_task(monitor.run()) for monitor in monitors]
            async with self._load.running(), self._injector.running(steady=True):
                await self._load.reached(len(tracker.accepted) + self._plan.steady_events)
            for task in monitoring:
                task.cancel()
        await self._drain()
        if self._plan.steady_events >= _FEWEST_EVENTS_FOR_GROWTH:
            self._result.growth = [monitor.growth() for monitor in monitors]
        if unexplained := (tracker.duplicates - duplicates) - (tracker.disconnects - disconnects):
            tracker.problems.append(
                f"duplicates without a crash or a disconnect: {dict(unexplained)}"
            )

    async def _drain(self) -> None:
        """Wait until no work is left, or report that it has stopped shrinking."""
        least, deadline = None, 0.0
        while left := await asyncio.to_thread(self._database.work_left):
            if least is None or left < least:
                least, deadline = left, time.monotonic() + _STUCK_SECONDS
            if time.monotonic() > deadline:
                self._tracker.problems.append(f"stuck with {left} pieces of work left")
                break
            await asyncio.sleep(0.2)
        self._providers.collect()

    def _check_totals(self) -> None:
        result, tracker = self._result, self._tracker
        if lost := tracker.lost():
            result.lost = len(lost)
            examples = [(expected, tracker.accepted[expected.number]) for expected in lost[:5]]
            tracker.problems.append(f"{len(lost)} deliveries were lost, such as {examples}")
        crashes = result.faults[KILLS] + result.faults[FREEZES]
        for channel in self._providers.by_channel:
            result.allowed[channel] = (
                tracker.disconnects[channel] + crashes * 2 * scenario.CONCURRENCY
            )
        if excess := tracker.duplicates - result.allowed:
            tracker.problems.append(f"more duplicates than allowed: {dict(excess)}")
        # Only a node that wakes up with a send in hand can be that late.
        if tracker.coverage[LATE_REPEATS] > result.faults[FREEZES] * scenario.CONCURRENCY:
            tracker.problems.append(f"{tracker.coverage[LATE_REPEATS]} {LATE_REPEATS}")
        for growth in result.growth:
            if growth.is_too_much:
                tracker.problems.append(f"a node grew from {growth.before} to {growth.after}")
