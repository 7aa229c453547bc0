"""`tidings keys new` and the sendmail command."""

import json
import re
import sys
import tomllib

import pytest
from typer.testing import CliRunner

from daemon.cli.root import app
from tests.compat.support import TOKEN, events, free_port, latest
from tests.support.site import bearer

# What the `tidings-sendmail` script runs.
SCRIPT = (sys.executable, "-c", "from daemon.cli.sendmail import main; main()")
SUBCOMMAND = (sys.executable, "-m", "daemon", "sendmail")
FROM_CRON = (
    "From: root (Cron Daemon)\nTo: root\nSubject: Cron <root@nas> backup\n"
    "Content-Type: text/plain; charset=UTF-8\nX-Cron-Env: <SHELL=/bin/sh>\n\nCafé\n.\nafter\n"
).encode()


def tidings(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_a_new_key_is_printed_with_its_table():
    output = tidings("keys", "new", 'my "nas".2').stdout
    token = re.search(r"Token: (A[A-Za-z0-9]{14})\n", output)[1]
    table = tomllib.loads(output[output.index("[keys") :])
    assert table == {"keys": {'my "nas".2': {"token": token, "role": "publish"}}}
    assert token not in tidings("keys", "new", "nas").stdout


async def test_an_appended_key_works_after_a_reload_and_is_never_doubled(run, site):
    async with run() as daemon:
        key = json.loads(tidings("keys", "new", "kuma", "--append", site.path, "--json").stdout)
        written = site.path.read_text()
        again = tidings("keys", "new", "kuma", "--append", site.path)
        await daemon.post("/v1/reload")
        await daemon.sender.post("/message", json={"message": "Up"}, headers=bearer(key["token"]))
        assert await latest(daemon, "type") == ("kuma",)
    assert (again.exit_code, site.path.read_text()) == (1, written)
    assert "already has keys.kuma" in again.stderr


@pytest.mark.parametrize("written", ["[server", "keys = { a = { token = 'x' } }"])
def test_a_file_that_would_break_is_left_alone(tmp_path, written):
    (path := tmp_path / "tidings.toml").write_text(written)
    assert tidings("keys", "new", "nas", "--append", path).exit_code == 1
    assert path.read_text() == written


@pytest.fixture
def settings(tmp_path):
    def write(url, token=TOKEN):
        (path := tmp_path / "sendmail.toml").write_text(f'url = "{url}"\ntoken = "{token}"\n')
        return {"TIDINGS_SENDMAIL_CONFIG": str(path)}

    return write


@pytest.mark.parametrize(
    ("command", "options", "body"),
    [
        (SCRIPT, "-FCronDaemon -i -B8BITMIME -oem root", "Café\n.\nafter"),
        (SUBCOMMAND, "-FCronDaemon -oi -odi -oem -t -fhost@example.org", "Café\n.\nafter"),
        (SCRIPT, "-t -f root -- root", "Café\n.\nafter"),
    ],
)
async def test_sendmail_as_cron_calls_it(run, execute, settings, command, options, body):
    async with run() as daemon:
        env = settings(daemon.url)
        assert await execute(*command, *options.split(), stdin=FROM_CRON, env=env) == (0, "")
        [event] = await events(daemon)
    assert (event["type"], event["title"], event["body"]) == ("nas", "Cron <root@nas> backup", body)
    assert event["payload"] == {"from": "root (Cron Daemon)", "to": "root"}


@pytest.mark.parametrize("lines", [330, 9000])
async def test_sendmail_keeps_both_ends_of_a_long_log(run, site, execute, lines):
    mail = FROM_CRON + ("é" * 11 + "x" * 1000 + "\n").encode() * lines + b"FATAL: disk full\n"
    async with run() as daemon:
        socket = site.state_dir / "control.sock"
        assert await execute(*SCRIPT, "-i", "--socket", socket, stdin=mail) == (0, "")
        kind, body, note = await latest(daemon, "type", "body", "note")
    assert kind == "local"
    assert (body[:4], body.count("[…]"), body[-16:]) == ("Café", 1, "FATAL: disk full")
    assert "the middle of its text" in note


async def test_sendmail_keeps_piped_text_but_for_a_final_dot(run, execute, settings):
    text = "Host: nas\nDate: today\nError: disk full\n.\n./lost+found"
    async with run() as daemon:
        piped, env = f"{text}\n.\n".encode(), settings(daemon.url)
        assert await execute(*SCRIPT, "root", stdin=piped, env=env) == (0, "")
        assert await latest(daemon, "title", "body") == ("", text)


async def test_sendmail_ends_with_sendmails_statuses(run, execute, settings, tmp_path):
    async with run() as daemon:
        env = settings(daemon.url, "wrong")
        assert (await execute(*SCRIPT, stdin=FROM_CRON, env=env))[0] == 69
        assert (await execute(*SCRIPT, "-bs", env=env))[0] == 64
        assert (await execute(*SCRIPT, "-C", tmp_path / "absent.toml", env=env))[0] == 78
    env = settings(f"http://127.0.0.1:{free_port()}")
    status, output = await execute(*SCRIPT, stdin=FROM_CRON, env=env)
    assert status == 75
    assert "no answer from" in output
