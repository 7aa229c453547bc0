"""An installation in a temporary folder, run in the test's own process or as a real one."""

import asyncio
import os
import sqlite3
import time
from contextlib import asynccontextmanager, closing

import httpx
import psycopg

from daemon.app import running_daemon
from daemon.model.errors import Unavailable
from daemon.testing.process import DaemonProcess, write_config
from tests.support.clock import ManualClock
from tests.support.openapi import check_reply
from tests.support.scripted import PROVIDERS

ADMIN_TOKEN = "the-admin-token"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


async def eventually(check, seconds=30):
    """The first true result of `check`, which may be async. For what runs on the real clock."""
    deadline = time.monotonic() + seconds
    while True:
        result = check()
        if result := await result if asyncio.iscoroutine(result) else result:
            return result
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        await asyncio.sleep(0.01)


def crash(daemon):
    """From now on nothing that this in-process daemon does reaches its database."""

    async def refuse(group):
        raise Unavailable("it has crashed")

    store = daemon.services.store
    store._commit, store.trouble = refuse, "it has crashed"


class Api:
    """The daemon over real HTTP, as an admin unless a call says otherwise."""

    def __init__(self, url):
        self.url = url
        self.http = httpx.AsyncClient(
            base_url=url, headers=bearer(ADMIN_TOKEN), timeout=60, trust_env=False, verify=False
        )
        if os.environ.get("CHECK_REPLIES"):
            self.http.event_hooks["response"].append(check_reply)

    async def call(self, method, path, body=None, **options):
        """The JSON of a reply that must be a success."""
        response = await self.http.request(method, path, json=body, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    async def get(self, path, **options):
        return await self.call("GET", path, **options)

    async def put(self, path, body=None, **options):
        return await self.call("PUT", path, body, **options)

    async def post(self, path, body=None, **options):
        return await self.call("POST", path, body, **options)

    async def publish(self, title=None, *, headers=None, **fields):
        event = fields | ({} if title is None else {"title": title})
        return (await self.post("/v1/events", event, headers=headers))["id"]

    async def deliveries(self, event_id, **wanted):
        """Without the channels that were left out, unless `left_out` is given."""
        found = (await self.get(f"/v1/events/{event_id}"))["deliveries"]
        wanted = {"left_out": False} | wanted
        return [each for each in found if all(each[key] == wanted[key] for key in wanted)]

    async def fate(self, event_id, **wanted):
        """The status and reason of the event's one such delivery."""
        [delivery] = await self.deliveries(event_id, **wanted)
        return delivery["status"], delivery["reason"]

    async def stats(self, channel):
        return (await self.get("/v1/stats"))["channels"][channel]


class Running(Api):
    """A daemon in this process, on a clock that only the test moves."""

    def __init__(self, services):
        super().__init__(services.current.identity.local_url)
        self.services = services
        self.clock = services.clock

    async def settle(self, seconds=30):
        """Wait until every worker rests and no send is under way, other than those told to hang."""
        await eventually(self._is_idle, seconds)

    async def advance(self, seconds):
        await self.settle()
        self.clock.advance(seconds)
        await self.settle()

    async def send(self, title=None, **fields):
        """Publish, and let all happen that will without time passing."""
        event_id = await self.publish(title, **fields)
        await self.settle()
        return event_id

    def _is_idle(self):
        dispatchers = self.services.dispatchers.by_channel.values()
        return all(
            worker.signal in self.clock.resting and not worker.signal.is_set
            for worker in self.services.status.workers
        ) and all(each.sender.running <= len(PROVIDERS[each.id].stalled) for each in dispatchers)


class Site:
    def __init__(self, folder, database=None):
        folder.mkdir(exist_ok=True)
        self.database = database
        self.folder = folder
        self.path = folder / "tidings.toml"
        self.state_dir = folder / "state"
        self.clock = ManualClock()
        self.config = {}

    def configure(self, **tables):
        """Write the config file: these tables in place of the earlier ones of the same names."""
        self.config |= tables
        server = {"listen": "127.0.0.1:0", "state_dir": "state", "shutdown_timeout": "0"}
        server |= {"database": self.database} if self.database else {}
        server |= {"auto_reload": False} | self.config.get("server", {})
        keys = {"admin": {"token": ADMIN_TOKEN, "role": "admin"}} | self.config.get("keys", {})
        write_config(self.path, self.config | {"server": server, "keys": keys})

    def query(self, sql):
        """Rows straight from the database, whichever it is."""
        if self.database:
            with psycopg.connect(self.database) as connection:
                return connection.execute(sql).fetchall()
        uri = f"file:{self.state_dir}/tidings.db?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            return connection.execute(sql).fetchall()

    def execute(self, sql):
        """Change the database behind the daemon's back."""
        if self.database:
            with psycopg.connect(self.database) as connection:
                connection.execute(sql)
        else:
            with closing(sqlite3.connect(self.state_dir / "tidings.db")) as connection:
                connection.executescript(sql)

    def tables(self):
        query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0"
        if self.database:
            query = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        return [name for (name,) in self.query(query)]

    @asynccontextmanager
    async def run(self, **tables):
        """Entering it again is a restart on the same state."""
        self.configure(**tables)
        async with running_daemon(self.path, self.clock) as services:
            daemon = Running(services)
            async with daemon.http:
                await daemon.settle()
                yield daemon

    @asynccontextmanager
    async def spawn(self, env=None, **tables):
        """The real process on the real clock; it is `.process` of the `Api` this gives."""
        self.configure(**tables)
        async with DaemonProcess(self.path, env) as process:
            api = Api(process.url)
            api.process = process
            async with api.http:
                yield api
