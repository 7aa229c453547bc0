"""The live count."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest

from daemon.api import stream
from daemon.api.authentication import Person
from daemon.model.recipient import Recipient
from tests.catalog.support import DOCUMENT
from tests.support.site import bearer, eventually

PATH = "/v1/inbox/stream"


def unread(count):
    return f'event: notifications.unread\ndata: {{"count": {count}}}'


class Tab:
    def __init__(self, response):
        self.headers = response.headers
        self.lines = response.aiter_lines()

    async def next(self):
        """The next block of lines; empty once the stream has ended."""
        block = []
        async with asyncio.timeout(30):
            while line := await anext(self.lines, ""):
                block.append(line)
        return "\n".join(block)


@asynccontextmanager
async def tab(daemon, headers=None, count=0, **params):
    async with (
        httpx.AsyncClient(base_url=daemon.url, trust_env=False, verify=False) as http,
        http.stream("GET", PATH, headers=headers, params=params, timeout=30) as response,
    ):
        assert response.status_code == 200
        opened = Tab(response)
        opened.retry = int((await opened.next()).removeprefix("retry: "))
        assert await opened.next() == unread(count)
        yield opened
        await opened.lines.aclose()


async def test_strangers_get_401(run):
    async with run() as daemon:
        del daemon.http.headers["Authorization"]
        for options in ({}, {"headers": bearer("wrong")}, {"params": {"ticket": "wrong"}}):
            assert (await daemon.http.get(PATH, **options)).status_code == 401


async def test_it_opens_uncached_with_a_jittered_retry_and_the_count(run):
    async with run() as daemon:
        await daemon.send("Hello", to="ana")
        retries = set()
        for _ in range(5):
            async with tab(daemon, daemon.ana, count=1) as opened:
                assert opened.headers["cache-control"] == "no-cache"
                assert opened.headers["content-type"].startswith("text/event-stream")
                retries.add(opened.retry)
        assert 5000 <= min(retries) < max(retries) <= 7000
        await eventually(lambda: len(daemon.services.live_counts) == 0)


async def test_every_change_reaches_all_of_that_persons_tabs_and_no_others(run):
    async with (
        run() as daemon,
        tab(daemon, daemon.ana) as one,
        tab(daemon, daemon.ana) as two,
        tab(daemon, daemon.bob) as other,
    ):
        for method, path, body, count in [
            ("POST", "/v1/events", {"title": "Hello", "to": "ana", "subject": DOCUMENT}, 1),
            ("PUT", "/v1/subjects/document/1", {"hidden": True}, 0),
            ("PUT", "/v1/subjects/document/1", {"hidden": False}, 1),
            ("POST", "/v1/recipients/ana/inbox/read-all", None, 0),
        ]:
            await daemon.call(method, path, body)
            assert await one.next() == await two.next() == unread(count)
        await daemon.advance(25)
        assert await other.next() == ": ping"


async def test_it_pings_every_25_seconds(run):
    async with run() as daemon, tab(daemon, daemon.ana) as opened:
        for count in (1, 2):
            await daemon.advance(24)
            await daemon.send("Hello", to="ana")
            assert await opened.next() == unread(count)
            await daemon.advance(1)
            assert await opened.next() == ": ping"


@pytest.mark.parametrize("path", ["/v1/recipients/ana/sessions", "/v1/recipients/ana"])
async def test_revoking_ends_a_stream_also_one_opened_by_ticket(run, path):
    async with run() as daemon:
        ticket = (await daemon.post("/v1/inbox/ticket", headers=daemon.ana))["ticket"]
        async with tab(daemon, daemon.ana) as one, tab(daemon, ticket=ticket) as two:
            await daemon.call("DELETE", path)
            assert await one.next() == await two.next() == ""


async def test_a_stream_outlasts_its_ticket_but_not_its_session(run):
    async with run(web={"session_lifetime": "1h"}) as daemon:
        ticket = (await daemon.post("/v1/inbox/ticket", headers=daemon.ana))["ticket"]
        async with tab(daemon, ticket=ticket) as opened:
            await daemon.advance(61)
            assert await opened.next() == ": ping"
            del daemon.http.headers["Authorization"]
            assert (await daemon.http.get(PATH, params={"ticket": ticket})).status_code == 401
            await daemon.advance(3600)
            assert await opened.next() == ""


async def test_a_reader_that_takes_nothing_is_dropped(run, monkeypatch):
    # At the ASGI level: at a few bytes an event, a real socket's buffers take too long to fill.
    monkeypatch.setattr(stream, "_STALLED_SECONDS", 0.01)
    forever, stalled = asyncio.Event(), []

    async def send(message):
        if b"count" in message.get("body", b""):
            stalled.append(message)
            await forever.wait()

    async with run() as daemon, asyncio.timeout(30):
        person = Person(Recipient("default", "ana"), None)
        await stream.CountStream(person, daemon.services)({}, forever.wait, send)
        assert (len(stalled), len(daemon.services.live_counts)) == (1, 0)


async def test_open_streams_do_not_hold_up_shutdown(site):
    async with site.spawn(recipients={"ana": {}}, server={"shutdown_timeout": "10m"}) as daemon:
        session = bearer((await daemon.post("/v1/recipients/ana/sessions"))["token"])
        async with tab(daemon, session) as opened, asyncio.timeout(30):
            assert await daemon.process.stop() == 0
            assert await opened.next() == ""
