"""Injects faults. Each kind runs on its own seeded schedule, so they overlap."""

import asyncio
import random
import resource
import signal
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from benchmarks.soak.cluster import Cluster
from benchmarks.soak.database import LEASE_SECONDS, Database, SharedDatabase
from benchmarks.soak.nodes import Node
from benchmarks.soak.providers import Providers
from benchmarks.soak.scenario import END_OF_PART, LAST_QUIET_SECOND
from benchmarks.soak.tracker import Tracker
from daemon.testing.faults import Fault
from daemon.testing.process import write_config

KILLS, FREEZES = "SIGKILL", "frozen nodes"
_FURTHEST_BACK = -3600
_DISAGREEMENT = 20
Injection = Callable[[random.Random], Awaitable[None]]


class FaultInjector:
    def __init__(
        self,
        cluster: Cluster,
        providers: Providers,
        database: Database,
        tracker: Tracker,
        seed: str,
    ) -> None:
        self.done: Counter[str] = Counter()
        self._cluster = cluster
        self._providers = providers
        self._database = database
        self._tracker = tracker
        self._rng = random.Random(f"{seed} faults")
        self._start_offset = providers.clock_offset
        self._jumped = 0.0

    @asynccontextmanager
    async def running(self, *, steady: bool) -> AsyncIterator[None]:
        """Inject faults during the block. `steady` leaves out freezes and clock jumps."""
        injections: list[tuple[Injection, float]] = [
            (partial(self._inject_provider_fault, channel), 2 if channel == "pager" else 8)
            for channel in self._providers.by_channel
        ]
        injections += [(self._reload, 3), (self._reload_invalid, 6)]
        injections += [] if steady else [(self._jump_clock, 6)]
        if isinstance(self._database, SharedDatabase):
            injections += [(partial(self._restart_database, self._database), 20)]
            injections += [] if steady else [(self._freeze, 12)]
        else:
            injections += [(self._fill_disk, 8)]
        stop = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            for inject, pause in injections:
                rng = random.Random(self._rng.random())
                tasks.create_task(_repeat(inject, pause, rng, stop))
            yield
            stop.set()

    async def restart(self, number: signal.Signals) -> None:
        node = self._rng.choice(self._cluster.nodes)
        async with node.lock:
            if number is signal.SIGKILL:
                await self._cluster.request_in_flight(node)
            await self._stop(number, node)
            async with self._database.restart_lock:
                await node.start()

    async def skip_to_end(self) -> None:
        """Restart the nodes past all quiet hours and digests, and every time they have shown."""
        self._tracker.furthest_jump = END_OF_PART
        # An idle worker would take half a minute to notice the new time.
        await asyncio.gather(*(self._stop(signal.SIGTERM, node) for node in self._cluster.nodes))
        self._providers.clock_offset = self._start_offset + END_OF_PART
        for node in self._cluster.nodes:
            node.clock_offset[0] = self._providers.clock_offset
        await asyncio.gather(*(node.start() for node in self._cluster.nodes))

    async def _stop(self, number: signal.Signals, node: Node) -> None:
        status = await node.stop(number)
        if status != (0 if number is signal.SIGTERM else -number):
            self._tracker.problems.append(f"exit status {status} at {number.name}")
        self.done[number.name] += 1

    async def _inject_provider_fault(self, channel: str, rng: random.Random) -> None:
        fault = rng.choice(list(Fault))
        self._providers.set_fault(channel, fault)
        self.done[f"providers that {fault}"] += 1
        await asyncio.sleep(rng.uniform(0.2, 2))
        self._providers.set_fault(channel, None)

    async def _reload(self, rng: random.Random) -> None:
        """Change a setting and reload, which replaces a channel instance that has work."""
        node = rng.choice(self._cluster.nodes)
        async with node.lock:
            channel = rng.choice(list(self._providers.by_channel))
            node.config["channels"][channel]["timeout"] = f"{rng.randrange(3000, 3500)}ms"
            write_config(node.config_path, node.config)
            node.send_signal(signal.SIGHUP)
            self.done["good reloads"] += 1

    async def _reload_invalid(self, rng: random.Random) -> None:
        node = rng.choice(self._cluster.nodes)
        async with node.lock:
            good = node.config_path.read_text()
            broken = [good + "[unclosed", good.replace("concurrency", "concurency"), ""]
            node.config_path.write_text(rng.choice(broken))
            status, _ = await self._cluster.request(node, "POST", "/v1/reload")
            write_config(node.config_path, node.config)
        if status == 200:
            self._tracker.problems.append("a bad config was taken")
        self.done["bad reloads"] += status == 422

    async def _fill_disk(self, rng: random.Random) -> None:
        [node] = self._cluster.nodes
        async with node.lock:
            # With some room left, a commit may be cut off half-way.
            node.limit_files(rng.choice([0, rng.randrange(2**21)]))
        self.done["full disks"] += 1
        await asyncio.sleep(rng.uniform(0.1, 0.8))
        node.limit_files(resource.RLIM_INFINITY)

    async def _jump_clock(self, rng: random.Random) -> None:
        jumped = self._jumped + rng.uniform(-1200, 1800)
        self._jumped = min(max(jumped, _FURTHEST_BACK), LAST_QUIET_SECOND)
        self._tracker.furthest_jump = max(self._tracker.furthest_jump, self._jumped + _DISAGREEMENT)
        for node in self._cluster.nodes:  # No two machines agree.
            error = rng.uniform(-_DISAGREEMENT, _DISAGREEMENT)
            node.clock_offset[0] = self._start_offset + self._jumped + error
        self.done["clock jumps"] += 1

    async def _freeze(self, rng: random.Random) -> None:
        node = rng.choice(self._cluster.nodes)
        async with node.lock:
            node.send_signal(signal.SIGSTOP)
            self.done[FREEZES] += 1
            await asyncio.sleep(LEASE_SECONDS * rng.uniform(0.5, 2.5))
            node.send_signal(signal.SIGCONT)

    async def _restart_database(self, database: SharedDatabase, rng: random.Random) -> None:
        await database.restart()
        self.done["PostgreSQL restarts"] += 1


async def _repeat(
    inject: Injection, mean_pause: float, rng: random.Random, stop: asyncio.Event
) -> None:
    """Call `inject` at random intervals until `stop`, and let the last call finish.

    The first call comes soon, so that a short run has every kind of fault.
    """
    pause = rng.uniform(0, 3)
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), pause)
            return
        await inject(rng)
        pause = rng.uniform(0, 2 * mean_pause)
