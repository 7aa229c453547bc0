"""Times common requests with a million stored deliveries, against a tenth of that."""

import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.clients import send_requests
from benchmarks.messages import PEOPLE, PUBLISHERS, address_of, message, messages, person
from benchmarks.plan import Plan, Sample
from benchmarks.programs import Stopwatch, temporary_folder, until
from benchmarks.results import Result, at_most, compared
from benchmarks.sinks import Smtp, sink_for
from benchmarks.stored_rows import DAYS, RARE_TYPE, RARE_WORD, copy_as_mixed_history
from benchmarks.tidings import Tidings, event_of, mail_channel, request, tidings
from daemon.inbox.lookup import LEAST_LAG
from daemon.ops.state_dir import DATABASE

_SECONDS_OF_READS = 0.2
_READS_AT_ONCE = 5


class _Installation(NamedTuple):
    daemon: Tidings
    people: int


_Step = Callable[[_Installation], Awaitable[Sample]]


async def measure(plan: Plan) -> AsyncIterator[Result]:
    many, few = plan.size(1_000_000), plan.size(100_000)
    for people, owners in ((PEOPLE, f"{PEOPLE} people"), (1, "one person")):
        async with _installation(many, people) as large, _installation(few, people) as small:
            for name, step in _steps(plan, people):
                own, other = await plan.run_interleaved(partial(step, large), partial(step, small))
                workload = f"{name}, {many:,} deliveries to {owners}"
                yield compared(workload, " µs", own, f"at {few:,}", other, at_most(1.5))


def _steps(plan: Plan, people: int) -> Iterator[tuple[str, _Step]]:
    # The one who has the rare event.
    reader = person(10 % people)
    inbox, history = f"/v1/recipients/{reader}/inbox", "/v1/events"
    long_ago = int(time.time() - DAYS * 86400 / 2)
    reads = {
        "Inbox page": inbox,
        "Unread count": f"{inbox}/count",
        "Inbox search, no match": f"{inbox}?q=echec",
        "Inbox search, a rare old word": f"{inbox}?q={RARE_WORD}",
        "Inbox search, a common word": f"{inbox}?q=parcel",
        "Inbox search, two letters without a match": f"{inbox}?q=qx",
        "Inbox, a rare old type": f"{inbox}?type={RARE_TYPE}",
        "Inbox, `unread=false`": f"{inbox}?unread=false",
        "History search, no match": f"{history}?q=echec",
        "History search, a rare old word": f"{history}?q={RARE_WORD}",
        "History search, a common word": f"{history}?q=parcel",
        "History, a rare old type": f"{history}?type={RARE_TYPE}",
        "History, a person": f"{history}?recipient={reader}",
        "History, an address": f"{history}?recipient={address_of(reader)}",
        "History, a rare channel": f"{history}?channel=other",
        "History, dead": f"{history}?status=dead",
        "History, a status without a match": f"{history}?status=cancelled",
        "History, until days ago": f"{history}?until={long_ago}",
        "Overview, status": "/v1/status",
        "Overview, channels": "/v1/channels",
        "Overview, activity": "/v1/activity",
        "Overview, tenants": "/v1/tenants",
    }
    for name, path in reads.items():
        yield name, partial(_read, path, _SECONDS_OF_READS * plan.scale)
    yield "Accept", partial(_accept, plan.size(1000))
    yield "Claim and send", partial(_claim, plan.size(1000))


async def _read(path: str, seconds: float, installation: _Installation) -> Sample:
    daemon, requests = installation.daemon, [request("GET", path)] * _READS_AT_ONCE
    await send_requests(daemon.port, requests[:1], 1)
    watch, end, count = Stopwatch(daemon.pid), time.monotonic() + seconds, 0
    while not count or time.monotonic() < end:
        count += len(await send_requests(daemon.port, requests, 1))
    return _microseconds_each(watch.rate(count))


async def _accept(count: int, installation: _Installation) -> Sample:
    events = (event_of(each, "inbox", "mail") for each in messages(count, installation.people))
    requests = [request("POST", "/v1/events", event) for event in events]
    watch = Stopwatch(installation.daemon.pid)
    await send_requests(installation.daemon.port, requests, PUBLISHERS)
    return _microseconds_each(watch.rate(count))


async def _claim(count: int, installation: _Installation) -> Sample:
    daemon = installation.daemon
    sent_before = daemon.count("mail", "sent")
    watch = Stopwatch(daemon.pid)
    await daemon.call("POST", "/v1/channels/mail/resume")
    await daemon.wait_for("mail", "sent", sent_before + count)
    await daemon.call("POST", "/v1/channels/mail/pause")
    return _microseconds_each(watch.rate(daemon.count("mail", "sent") - sent_before))


def _microseconds_each(rate: Sample) -> Sample:
    return rate._replace(value=1e6 / rate.value)


@asynccontextmanager
async def _installation(deliveries: int, people: int) -> AsyncIterator[_Installation]:
    """Run a daemon on events that each have a mail and an inbox row. Its channels are paused."""
    events = deliveries // 2
    with temporary_folder() as folder:
        async with sink_for(Smtp) as sink:
            channel = mail_channel(sink, queue_limit=10_000_000)
            async with tidings(folder, mail=channel, other=channel) as daemon:
                await daemon.add_people(people)
                for name in ("mail", "other"):
                    await daemon.call("POST", f"/v1/channels/{name}/pause")
                await daemon.publish(event_of(message(0), "inbox", "mail"))
            copy_as_mixed_history(folder / DATABASE, events - 1, people)
            async with tidings(folder, mail=channel, other=channel) as daemon:
                await daemon.publish(event_of(message(0), "other"))
                await until(partial(_is_entered, folder / DATABASE))
                if (found := daemon.count("inbox", "sent")) != events:
                    raise RuntimeError(f"{found:,} are stored, not {events:,}")
                yield _Installation(daemon, people)


async def _is_entered(path: Path) -> bool:
    """Return whether the daemon has filled its lookup tables."""
    query = "SELECT 1 FROM events WHERE id > (SELECT up_to FROM lookup_cursor) LIMIT 1 OFFSET ?"
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
        return not database.execute(query, [LEAST_LAG]).fetchall()
