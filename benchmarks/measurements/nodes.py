"""Compares two and three nodes on PostgreSQL with one, for a slow provider and for a fast one."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from statistics import fmean, median
from typing import Any, NamedTuple

import anyio
import psycopg

from benchmarks.clients import send_requests
from benchmarks.messages import messages
from benchmarks.plan import Plan, Sample, Skipped
from benchmarks.programs import TIMEOUT_SECONDS, cpu_seconds, temporary_folder
from benchmarks.results import Result, absolute, at_least, compared
from benchmarks.sinks import Sink, Smtp, sink_for
from benchmarks.tidings import TOKEN, mail_channel, request
from daemon.testing.process import DaemonProcess, write_config
from tests.support.postgres import Postgres, find_pg_ctl

_SECONDS_A_SLOW_MAIL = 0.25
_CONCURRENCY = 8
_BATCH = 500
_SECONDS_BETWEEN_LOOKS = 0.02
_NODES = {1: "one node", 2: "two nodes", 3: "three nodes"}
_LOOK = """SELECT EXISTS (SELECT FROM queue), count(*) FILTER (WHERE granted),
        count(*) FILTER (WHERE granted AND wait_event = 'ClientRead'),
        count(*) FILTER (WHERE NOT granted)
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND objid = hashtext(current_schema())::oid"""


class _Cluster(NamedTuple):
    nodes: list[DaemonProcess]
    sink: Sink
    database: psycopg.Connection[Any]


class _Run(NamedTuple):
    rate: float
    nodes_cpu: float
    """Processor seconds for each mail, like the next."""
    database_cpu: float
    lock_held: float
    """The share of the time in which a node has the write lock."""
    lock_idle: float
    """The share in which it has the lock, and PostgreSQL waits for its next statement."""
    waiting: float
    """How many nodes wait for it, on average."""

    def __str__(self) -> str:
        return (
            f"{self.rate:,.0f}/s (CPU each: nodes {self.nodes_cpu * 1e6:,.0f} µs, PostgreSQL "
            f"{self.database_cpu * 1e6:,.0f} µs; lock held {self.lock_held:.0%}, "
            f"{self.lock_idle:.0%} between statements; {self.waiting:.1f} nodes waiting)"
        )


async def measure(plan: Plan) -> AsyncIterator[Result]:
    if find_pg_ctl() is None:
        raise Skipped("PostgreSQL is not installed")
    with Postgres() as server:
        for delay in (_SECONDS_A_SLOW_MAIL, 0.0):
            runs = await _runs(server, plan, delay)
            provider = f"takes {delay} s" if delay else "answers at once"
            one = Sample(runs[1].rate)
            for nodes, run in runs.items():
                name = f"Mail from {_NODES[nodes]} on PostgreSQL, to a server that {provider}"
                if nodes == 1:
                    result = absolute(name, "/s", run.rate, at_least(25 if delay else 250))
                else:
                    target = at_least(0.9 * nodes if delay else 1)
                    result = compared(name, "/s", Sample(run.rate), _NODES[1], one, target)
                yield result._replace(measured=str(run))


async def _runs(server: Postgres, plan: Plan, delay: float) -> dict[int, _Run]:
    """Return the medians for each number of nodes. They alternate, as other candidates do."""
    runs: dict[int, list[_Run]] = {nodes: [] for nodes in _NODES}
    async with AsyncExitStack() as stack:
        clusters = {n: await stack.enter_async_context(_cluster(server, n, delay)) for n in _NODES}
        for _ in range(plan.runs):
            for nodes, cluster in clusters.items():
                mails = plan.size(12 * _CONCURRENCY * nodes if delay else 1000)
                runs[nodes].append(await _drain(server, cluster, mails))
    return {nodes: _Run(*map(median, zip(*each, strict=True))) for nodes, each in runs.items()}


@asynccontextmanager
async def _cluster(server: Postgres, count: int, delay: float) -> AsyncIterator[_Cluster]:
    url = server.new_url()
    async with sink_for(Smtp, delay=delay) as sink, AsyncExitStack() as stack:
        settings = {"concurrency": _CONCURRENCY} if delay else {}
        config = {
            "server": {"listen": "127.0.0.1:0", "state_dir": ".", "database": url},
            "keys": {"bench": {"token": TOKEN, "role": "admin"}},
            "channels": {"mail": mail_channel(sink, to="ops@example.org", **settings)},
        }
        nodes = []
        for _ in range(count):
            path = stack.enter_context(temporary_folder()) / "tidings.toml"
            write_config(path, config)
            process = DaemonProcess(path, {"PYTHONDONTWRITEBYTECODE": ""})
            nodes.append(await stack.enter_async_context(process))
        yield _Cluster(nodes, sink, stack.enter_context(psycopg.connect(url, autocommit=True)))


async def _drain(server: Postgres, cluster: _Cluster, mails: int) -> _Run:
    """Measure from resuming a paused backlog until its last mail is recorded."""
    port = int(cluster.nodes[0].url.rpartition(":")[2])
    events = [{"title": n.title, "body": n.body, "channels": "mail"} for n in messages(mails)]
    batches = (events[start : start + _BATCH] for start in range(0, mails, _BATCH))
    backlog = [request("POST", "/v1/events/batch", batch) for batch in batches]
    await send_requests(port, [request("POST", "/v1/channels/mail/pause"), *backlog], 1)
    cluster.sink.arrivals.clear()

    def used() -> tuple[float, float]:
        # Without the connection that watches.
        watcher = cpu_seconds(cluster.database.info.backend_pid)
        nodes = sum(cpu_seconds(node.pid) for node in cluster.nodes)
        return nodes, cpu_seconds(server.process_ids()[0]) - watcher

    before, began = used(), time.monotonic()
    await send_requests(port, [request("POST", "/v1/channels/mail/resume")], 1)
    looks = await _watch_the_lock(cluster)
    seconds = time.monotonic() - began
    cpu = [(end - start) / mails for start, end in zip(before, used(), strict=True)]
    await cluster.sink.wait_for(mails)
    return _Run(mails / seconds, *cpu, *map(fmean, zip(*looks, strict=True)))


async def _watch_the_lock(cluster: _Cluster) -> list[list[int]]:
    """Return the write lock's counts at each look, as `_Run` has them, until all is sent."""
    looks = []
    with anyio.fail_after(TIMEOUT_SECONDS):
        while True:
            await anyio.sleep(_SECONDS_BETWEEN_LOOKS)
            [(is_queued, *counts)] = cluster.database.execute(_LOOK)
            looks.append(counts)
            if not is_queued:
                return looks
