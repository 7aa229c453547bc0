"""The units under systemd's own checkers, and the daemon's side of its protocol.

No systemd is booted: the tests run the units' commands and stand in for its notification socket.
"""

import asyncio
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.programs import require_program
from tests.support.scripted import scripted
from tests.support.site import eventually

UNITS = Path(__file__).parents[1] / "systemd"
DAEMON, FAILURE = "tidings.service", "tidings-failure@.service"


def unit_text(name):
    """With the command where it is installed here."""
    command = Path(sys.executable).with_name("tidings")
    return (UNITS / name).read_text().replace("/opt/tidings/bin/tidings", str(command))


def setting(name, key):
    [value] = re.findall(rf"(?m)^{key}=(.*)", unit_text(name).replace("\\\n", " "))
    return value


async def execute(name, key, specifiers, env=None):
    """Runs one of a unit's commands, with its words expanded as systemd would."""
    words = [
        re.sub(r"%\w|\$\$", lambda found: str((specifiers | {"$$": "$"})[found[0]]), word)
        for word in shlex.split(setting(name, key))
    ]
    return await asyncio.to_thread(
        subprocess.run, words, env=env, capture_output=True, text=True, timeout=60
    )


def analyze(folder, unit, *arguments):
    for name in (DAEMON, FAILURE):
        (folder / name).write_text(unit_text(name))
    line = [require_program("systemd-analyze"), *arguments, folder / unit]
    return subprocess.run(line, capture_output=True, text=True, timeout=60)


@pytest.mark.slow
@pytest.mark.parametrize("unit", [DAEMON, "tidings-failure@backup.service.service"])
def test_systemd_understands_every_line(tmp_path, unit):
    ended = analyze(tmp_path, unit, "verify", "--recursive-errors=no")
    assert (ended.returncode, ended.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize("unit", [DAEMON, FAILURE])
def test_the_exposure_is_under_two(tmp_path, unit):
    ended = analyze(tmp_path, unit, "security", "--offline=true", "--threshold=19")
    assert ended.returncode == 0, ended.stdout + ended.stderr


class Manager:
    """What the daemon tells systemd: each datagram as a dict."""

    def __init__(self):
        self.told = []

    def hear(self, data):
        self.told.append(dict(line.split("=", 1) for line in data.decode().split("\n")))

    def all(self, key):
        return [each[key] for each in self.told if key in each]

    @property
    def states(self):
        return [k for each in self.told for k in each if k in ("READY", "RELOADING", "STOPPING")]


@pytest.fixture
async def manager(monkeypatch):
    address = f"tidings-test-{os.getpid()}-{time.monotonic_ns()}"
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    listener.bind(f"\0{address}")
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{address}")
    monkeypatch.setenv("WATCHDOG_USEC", "150000")
    manager, loop = Manager(), asyncio.get_running_loop()
    with listener:
        loop.add_reader(listener, lambda: manager.hear(listener.recv(4096)))
        yield manager
        loop.remove_reader(listener)


@pytest.fixture
def runtime_root(tmp_path, monkeypatch):
    """The units' `%t`."""
    folder = tmp_path / "run" / setting(DAEMON, "RuntimeDirectory")
    folder.mkdir(parents=True)
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(folder))
    return folder.parent


async def test_the_daemon_tells_of_its_start_its_reloads_and_its_end(site, manager, runtime_root):
    async with site.spawn() as daemon:
        await eventually(lambda: manager.states == ["READY"])
        assert {"READY": "1", "STATUS": "0 queued, 0 dead"} in manager.told
        await eventually(lambda: manager.all("WATCHDOG"))

        before = time.monotonic_ns() // 1000
        assert (await execute(DAEMON, "ExecReload", {"%t": runtime_root})).returncode == 0
        [reloading] = await eventually(lambda: [t for t in manager.told if "RELOADING" in t])
        assert before <= int(reloading["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000

        site.path.write_text("[server")
        failed = await execute(DAEMON, "ExecReload", {"%t": runtime_root})
        assert failed.returncode == 1
        assert "is not valid TOML" in failed.stdout
        await eventually(lambda: "the last reload failed" in manager.all("STATUS")[-1])

        daemon.process.send_signal(signal.SIGHUP)
        await eventually(lambda: manager.states.count("READY") == 4)
        assert await daemon.process.stop() == 0
    await eventually(lambda: "STOPPING" in manager.states)
    assert manager.states == ["READY", *["RELOADING", "READY"] * 3, "STOPPING"]


async def test_the_watchdog_is_not_fed_once_a_worker_has_died(site, manager):
    async with site.run(channels={"chat": scripted()}) as daemon:
        await eventually(lambda: len(manager.all("WATCHDOG")) >= 2)
        daemon.services.dispatchers.by_channel["chat"].is_done = True
        await eventually(lambda: any("is not running" in line for line in manager.all("STATUS")))
        manager.told.clear()
        await eventually(lambda: len(manager.all("STATUS")) >= 3)
        assert manager.all("WATCHDOG") == []


@pytest.mark.slow
async def test_a_blank_credential_ends_in_the_status_that_stops_restarts(site, manager, tmp_path):
    name, default = setting(DAEMON, "SetCredential").split(":")
    (tmp_path / name).write_text(default.encode().decode("unicode_escape"))
    site.configure(keys={"admin": {"token": {"file": f"$CREDENTIALS_DIRECTORY/{name}"}}})
    line = setting(DAEMON, "ExecStart").replace("/etc/tidings/tidings.toml", str(site.path))
    env = os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)}
    ended = await asyncio.to_thread(
        subprocess.run, shlex.split(line), env=env, capture_output=True, text=True, timeout=60
    )
    assert ended.returncode == int(setting(DAEMON, "RestartPreventExitStatus"))
    assert "admin-token is empty" in ended.stderr
    assert manager.told == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("journal", "ending"),
    [
        (b"", ""),
        (b"noise\n" * 500 + "€".encode() * 10**6 + b"\ncaf\xe9\x00\nlast\n", "caf\ufffd\x00\nlast"),
    ],
    ids=["empty", "huge and not UTF-8"],
)
async def test_the_failure_unit_sends_the_last_journal_lines(site, runtime_root, journal, ending):
    (site.folder / "journal").write_bytes(journal)
    journalctl = site.folder / "journalctl"
    journalctl.write_text('#!/bin/sh\ncd "$(dirname "$0")"; printf %s "$1" >asked; cat journal\n')
    journalctl.chmod(0o755)
    unit = r"-mnt-my\x2ddisk.mount"
    env = os.environ | {"PATH": f"{site.folder}:{os.defpath}"}
    async with site.run() as daemon:
        specifiers = {"%i": unit, "%H": "db1", "%t": runtime_root}
        ended = await execute(FAILURE, "ExecStart", specifiers, env)
        assert ended.returncode == 0
        [event] = (await daemon.get("/v1/events"))["items"]
    assert (site.folder / "asked").read_text() == f"--unit={unit}"
    assert (event["type"], event["priority"]) == ("systemd.unit.failed", "high")
    assert event["title"] == f"{unit} failed on db1"
    assert event["body"].endswith(ending)
    assert ("[…]" in event["body"]) == bool(journal)
