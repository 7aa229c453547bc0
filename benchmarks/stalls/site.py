"""The installation that is put under load: four channels, and one person who is on them all."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.clients import connected, http_request
from benchmarks.measurements.push import subscription
from benchmarks.programs import free_port, temporary_folder, until
from benchmarks.sinks import Http, Smtp, sink_for
from benchmarks.tidings import TOKEN, Tidings, mail_channel, push_channel, tidings
from daemon.testing.process import write_config
from daemon.testing.telegram import TelegramStandIn

_LIST = {"type": "array", "uniqueItems": True, "items": {"type": ["object", "integer"]}}
_TYPES = {
    "list": {
        "schema": {"properties": {"rows": _LIST, "word": {"pattern": "^(a|aa)+$"}}},
        "text": {
            "en": {"title": "List", "body": "{% for r in payload.rows %}*{{ r }}* {% endfor %}"}
        },
    }
}


class Site(NamedTuple):
    daemon: Tidings
    folder: Path
    smtp_port: int
    push_port: int

    async def exchange(self, data: bytes) -> int:
        """Send one request, read its answer, and return the status."""
        async with connected(self.daemon.port) as (reader, writer):
            writer.write(data)
            head = await reader.readuntil(b"\r\n\r\n")
            if length := re.search(rb"content-length: (\d+)", head):
                await reader.readexactly(int(length[1]))
        if (status := int(head.split()[1])) >= 500:
            raise RuntimeError(f"the daemon has failed: {head.decode()}")
        return status

    async def until_sent(self) -> None:
        """Wait until nothing is being expanded or sent, other than on a paused channel."""

        async def is_idle() -> bool:
            await asyncio.sleep(0.05)
            channels = (await self.daemon.call("GET", "/v1/stats"))["channels"].values()
            is_sending = any(each["queued"] and not each["paused"] for each in channels)
            return not (is_sending or self.daemon.rows("expansions"))

        await until(is_idle)


def post(path: str, body: object, headers: Mapping[str, str] | None = None) -> bytes:
    return http_request("POST", path, body, {"Authorization": f"Bearer {TOKEN}", **(headers or {})})


@asynccontextmanager
async def running_site(
    folder: Path | None = None, *, warm_up: bool = True, **changes: dict[str, Any]
) -> AsyncIterator[Site]:
    """Run the site. `changes` holds further settings for some of its channels."""
    async with AsyncExitStack() as stack:
        folder = folder or stack.enter_context(temporary_folder())
        mail, http = [await stack.enter_async_context(sink_for(kind)) for kind in (Smtp, Http)]
        telegram = await stack.enter_async_context(TelegramStandIn())
        channels: dict[str, dict[str, Any]] = {
            "mail": mail_channel(mail),
            "push": push_channel(http),
            "tg": telegram.settings,
            "hook": {"type": "webhook", "url": f"http://127.0.0.1:{http.port}/"},
        }
        channels = {name: {**table, **changes.get(name, {})} for name, table in channels.items()}
        (folder / "types").mkdir(exist_ok=True)
        write_config(folder / "types/types.toml", {"types": _TYPES})
        addresses = {"mail": "ana@example.org", "tg": "1001", "hook": "webhook"}
        smtp_port = free_port()
        tables = {
            "server": {"types_dir": "types"},
            "smtp": {"listen": f"127.0.0.1:{smtp_port}"},
            "recipients": {"ana": {"addresses": addresses}, "me": {"tenant": "bystander"}},
            "routes": [{"unaddressed": True, "to": "ana", "types": ["bench", "list", "topic"]}],
        }
        daemon = await stack.enter_async_context(tidings(folder, tables, source=None, **channels))
        site = Site(daemon, folder, smtp_port, http.port)
        if warm_up:
            # A channel's first send loads its libraries, which is no input's doing.
            await daemon.call(
                "POST", "/v1/recipients/ana/push-subscriptions", subscription(http.port)
            )
            await daemon.publish({"type": "list", "payload": {"rows": [1]}})
            await site.until_sent()
        yield site
