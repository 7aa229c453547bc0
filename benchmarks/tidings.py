"""Runs the real `tidings serve`, with default settings unless a workload changes them."""

import json
import sqlite3
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any

from benchmarks.clients import http_request, send_requests
from benchmarks.messages import PUBLISHERS, SENDER, Message, address_of, person
from benchmarks.plan import Sample
from benchmarks.programs import Stopwatch, temporary_folder, until
from benchmarks.release import environment_for
from benchmarks.sinks import Sink
from daemon.ops.state_dir import DATABASE
from daemon.testing.process import DaemonProcess, write_config

TOKEN = "benchmark"
EVERYONE = "group:everyone"
_PEOPLE_A_REQUEST = 1000


def request(method: str, path: str, body: object = None, token: str = TOKEN) -> bytes:
    return http_request(method, path, body, {"Authorization": f"Bearer {token}"})


def event_of(message: Message, *channels: str, to: str = "") -> dict[str, Any]:
    return {
        "title": message.title,
        "body": message.body,
        "to": to or message.person,
        "channels": channels,
    }


def mail_channel(sink: Sink, **settings: object) -> dict[str, object]:
    server = {"host": "127.0.0.1", "port": sink.port, "tls": "none"}
    return {"type": "email", "from": SENDER, **server, **settings}


def push_channel(sink: Sink) -> dict[str, object]:
    origin = f"http://127.0.0.1:{sink.port}"
    return {"type": "webpush", "subject": f"mailto:{SENDER}", "allow_origins": [origin]}


class Tidings:
    def __init__(self, process: DaemonProcess, database: sqlite3.Connection) -> None:
        self._database = database
        self.pid = process.pid
        self.port = int(process.url.rpartition(":")[2])

    async def call_all(self, requests: Iterable[bytes], connections: int = PUBLISHERS) -> list[Any]:
        replies = await send_requests(self.port, requests, connections)
        return [json.loads(reply or "null") for reply in replies]

    async def call(self, method: str, path: str, body: object = None) -> Any:
        return (await self.call_all([request(method, path, body)], 1))[0]

    async def publish(self, event: dict[str, Any]) -> None:
        await self.call("POST", "/v1/events", event)

    async def add_people(self, count: int) -> list[str]:
        """Create people with mail addresses in the group `EVERYONE`, and return their ids."""
        names = [person(number) for number in range(count)]
        for start in range(0, count, _PEOPLE_A_REQUEST):
            people = [
                {"id": name, "name": name.title(), "addresses": {"email": address_of(name)}}
                for name in names[start : start + _PEOPLE_A_REQUEST]
            ]
            await self.call("PUT", "/v1/recipients", people)
        await self.call("PUT", "/v1/groups/everyone", {"members": names})
        return names

    def count(self, channel: str, status: str) -> int:
        """Count committed deliveries. It reads the file, so as not to load the daemon."""
        query = "SELECT total FROM delivery_counts WHERE channel = ? AND status = ?"
        return sum(total for (total,) in self._database.execute(query, (channel, status)))

    def rows(self, table: str) -> int:
        return int(self._database.execute(f"SELECT count(*) FROM {table}").fetchone()[0])

    async def wait_for(self, channel: str, status: str, count: int) -> None:
        async def is_reached() -> bool:
            return self.count(channel, status) >= count

        await until(is_reached)

    async def relay(self, messages: Sequence[Message], sink: Sink) -> Sample:
        """Send the messages over `mail`; return the rate until the last one is recorded."""
        requests = [
            request("POST", "/v1/events", event_of(message, "mail")) for message in messages
        ]
        sent_before = self.count("mail", "sent")
        sink.arrivals.clear()
        watch = Stopwatch(self.pid)
        await send_requests(self.port, requests, PUBLISHERS)
        await sink.wait_for(len(messages))
        await self.wait_for("mail", "sent", sent_before + len(messages))
        return watch.rate(len(messages))


@asynccontextmanager
async def tidings(
    folder: Path | None = None,
    tables: Mapping[str, Any] | None = None,
    *,
    source: Path | None = None,
    **channels: object,
) -> AsyncIterator[Tidings]:
    """Run a daemon on the state in `folder`, or in a temporary one.

    `source` is a folder with another version's `daemon/`, such as `release` yields.
    """
    with ExitStack() as stack:
        path = (folder or stack.enter_context(temporary_folder())) / "tidings.toml"
        server = {"listen": "127.0.0.1:0", "state_dir": ".", "shutdown_timeout": "0"}
        keys = {"bench": {"token": TOKEN, "role": "admin"}}
        config = {**(tables or {}), "keys": keys, "channels": channels}
        write_config(path, config | {"server": server | config.get("server", {})})
        async with DaemonProcess(path, environment_for(source)) as process:
            uri = f"{path.with_name(DATABASE).as_uri()}?mode=ro"
            with closing(sqlite3.connect(uri, uri=True)) as database:
                yield Tidings(process, database)
