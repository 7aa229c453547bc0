"""Times searches and filters that find nothing in one large inbox, against its first page."""

from collections.abc import AsyncIterator
from functools import partial

from benchmarks.clients import send_requests
from benchmarks.measurements.tables import copy_the_event
from benchmarks.messages import message, person
from benchmarks.plan import Plan, Sample
from benchmarks.programs import Stopwatch, temporary_folder
from benchmarks.results import Result, at_most, compared
from benchmarks.tidings import Tidings, event_of, request, tidings
from daemon.ops.state_dir import DATABASE

_BODY = " ".join(f"Sauvegarde-{number}" for number in range(20))
_QUERIES = ("q=echec", "type=absent", "unread=false", "needs_action=true")
_REQUESTS = 10


async def measure(plan: Plan) -> AsyncIterator[Result]:
    items = plan.size(100_000)
    with temporary_folder() as folder:
        async with tidings(folder) as daemon:
            await daemon.add_people(1)
            await daemon.publish(event_of(message(0), "inbox") | {"body": _BODY})
        copy_the_event(folder / DATABASE, items - 1, 1)
        async with tidings(folder) as daemon:
            for query in _QUERIES:
                own, other = await plan.run_interleaved(
                    partial(_read, daemon, query), partial(_read, daemon, "")
                )
                workload = f"Inbox of {items:,} items, `{query}`, no match"
                yield compared(workload, " ms", own, "its first page", other, at_most(50))


async def _read(daemon: Tidings, query: str) -> Sample:
    requests = [request("GET", f"/v1/recipients/{person(0)}/inbox?{query}")] * _REQUESTS
    watch = Stopwatch(daemon.pid)
    await send_requests(daemon.port, requests, 1)
    rate = watch.rate(len(requests))
    return rate._replace(value=1e3 / rate.value)
