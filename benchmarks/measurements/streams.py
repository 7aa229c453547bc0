"""Measures a broadcast to many open inbox streams, and the memory freed when they close."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack

import anyio

from benchmarks.messages import message
from benchmarks.plan import Plan
from benchmarks.programs import megabytes
from benchmarks.results import Result, absolute, at_least
from benchmarks.tidings import EVERYONE, event_of, request, tidings

_COUNT_SECONDS = 60
_RETURN_SECONDS = 15
_RETURNED = at_least(80)


async def measure(plan: Plan) -> AsyncIterator[Result]:
    count = plan.size(5000)
    async with tidings() as daemon:
        sessions = await daemon.call_all(
            request("POST", f"/v1/recipients/{name}/sessions")
            for name in await daemon.add_people(count)
        )
        before = megabytes(daemon.pid)
        with ExitStack() as closing:
            streams = []
            for session in sessions:
                reader, writer = await asyncio.open_connection("127.0.0.1", daemon.port)
                closing.callback(writer.close)
                writer.write(request("GET", "/v1/inbox/stream", token=session["token"]))
                streams.append(reader)
            await _count_updated(0, streams)
            began = time.perf_counter()
            await daemon.publish(event_of(message(0), "inbox", to=EVERYONE))
            updated = await _count_updated(1, streams)
            took, while_open = time.perf_counter() - began, megabytes(daemon.pid)
        workload = f"Of {count:,} open streams, got their new count"
        yield absolute(workload, "", updated, at_least(count), f"the last after {took:.2f} s")

        await anyio.sleep(_RETURN_SECONDS * plan.scale)
        after = megabytes(daemon.pid)
        returned = 100 * (while_open - after) / max(while_open - before, 1)
        baseline = f"{before:.0f} MB before, {while_open:.0f} open, {after:.0f} after"
        yield absolute(
            "Their memory that returns when they close", "%", returned, _RETURNED, baseline
        )


async def _count_updated(unread: int, streams: list[asyncio.StreamReader]) -> int:
    updated = 0
    with anyio.move_on_after(_COUNT_SECONDS):
        for stream in streams:
            await stream.readuntil(b'data: {"count": %d}' % unread)
            updated += 1
    return updated
