"""The ntfy command, Apprise and Alertmanager themselves, on loopback."""

import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import apprise
import httpx
import pytest

from daemon.cli.keys import new_token
from tests.compat.support import TOKEN, events, free_port, latest
from tests.support.files import files_of, noise
from tests.support.programs import require_program
from tests.support.site import eventually

# Apprise imports it.
pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")


@pytest.fixture(autouse=True)
def _without_a_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


async def test_the_ntfy_command(run, execute, tmp_path):
    program, config, picture = require_program("ntfy"), tmp_path / "ntfy.yml", tmp_path / "cat.jpg"
    picture.write_bytes(content := b"\xff\xd8\xff" + noise(3_000_000))
    async with run() as daemon:
        config.write_text(f"default-host: {daemon.url}\n")

        async def ntfy(*options, message=()):
            command = (program, "publish", "--config", config, *options, f"{daemon.url}/backups")
            return await execute(*command, *message)

        options = ["--token", TOKEN, "--title", "Café", "--priority", "max", "--tags", "a,b"]
        options += ["--markdown", "--delay", "30m", "--actions", "view, Open, https://example.org"]
        status, output = await ntfy(*options, message=["**Done**"])
        assert status == 0, output
        event = await latest(daemon)
        assert json.loads(output)["id"] == event["id"]
        assert (event["type"], event["title"], event["body"]) == ("backups", "Café", "**Done**")
        assert (event["priority"], event["tags"]) == ("critical", ["a", "b"])
        assert [action["label"] for action in event["actions"]] == ["Open"]
        assert (event["format"], event["url"]) == ("markdown", "https://example.org")
        assert await daemon.fate(event["id"]) == ("held", "schedule")

        status, output = await ntfy("--user", f"nas:{TOKEN}", "--file", picture, message=["Look"])
        assert status == 0, output
        assert await latest(daemon, "body") == ("Look",)
        assert await files_of(daemon, json.loads(output)["id"]) == {"cat.jpg": content}

        status, output = await ntfy(
            "--token", TOKEN, "--file", picture, "--filename", "Kätzchen.jpg"
        )
        assert status == 0, output
        assert json.loads(output)["attachment"]["size"] == len(content)
        assert await files_of(daemon, json.loads(output)["id"]) == {"Kätzchen.jpg": content}

        picture.write_bytes(noise(15 * 2**20 + 1))
        status, output = await ntfy("--token", TOKEN, "--file", picture)
        assert (status, "15 MiB (attachments.max_file_size)" in output) == (1, True)


async def notify(url, **message):
    sender = apprise.Apprise()
    assert sender.add(url)
    return bool(await asyncio.to_thread(sender.notify, **message))


@pytest.mark.parametrize(
    ("url", "wanted"),
    [
        (
            "ntfy://{token}@{host}/backups?mode=private&auth=token&priority=high&xtags=a",
            {"type": "backups", "title": "Café", "priority": "high", "tags": ["a"]},
        ),
        ("ntfy://nas:{token}@{host}/backups?mode=private", {"type": "backups"}),
        ("gotify://{host}/{token}?priority=emergency", {"title": "Café", "priority": "critical"}),
        ("apprise://{host}/{token}?tags=a,b", {"title": "Café", "tags": ["a", "b"]}),
        ("apprise://{host}/{token}?method=json&version=1", {"title": "Café"}),
        ("mmost://{host}/{token}", {"type": "nas", "format": "markdown"}),
    ],
)
async def test_apprise(run, url, wanted):
    token = new_token()
    async with run(keys={"nas": {"token": token, "role": "publish"}}) as daemon:
        host = daemon.url.removeprefix("http://")
        assert not await notify(url.format(host=host, token=new_token()), body="Refused")
        assert await notify(url.format(host=host, token=token), title="Café", body="Disk full")
        [event] = await events(daemon)
    assert event["body"].endswith("Disk full")
    assert {name: event[name] for name in wanted} == wanted


async def test_apprise_with_a_file_and_with_a_text_that_it_sends_as_one(run, tmp_path):
    (log := tmp_path / "log.txt").write_bytes(content := b"A line\n" * 1_500_000)
    async with run() as daemon:
        host = daemon.url.removeprefix("http://")
        for url in (
            f"apprise://{host}/{TOKEN}",
            f"apprise://{host}/{TOKEN}?method=json",
            f"ntfy://nas:{TOKEN}@{host}/t?mode=private",
        ):
            assert await notify(url, body="See the log", attach=str(log))
            event = await latest(daemon)
            assert event["body"] == "See the log"
            assert await files_of(daemon, event["id"]) == {"log.txt": content}
        assert await notify(f"ntfy://nas:{TOKEN}@{host}/t?mode=private", body="é" * 3000)
        assert await latest(daemon, "body") == ("é" * 3000,)


@asynccontextmanager
async def alertmanager(folder, receiver, repeat="4h"):
    program, address = require_program("prometheus-alertmanager"), f"127.0.0.1:{free_port()}"
    route = {"receiver": "tidings", "group_wait": "1ms", "group_interval": "200ms"}
    route |= {"repeat_interval": repeat}
    config = {"route": route, "receivers": [{"name": "tidings", **receiver}]}
    (folder / "alertmanager.yml").write_text(json.dumps(config))
    process = await asyncio.create_subprocess_exec(
        program,
        f"--config.file={folder}/alertmanager.yml",
        f"--storage.path={folder}/alertmanager",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
        env={},
    )
    try:
        async with httpx.AsyncClient(trust_env=False, verify=False) as http:

            async def report(**alert):
                async def is_taken():
                    with suppress(httpx.ConnectError):
                        reply = await http.post(f"http://{address}/api/v2/alerts", json=[alert])
                        return reply.is_success

                await eventually(is_taken)

            yield report
    finally:
        process.kill()
        await process.wait()


DISK = {
    "labels": {"alertname": "DiskFull", "severity": "critical"},
    "annotations": {"summary": "The disk is full"},
}


async def test_alertmanager_fires_repeats_and_resolves(run, provider, tmp_path):
    async def have_come(count):
        return len(await events(daemon)) >= count

    async with run() as daemon:
        webhook = {
            "url": f"{daemon.url}/v1/inbound/alertmanager",
            "http_config": {"authorization": {"credentials": TOKEN}},
        }
        async with alertmanager(tmp_path, {"webhook_configs": [webhook]}, "200ms") as report:
            await report(**DISK)
            await eventually(lambda: have_come(3))
            await report(**DISK, endsAt=datetime.now(UTC).isoformat())
            await eventually(lambda: len(provider.sent) == 2)
        assert (await daemon.get("/v1/alerts"))["items"] == []
    assert provider.titles == ["Firing: DiskFull", "Resolved: DiskFull"]
    firing = provider.sent[0].message
    assert (firing.priority, firing.body.text.splitlines()[0]) == ("critical", "The disk is full")


@asynccontextmanager
async def prometheus(folder, daemon, targets):
    """It scrapes the targets, and sends an alert for each that is down straight to the daemon."""
    rule = {"alert": "Down", "expr": "up == 0", "labels": {"severity": "critical"}}
    rules = {"groups": [{"name": "hosts", "rules": [rule]}]}
    tidings = {
        "authorization": {"credentials": TOKEN},
        "static_configs": [{"targets": [daemon.url.removeprefix("http://")]}],
    }
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "alerting": {"alertmanagers": [tidings]},
        "scrape_configs": [{"job_name": "hosts", "static_configs": targets}],
    }
    (folder / "rules.yml").write_text(json.dumps(rules))
    (folder / "prometheus.yml").write_text(json.dumps(config))
    process = await asyncio.create_subprocess_exec(
        require_program("prometheus"),
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/prometheus",
        f"--web.listen-address=127.0.0.1:{free_port()}",
        "--rules.alert.resend-delay=1s",
        env={},
    )
    try:
        yield
    finally:
        process.kill()
        await process.wait()


async def test_prometheus_itself_fires_and_resolves(run, provider, tmp_path):
    is_up = False

    async def serve_metrics(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        status = b"200 OK" if is_up else b"503 Down"
        writer.write(b"HTTP/1.0 %s\r\nContent-Type: text/plain\r\n\r\n" % status)
        writer.close()

    def told(status):
        daemon.clock.advance(max(time.time() - daemon.clock.now(), 0))
        infos = [event.alert for each in provider.sent for event in each.message.events]
        return sum(len(info.alerts) for info in infos if info.status == status)

    async with run() as daemon, await asyncio.start_server(serve_metrics, "127.0.0.1") as host:
        address = f"127.0.0.1:{host.sockets[0].getsockname()[1]}"
        targets = [{"targets": [address], "labels": {"host": name}} for name in "abc"]
        async with prometheus(tmp_path, daemon, targets):
            await eventually(lambda: told("firing") == 3, 60)
            assert len((await daemon.get("/v1/alerts"))["items"]) == 3
            is_up = True
            await eventually(lambda: told("resolved") == 3, 60)
        assert (await daemon.get("/v1/alerts"))["items"] == []
    assert told("firing") == 3
    assert provider.sent[0].message.priority == "critical"


async def test_alertmanagers_slack_sender(run, tmp_path):
    async with run() as daemon:
        slack = {"api_url": f"{daemon.url}/services/T/B/{TOKEN}", "text": "{{ .Status }}"}
        async with alertmanager(tmp_path, {"slack_configs": [slack]}) as report:
            await report(**DISK)
            [event] = await eventually(lambda: events(daemon))
    assert "DiskFull" in event["title"]
    assert event["body"] == "firing"
