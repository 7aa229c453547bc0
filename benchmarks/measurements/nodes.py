"""Compares two nodes on PostgreSQL with one, for a slow provider and for a fast one."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial

import psycopg

from benchmarks.clients import send_requests
from benchmarks.messages import messages
from benchmarks.plan import Plan, Sample, Skipped
from benchmarks.programs import temporary_folder, until
from benchmarks.results import Result, at_least, compared
from benchmarks.sinks import Smtp, sink_for
from benchmarks.tidings import TOKEN, mail_channel, request
from daemon.testing.process import DaemonProcess, write_config
from tests.support.postgres import Postgres, find_pg_ctl

_SECONDS_A_SLOW_MAIL = 0.25
_BATCH = 500


async def measure(plan: Plan) -> AsyncIterator[Result]:
    if find_pg_ctl() is None:
        raise Skipped("PostgreSQL is not installed")
    with Postgres() as server:
        for provider, delay, mails, target in (
            (f"takes {_SECONDS_A_SLOW_MAIL} s", _SECONDS_A_SLOW_MAIL, 250, 1.8),
            ("answers at once", 0.0, 1000, 1),
        ):
            workload = partial(_drain, server, plan.size(mails), delay)
            two, one = await plan.run_interleaved(partial(workload, 2), partial(workload, 1))
            name = f"Mail from two nodes on PostgreSQL, to a server that {provider}"
            yield compared(name, "/s", two, "one node", one, at_least(target))


async def _drain(server: Postgres, mails: int, delay: float, nodes: int) -> Sample:
    """Return mails a second, from resuming a paused backlog until the last is recorded."""
    url = server.new_url()
    async with sink_for(Smtp, delay=delay) as sink, AsyncExitStack() as stack:
        for _ in range(nodes):
            path = stack.enter_context(temporary_folder()) / "tidings.toml"
            config = {
                "server": {"listen": "127.0.0.1:0", "state_dir": ".", "database": url},
                "keys": {"bench": {"token": TOKEN, "role": "admin"}},
                "channels": {"mail": mail_channel(sink, to="ops@example.org")},
            }
            write_config(path, config)
            node = await stack.enter_async_context(DaemonProcess(path))
        port = int(node.url.rpartition(":")[2])
        events = [{"title": n.title, "body": n.body, "channels": "mail"} for n in messages(mails)]
        batches = (events[start : start + _BATCH] for start in range(0, mails, _BATCH))
        backlog = [request("POST", "/v1/events/batch", batch) for batch in batches]
        await send_requests(port, [request("POST", "/v1/channels/mail/pause"), *backlog], 1)
        database = stack.enter_context(psycopg.connect(url, autocommit=True))

        async def is_recorded() -> bool:
            return not database.execute("SELECT FROM queue LIMIT 1").rowcount

        began = time.monotonic()
        await send_requests(port, [request("POST", "/v1/channels/mail/resume")], 1)
        await sink.wait_for(mails)
        await until(is_recorded)
        return Sample(mails / (time.monotonic() - began))
