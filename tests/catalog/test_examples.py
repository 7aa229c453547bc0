"""The example catalogs, and the example `notify()`."""

import asyncio
import importlib.util
import socket
import sys
from pathlib import Path

import pytest

from daemon.ops.previews import preview_type
from tests.catalog.support import DOCUMENT
from tests.routing.support import inbox_titles
from tests.support.site import ADMIN_TOKEN

EXAMPLES = Path(__file__).parents[2] / "examples"
PEOPLE = {
    "ana": {"name": "Ana", "groups": ["members"]},
    "bob": {"language": "fr", "groups": ["members", "followers-of-ana"]},
}


def run(site, catalog):
    return site.run(server={"types_dir": str(EXAMPLES / "types" / catalog)}, recipients=PEOPLE)


@pytest.mark.parametrize("catalog", ["social", "board"])
async def test_every_example_type_speaks_english_and_french(site, catalog):
    async with run(site, catalog) as daemon:
        setup = daemon.services.current.setup
        assert len(setup.catalog.types) >= 4
        for name in setup.catalog.types:
            english, french = (preview_type(setup, name, each)[0] for each in ("en", "fr"))
            assert (english.language, french.language) == ("en", "fr")
            assert english.title != french.title


async def test_the_social_site(site):
    async with run(site, "social") as daemon:
        await daemon.send(type="follow.requested", actor="bob", to="ana", subject=DOCUMENT)
        assert (await daemon.get("/v1/recipients/ana/inbox"))["open"] == 1
        for visibility in ("private", "followers"):
            payload = {"name": "Run", "metres": 10460, "started_at": "2026-05-03T06:30:00Z"}
            payload["visibility"] = visibility
            await daemon.send(type="activity.published", actor="ana", payload=payload)
        [row] = (await daemon.get("/v1/recipients/bob/inbox"))["items"]
        assert row["body"] == "10,5 km le 3 mai 2026 à 06:30."


async def test_the_notice_board(site):
    async with run(site, "board") as daemon:
        payload = {"title": "Rota", "status": "released", "assignee": "bob"}
        for name in ("task.assigned", "task.unassigned", "board.document.created"):
            await daemon.send(type=name, actor="ana", subject=DOCUMENT, payload=payload)
        await daemon.advance(1800)
        assert await inbox_titles(daemon, "bob") == ["Nouveau : Rota"]
        assert await inbox_titles(daemon, "ana") == []


@pytest.fixture
def client(monkeypatch):
    spec = importlib.util.spec_from_file_location("notify", EXAMPLES / "notify.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.PAUSES = (0, 0)
    monkeypatch.setenv("TIDINGS_TOKEN", ADMIN_TOKEN)
    monkeypatch.setenv("no_proxy", "*")
    return module


async def test_notify_sends_in_order_and_logs_what_is_refused(site, client, monkeypatch, caplog):
    async with run(site, "social") as daemon:
        monkeypatch.setenv("TIDINGS_URL", daemon.url)
        client.notify("activity.published", payload={})
        for n in range(5):
            client.notify("note", title=str(n), to="ana")
        assert await asyncio.to_thread(client.flush, 30)
        assert await inbox_titles(daemon, "ana") == list("43210")
        assert "activity.published was not sent: 422" in caplog.text


async def test_notify_hands_over_what_waits_before_a_script_exits(site):
    async with run(site, "social") as daemon:
        script = "from notify import notify; notify('follow.approved', to='bob', actor='ana')"
        env = {"TIDINGS_URL": daemon.url, "TIDINGS_TOKEN": ADMIN_TOKEN}
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-BSc", script, env=env, cwd=EXAMPLES
        )
        assert await process.wait() == 0
        assert await inbox_titles(daemon, "bob") == ["Ana a accepté votre demande"]


def test_notify_neither_waits_nor_raises_nor_hoards(client, monkeypatch, caplog):
    client.MOST_WAITING = 2
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("TIDINGS_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        for name in ("first", "second", "third"):
            client.notify(name)
        assert "third was not sent" in caplog.text
        assert "first was not sent" not in caplog.text
    assert client.flush(30)
    assert "first was not sent" in caplog.text
    assert ADMIN_TOKEN not in caplog.text
    monkeypatch.delenv("TIDINGS_TOKEN")
    client.notify("fourth")
    assert "TIDINGS_TOKEN" in caplog.text
