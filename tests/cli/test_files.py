"""The commands that read or write files: init, check, types and backup."""

import asyncio
import re
import stat
import subprocess

import pytest

from daemon.app import running_daemon
from daemon.testing.process import write_config
from daemon.testing.smtp import SmtpStandIn
from tests.support.clock import ManualClock
from tests.support.programs import require_program
from tests.support.site import Api, bearer

TYPES = """
[category]
key = "board"
label = { en = "Board", fr = "Tableau" }

[types."board.posted"]
label = { en = "New note", fr = "Nouvelle note" }
schema = { type = "object", required = ["title"], properties = { title = { type = "string" } } }
example = { title = "Rota" }
text.en = { title = "New: {{ payload.title }}", body = "Have a **look**." }
text.fr = { title = "Nouveau : {{ payload.title }}", body = "À **voir**." }
"""


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


async def test_init_gives_a_config_that_works_at_once(tidings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIDINGS_SERVER__LISTEN", "127.0.0.1:0")
    assert (await tidings("init")).status == 0
    assert await tidings("check") == (0, "tidings.toml is valid.\n", "")
    token = tmp_path / "secrets/admin-token"
    assert mode(token) == mode(tmp_path / "tidings.toml") == 0o600
    async with running_daemon(tmp_path / "tidings.toml", ManualClock()) as services:
        assert services.current.setup.channels == {}
        ended = await tidings("send", "--wait", "Hello")
        assert (ended.status, ended.words) == (0, "sent inbox to admin: it is in the inbox")
        url = services.current.identity.local_url
        assert (await tidings("status", "--url", url, "--token", token.read_text())).status == 0


async def test_the_commented_settings_are_valid_too(tidings, tmp_path):
    await tidings("init", path := tmp_path / "tidings.toml")
    path.write_text(re.sub(r"(?m)^# (\[|\w+ = )", r"\1", path.read_text()))
    for name in ("scripts-token", "smtp-password", "telegram-token"):
        (tmp_path / "secrets" / name).write_text(f"123456:{name}")
    assert "\n[channels.push]" in path.read_text()
    assert await tidings("check", path) == (0, f"{path} is valid.\n", "")


async def test_init_for_systemd_keeps_the_token_out_of_the_config(tidings, tmp_path, monkeypatch):
    await tidings("init", "--systemd", path := tmp_path / "etc/tidings.toml")
    secrets = path.parent / "secrets"
    assert (mode(path), mode(secrets)) == (0o644, 0o700)
    assert (secrets / "admin-token").read_text().strip() not in path.read_text()
    assert "CREDENTIALS_DIRECTORY is not set" in (await tidings("check", path)).out
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(secrets))
    assert (await tidings("check", path)).status == 0


async def test_init_overwrites_nothing(tidings, tmp_path):
    await tidings("init", tmp_path)
    token = (tmp_path / "secrets/admin-token").read_text()
    (path := tmp_path / "tidings.toml").write_text("mine")
    assert "already there" in (await tidings("init", path)).complaint(1)
    assert (await tidings("init", "--config", tmp_path / "second.toml")).status == 0
    assert (path.read_text(), (tmp_path / "secrets/admin-token").read_text()) == ("mine", token)
    assert "Not a directory" in (await tidings("init", path / "x.toml")).complaint(1)


async def test_check_lists_all_problems_and_warnings_and_starts_nothing(site, tidings):
    site.configure(
        server={"lisen": "x"},
        channels={"mail": {"type": "email"}, "own": {"type": "no_such_module:Channel"}},
        routes=[{}],
    )
    ended = await tidings("check", "--config", site.path, "--json")
    assert (ended.status, ended.json["ok"]) == (1, False)
    assert {problem.split(": ")[1] for problem in ended.json["problems"]} == {
        "server.lisen",
        "channels.mail.host",
        "channels.mail.from",
        "channels.own.type",
    }
    assert "reaches nobody" in ended.json["warnings"][0]
    assert list(site.folder.iterdir()) == [site.path]


async def test_check_fails_on_a_broken_plugin_alone_and_on_a_missing_file(site, tidings):
    assert "cannot be read" in (await tidings("check", site.path)).out
    site.configure(channels={"own": {"type": "no_such_module:Channel"}})
    ended = await tidings("check", site.path)
    assert ended.status == 1
    assert "channels.own.type" in ended.out


@pytest.fixture
async def typed(site):
    (site.folder / "types").mkdir()
    (site.folder / "types/board.toml").write_text(TYPES)
    async with SmtpStandIn() as smtp:
        site.configure(server={"types_dir": "types"}, channels={"mail": smtp.settings})
        yield site


async def test_types_read_the_same_with_and_without_a_daemon(typed, tidings):
    socket, html = typed.state_dir / "control.sock", typed.folder / "mail.html"
    lines = [
        ["types", "list", "--language", "FR"],
        ["types", "list", "--json"],
        ["types", "preview", "board.posted", "-l", "fr", "--payload", '{"title": "[b]"}'],
        ["types", "preview", "board.postd"],
        ["types", "preview", "board.posted", "--payload", "{}"],
    ]
    offline = [await tidings(*line, "--config", typed.path) for line in lines]
    assert "board.posted Tableau en fr Nouvelle note" in offline[0].words
    assert "inbox (fr) Nouveau : [b] À voir. mail (fr)" in offline[2].words
    assert 'the nearest is "board.posted"' in offline[3].complaint(1)
    assert "title" in offline[4].complaint(1)
    async with typed.run():
        assert [await tidings(*line, "--socket", socket) for line in lines] == offline
        await tidings("types", "preview", "board.posted", "--socket", socket, "--html", html)
        explained = await tidings("explain", "--type", "board.posted", "--socket", socket)
    assert re.search("<strong[^>]*>look</strong>", html.read_text())
    assert "title" in explained.complaint(1)


async def test_types_name_what_is_missing(typed, tidings):
    line = ("types", "preview", "board.posted", "--config", typed.path)
    assert "--language" in (await tidings(*line, "--language", "french!")).complaint(2)
    typed.configure(channels={})
    assert "sends HTML" in (await tidings(*line, "--html", typed.folder / "x")).complaint(1)
    typed.configure(typo={}, other={})
    assert "lists 1 more" in (await tidings(*line)).complaint(1)


async def test_a_restored_backup_has_the_same_history_push_key_and_token(tidings, tmp_path):
    config, archive = tmp_path / "tidings.toml", tmp_path / "backup.tar.gz"

    async def facts(services, token):
        api = Api(services.current.identity.local_url)
        async with api.http:
            api.http.headers.update(bearer(token))
            return await api.get("/v1/events"), await api.get("/v1/push-key")

    def start(folder):
        server = {"listen": "127.0.0.1:0", "state_dir": folder}
        push = {"type": "webpush", "subject": "mailto:ops@example.org"}
        write_config(config, {"server": server, "channels": {"push": push}})
        return running_daemon(config, ManualClock())

    async with start("old") as services:
        token = (tmp_path / "old/admin-token").read_text().strip()
        await tidings("send", "Kept", "--config", config)
        before = await facts(services, token)
        ended = await tidings("backup", archive, "--config", config, "--json")
    assert (ended.json["bytes"], mode(archive)) == (archive.stat().st_size, 0o600)
    (tmp_path / "new").mkdir()
    subprocess.run([require_program("tar"), "-xzf", archive, "-C", tmp_path / "new"], check=True)
    async with start("new") as services:
        assert await facts(services, token) == before
    assert [event["body"] for event in before[0]["items"]] == ["Kept"]


async def test_a_backup_that_breaks_off_leaves_the_earlier_one(tidings, tmp_path):
    async def half_a_reply(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/gzip\r\n")
        writer.write(b"Content-Length: 100\r\n\r\nhalf")
        writer.close()

    (archive := tmp_path / "backup.tar.gz").write_text("earlier")
    async with await asyncio.start_server(half_a_reply, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        assert "no answer" in (await tidings("backup", archive, "--url", url)).complaint(3)
    assert (list(tmp_path.iterdir()), archive.read_text()) == ([archive], "earlier")


async def test_backup_needs_a_file_it_can_write(daemon, tidings, tmp_path):
    assert "not a regular file" in (await tidings("backup", tmp_path)).complaint(2)
    assert "cannot write" in (await tidings("backup", tmp_path / "gone/x")).complaint(1)
