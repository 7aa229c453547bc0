"""The faults. Each sort runs on its own seeded schedule, so they overlap in every way."""

import asyncio
import random
import resource
import signal
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from benchmarks.soak.database import LEASE_SECONDS, Database, SharedDatabase
from benchmarks.soak.ledger import Ledger
from benchmarks.soak.nodes import Cluster, Node
from benchmarks.soak.providers import Providers
from benchmarks.soak.scenario import LAST_QUIET_SECOND
from daemon.testing.faults import Fault
from daemon.testing.process import write_config

KILLS, FREEZES = "SIGKILL", "frozen nodes"
Act = Callable[[random.Random], Awaitable[None]]


class FaultInjector:
    def __init__(
        self, cluster: Cluster, providers: Providers, database: Database, ledger: Ledger, seed: int
    ) -> None:
        self.done: Counter[str] = Counter()
        self._cluster = cluster
        self._providers = providers
        self._database = database
        self._ledger = ledger
        self._chance = random.Random(f"{seed} mischief")
        self._clock_offset = 0.0

    @asynccontextmanager
    async def running(self, *, gently: bool) -> AsyncIterator[None]:
        """`gently` leaves out what may excuse a duplicate or hold a message back for hours."""
        acts: list[tuple[Act, float]] = [
            (partial(self._upset_provider, channel), 2 if channel == "pager" else 8)
            for channel in self._providers.by_channel
        ]
        acts += [(self._reload, 3), (self._reload_badly, 6)]
        acts += [] if gently else [(self._jump_clock, 6)]
        if isinstance(self._database, SharedDatabase):
            acts += [(partial(self._restart_database, self._database), 20)]
            acts += [] if gently else [(self._freeze, 12)]
        else:
            acts += [(self._fill_disk, 8)]
        over = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            for act, pause in acts:
                chance = random.Random(self._chance.random())
                tasks.create_task(_repeat(act, pause, chance, over))
            yield
            over.set()

    async def restart(self, number: signal.Signals, node: Node | None = None) -> None:
        node = node or self._chance.choice(self._cluster.nodes)
        async with node.turn:
            status = await node.stop(number)
            if status != (0 if number is signal.SIGTERM else -number):
                self._ledger.problems.append(f"exit status {status} at {number.name}")
            self.done[number.name] += 1
            async with self._database.staying_up:
                await node.start()

    def skip_to_morning(self) -> None:
        """Past every quiet hour, and every time that the clock has shown."""
        for node in self._cluster.nodes:
            node.clock_offset[0] = LAST_QUIET_SECOND + 3600

    async def _upset_provider(self, channel: str, chance: random.Random) -> None:
        fault = chance.choice(list(Fault))
        self._providers.set_fault(channel, fault)
        self.done[f"providers that {fault}"] += 1
        await asyncio.sleep(chance.uniform(0.2, 2))
        self._providers.set_fault(channel, None)

    async def _reload(self, chance: random.Random) -> None:
        """A changed setting makes a new instance of a channel, while the old one has work."""
        node = chance.choice(self._cluster.nodes)
        async with node.turn:
            channel = chance.choice(list(self._providers.by_channel))
            node.config["channels"][channel]["timeout"] = f"{chance.randrange(3000, 3500)}ms"
            write_config(node.config_path, node.config)
            node.send_signal(signal.SIGHUP)
            self.done["good reloads"] += 1

    async def _reload_badly(self, chance: random.Random) -> None:
        node = chance.choice(self._cluster.nodes)
        async with node.turn:
            good = node.config_path.read_text()
            spoilt = [good + "[unclosed", good.replace("concurrency", "concurency"), ""]
            node.config_path.write_text(chance.choice(spoilt))
            status, _ = await self._cluster.ask(node, "POST", "/v1/reload")
            write_config(node.config_path, node.config)
        if status == 200:
            self._ledger.problems.append("a bad config was taken")
        self.done["bad reloads"] += status == 422

    async def _fill_disk(self, chance: random.Random) -> None:
        [node] = self._cluster.nodes
        async with node.turn:
            # With some room left, a commit may be cut off half-way.
            node.limit_files(chance.choice([0, chance.randrange(2**21)]))
        self.done["full disks"] += 1
        await asyncio.sleep(chance.uniform(0.1, 0.8))
        node.limit_files(resource.RLIM_INFINITY)

    async def _jump_clock(self, chance: random.Random) -> None:
        jumped = self._clock_offset + chance.uniform(-1200, 1800)
        self._clock_offset = min(jumped, LAST_QUIET_SECOND)
        for node in self._cluster.nodes:  # No two machines agree.
            node.clock_offset[0] = self._clock_offset + chance.uniform(-20, 20)
        self.done["clock jumps"] += 1

    async def _freeze(self, chance: random.Random) -> None:
        node = chance.choice(self._cluster.nodes)
        async with node.turn:
            node.send_signal(signal.SIGSTOP)
            self.done[FREEZES] += 1
            await asyncio.sleep(LEASE_SECONDS * chance.uniform(0.5, 2.5))
            node.send_signal(signal.SIGCONT)

    async def _restart_database(self, database: SharedDatabase, chance: random.Random) -> None:
        await database.restart()
        self.done["PostgreSQL restarts"] += 1


async def _repeat(act: Act, mean_pause: float, chance: random.Random, over: asyncio.Event) -> None:
    """The first comes soon, so that a short run has some of each. None is broken off."""
    pause = chance.uniform(0, 3)
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(over.wait(), pause)
            return
        await act(chance)
        pause = chance.uniform(0, 2 * mean_pause)
