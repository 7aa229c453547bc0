"""Times common requests on a large database, against one a hundredth of its size."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.clients import send_requests
from benchmarks.messages import PEOPLE, PUBLISHERS, message, messages, person
from benchmarks.plan import Plan, Sample
from benchmarks.programs import Stopwatch, temporary_folder
from benchmarks.results import Result, at_most, compared
from benchmarks.sinks import Sink, Smtp, sink_for
from benchmarks.tidings import Tidings, event_of, mail_channel, request, tidings
from daemon.ops.state_dir import DATABASE

# How copy number `n` of an event's rows differs from them. Publishing a million takes minutes.
_PERSON = "printf('p%06d', n % :people)"
_ADDRESS = f"{_PERSON} || '@example.org'"
_COPIES = {
    "events": {"id": "n"},
    "deliveries": {
        "id": "2 * n + (channel = 'inbox')",
        "event_id": "n",
        "recipient": _PERSON,
        "address": f"iif(channel = 'inbox', {_PERSON}, {_ADDRESS})",
    },
    "queue": {"position": "n", "delivery_id": "2 * n", "event_id": "n", "address": _ADDRESS},
    "inbox": {"id": "n", "event_id": "n", "recipient": _PERSON},
}


class _Installation(NamedTuple):
    daemon: Tidings
    sink: Sink
    people: int


async def measure(plan: Plan) -> AsyncIterator[Result]:
    many, few = plan.size(1_000_000), plan.size(10_000)
    steps = (
        ("Accept", _accept, 1000),
        ("Claim and send", _claim, 1000),
        ("Inbox page", partial(_read, "inbox"), 200),
        ("Unread count", partial(_read, "inbox/count"), 500),
    )
    for people, owners in ((PEOPLE, f"{PEOPLE} people"), (1, "one person")):
        async with _installation(many, people) as large, _installation(few, people) as small:
            for name, step, count in steps:
                own, other = await plan.run_interleaved(
                    partial(step, large, plan.size(count)), partial(step, small, plan.size(count))
                )
                workload = f"{name}, {many:,} rows of {owners}"
                yield compared(workload, " µs", own, f"at {few:,}", other, at_most(1.5))


async def _accept(installation: _Installation, count: int) -> Sample:
    events = [
        event_of(message, "inbox", "mail") for message in messages(count, installation.people)
    ]
    return await _timed(
        installation, [request("POST", "/v1/events", e) for e in events], PUBLISHERS
    )


async def _read(path: str, installation: _Installation, count: int) -> Sample:
    return await _timed(
        installation, [request("GET", f"/v1/recipients/{person(0)}/{path}")] * count, 1
    )


async def _timed(installation: _Installation, requests: list[bytes], connections: int) -> Sample:
    watch = Stopwatch(installation.daemon.pid)
    await send_requests(installation.daemon.port, requests, connections)
    return _microseconds_each(watch.rate(len(requests)))


async def _claim(installation: _Installation, count: int) -> Sample:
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
async def _installation(rows: int, people: int) -> AsyncIterator[_Installation]:
    """Run a daemon with `rows` events, each with an unread inbox row and a paused mail."""
    with temporary_folder() as folder:
        async with sink_for(Smtp) as sink:
            mail = mail_channel(sink, queue_limit=10_000_000)
            async with tidings(folder, mail=mail) as daemon:
                await daemon.add_people(people)
                await daemon.call("POST", "/v1/channels/mail/pause")
                await daemon.publish(event_of(message(0), "inbox", "mail"))
            copy_the_event(folder / DATABASE, rows - 1, people)
            async with tidings(folder, mail=mail) as daemon:
                found = daemon.count("mail", "queued"), daemon.count("inbox", "sent")
                if found != (rows, rows):
                    raise RuntimeError(f"{found} are queued and stored, not {rows:,}")
                yield _Installation(daemon, sink, people)


def copy_the_event(path: Path, copies: int, people: int) -> None:
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000")
        for table, changed in _COPIES.items():
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            database.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
            database.execute(
                f"""INSERT INTO {table}
                    WITH RECURSIVE numbers (n) AS
                        (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :copies)
                    SELECT {", ".join(changed.get(column, column) for column in columns)}
                    FROM numbers CROSS JOIN first_{table}""",
                {"copies": copies, "people": people},
            )
        database.commit()
