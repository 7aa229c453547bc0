"""Runs one part: starts the nodes, loads them under faults, drains, audits and stops them."""

import asyncio
import copy
import random
import signal
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager

from benchmarks.soak import audit, scenario
from benchmarks.soak.cluster import Cluster
from benchmarks.soak.database import Database, SharedDatabase
from benchmarks.soak.faults import FREEZES, KILLS, FaultInjector
from benchmarks.soak.feedback import FeedbackReader
from benchmarks.soak.folder import RunFolder
from benchmarks.soak.load import Load
from benchmarks.soak.nodes import ForkedNode, Node
from benchmarks.soak.plan import PartPlan, Plan
from benchmarks.soak.providers import Providers
from benchmarks.soak.tally import Tally
from benchmarks.soak.tracker import LATE_REPEATS, Tracker
from daemon.testing.process import write_config

_KILLS_FOR_A_SIGTERM = 10
_STUCK_SECONDS = 45
# With fewer, a node is still importing its channels' libraries when it is first measured.
_FEWEST_EVENTS_FOR_GROWTH = 1000
_NUMBERS_A_PART = 10**9
_MOST_PROBLEMS = 200


async def run_part(
    plan: Plan,
    part: PartPlan,
    folder: RunFolder,
    database: Database,
    providers: Providers,
    token: str,
) -> Tally:
    tracker = providers.tracker = Tracker()
    # The daemon then prunes the part before, under this one's load and faults.
    providers.clock_offset = (part.number - 1) * scenario.BETWEEN_PARTS
    async with AsyncExitStack() as stack:
        channels = {name: stand_in.settings for name, stand_in in providers.by_channel.items()}
        config = scenario.config(channels, token, tracker.began)
        # Memory is measured on a process that was started the ordinary way.
        node_class = Node if part.is_steady else ForkedNode
        nodes = [
            node_class(folder.node(index), copy.deepcopy(config), database.settings)
            for index in range(plan.nodes)
        ]
        for node in nodes:
            stack.callback(_save_log, node)
            stack.push_async_callback(node.close)
            node.clock_offset[0] = providers.clock_offset
        async with asyncio.TaskGroup() as starts:
            for node in nodes:
                starts.create_task(node.start())
        cluster = Cluster(nodes, token)
        stack.callback(cluster.close)
        return await _Part(plan, part, cluster, providers, database, tracker).run()


def _save_log(node: Node) -> None:
    (node.folder / "log").write_text("\n".join(node.log))


@asynccontextmanager
async def _meanwhile(*jobs: Coroutine[None, None, None]) -> AsyncIterator[None]:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(job) for job in jobs]
        yield
        for task in tasks:
            task.cancel()


class _Part:
    def __init__(
        self,
        plan: Plan,
        part: PartPlan,
        cluster: Cluster,
        providers: Providers,
        database: Database,
        tracker: Tracker,
    ) -> None:
        self._part = part
        self._cluster = cluster
        self._providers = providers
        self._database = database
        self._tracker = tracker
        self._seed = f"{plan.seed} part {part.number}"
        self._load = Load(cluster, tracker, self._seed, plan, part.number * _NUMBERS_A_PART)
        self._injector = FaultInjector(cluster, providers, database, tracker, self._seed)
        self._tally = Tally(part.number, part.events, part.kills, part.is_steady, plan.nodes)
        self._before_the_part = tracker.began + providers.clock_offset - scenario.DAY

    async def run(self) -> Tally:
        database, tracker = self._database, self._tracker
        devices = await self._set_up_people()
        feedback = FeedbackReader(self._cluster, database.number("SELECT max(id) FROM feedback"))
        async with _meanwhile(
            self._providers.keep_collecting(),
            self._load.keep_following_up(),
            feedback.keep_polling(),
        ):
            await (self._run_steadily() if self._part.is_steady else self._run_with_crashes())
            await self._finish_alerts()
            await self._injector.skip_to_end()
            await self._wait_for_none(database.work_left, "pieces of work left")
            await self._wait_for_none(
                lambda: database.left_to_prune(self._before_the_part), "rows left to prune"
            )
        tracker.problems += await feedback.problems()
        tracker.coverage["feedback entries"] = len(feedback.entries)
        await self._audit()
        for path in devices:
            await self._cluster.call("DELETE", path, statuses=(200, 204, 404))
        if isinstance(database, SharedDatabase):
            await self._prune_feedback()
        await self._stop()
        return self._count()

    async def _set_up_people(self) -> list[str]:
        """Give people their push devices, sessions and digests. Returns each device's path."""
        call, devices = self._cluster.call, []
        for person in scenario.PEOPLE:
            path = f"/v1/recipients/p{person}/push-subscriptions"
            device = await call("POST", path, self._providers.subscribe(person))
            devices.append(f"{path}/{device['id']}")
        for person in (*scenario.ASKED_PEOPLE, *scenario.DAILY_DIGEST_PEOPLE):
            session = await call("POST", f"/v1/recipients/p{person}/sessions")
            self._load.sessions[person] = session["token"]
        for person in scenario.DAILY_DIGEST_PEOPLE:
            at = scenario.time_of_day(scenario.digest_moment(person, self._tracker.began))
            choices = {"daily_digest": [scenario.Kind.DAILY], "digest_time": at}
            await call("PUT", "/v1/me", choices, token=self._load.sessions[person])
        return devices

    async def _run_with_crashes(self) -> None:
        part, rng = self._part, random.Random(f"{self._seed} kills")
        signals = [signal.SIGKILL] * part.kills
        signals += [signal.SIGTERM] * (1 + part.kills // _KILLS_FOR_A_SIGTERM)
        rng.shuffle(signals)
        async with self._load.running(), self._injector.running(steady=False):
            for index, number in enumerate(signals):
                at = part.events * (index + rng.random()) / len(signals)
                # Not before the last restart has been followed by some work.
                await self._load.reached(max(at, len(self._tracker.accepted) + 20))
                await self._injector.restart(number)
            await self._load.reached(part.events)

    async def _run_steadily(self) -> None:
        """Run without crashes, to measure growth and to allow duplicates only on disconnects."""
        monitors = [audit.UsageMonitor(node) for node in self._cluster.nodes]
        async with (
            self._load.running(),
            self._injector.running(steady=True),
            _meanwhile(*(monitor.run() for monitor in monitors)),
        ):
            await self._load.reached(self._part.events)
        if self._part.events >= _FEWEST_EVENTS_FOR_GROWTH:
            self._tally.growth = [monitor.growth() for monitor in monitors]

    async def _finish_alerts(self) -> None:
        """Let the queues empty, until what arrives calls for no further report."""
        published = -1
        while published < len(self._tracker.events):
            published = len(self._tracker.events)
            await self._load.followed_up()
            await self._wait_for_none(self._database.queued, "deliveries queued")
            await self._load.followed_up()

    async def _wait_for_none(self, count: Callable[[], int], what: str) -> None:
        """Wait until the count is 0, or report that it has stopped shrinking."""
        least, deadline = None, 0.0
        while left := await asyncio.to_thread(count):
            if least is None or left < least:
                least, deadline = left, time.monotonic() + _STUCK_SECONDS
            if time.monotonic() > deadline:
                self._tracker.problems.append(f"stuck with {left} {what}")
                break
            await asyncio.sleep(0.2)
        self._providers.collect()

    async def _audit(self) -> None:
        database, tracker, tally = self._database, self._tracker, self._tally
        await audit.check_answers(self._cluster, tracker)
        await audit.read_inboxes(self._cluster, tracker)
        tally.usage = [audit.usage_of(node) for node in self._cluster.nodes]
        tally.sizes, tally.rows = database.sizes(), database.row_counts()

    async def _prune_feedback(self) -> None:
        """Shorten the retention. On PostgreSQL, feedback ages by the database's own clock."""
        for node in self._cluster.nodes:
            node.config["retention"]["feedback"] = "1s"
            write_config(node.config_path, node.config)
            node.send_signal(signal.SIGHUP)
        await self._wait_for_none(
            lambda: self._database.number("SELECT count(*) FROM feedback"), "feedback to prune"
        )

    async def _stop(self) -> None:
        """Stop the nodes, and check what they leave behind."""
        problems, nodes = self._tracker.problems, self._cluster.nodes
        self._cluster.close()
        if any(statuses := await asyncio.gather(*(node.stop() for node in nodes))):
            problems.append(f"exit statuses {statuses} at the last SIGTERM")
        self._providers.collect()
        for node in nodes:
            problems += audit.tracebacks(node) + audit.uploads_left(node)
        problems += audit.file_problems(self._database, self._tracker)
        problems += (in_the_database := self._database.problems())
        self._tally.is_intact = not in_the_database

    def _count(self) -> Tally:
        tally, tracker = self._tally, self._tracker
        tally.accepted, tally.out_of_order = len(tracker.accepted), tracker.out_of_order
        tally.faults, tally.coverage = self._injector.done, tracker.coverage
        tally.messages, tally.duplicates = tracker.messages, tracker.duplicates
        tally.disconnects = tracker.disconnects
        if lost := tracker.lost():
            tally.lost = len(lost)
            examples = [(expected, tracker.accepted[expected.number]) for expected in lost[:5]]
            tally.problems.append(f"{len(lost)} deliveries were lost, such as {examples}")
        channels = self._cluster.nodes[0].config["channels"]
        crashes = tally.faults[KILLS] + tally.faults[FREEZES]
        for name, settings in channels.items():
            tally.allowed[name] = tally.disconnects[name] + crashes * 2 * settings["concurrency"]
        if excess := tally.duplicates - tally.allowed:
            tally.problems.append(f"more duplicates than allowed: {dict(excess)}")
        # Only a node that wakes up with a send in hand can be that late.
        if tally.coverage[LATE_REPEATS] > tally.faults[FREEZES] * channels["tg"]["concurrency"]:
            tally.problems.append(f"{tally.coverage[LATE_REPEATS]} {LATE_REPEATS}")
        for growth in tally.growth:
            if growth.is_too_much:
                tally.problems.append(f"a node grew from {growth.before} to {growth.after}")
        if errors := self._cluster.server_errors:
            tally.problems.append(f"{errors.total()} server errors: {errors.most_common(5)}")
        tally.problems += tracker.problems[:_MOST_PROBLEMS]
        return tally
