import asyncio
import json
import os
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from daemon.cli.root import app
from tests.support.scripted import scripted


class Ended(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def words(self):
        """The output without the padding of its tables."""
        return " ".join(self.out.split())

    def complaint(self, status):
        """The one line with which it must have failed."""
        assert self.status == status, self
        [line] = self.err.splitlines()
        assert "unexpected" not in line
        return line


@pytest.fixture(autouse=True)
def no_other_daemon(monkeypatch, tmp_path):
    """Every place where a command looks for a daemon is inside the test's folder."""
    for name in list(os.environ):
        if name.startswith("TIDINGS_") or name in ("RUNTIME_DIRECTORY", "STATE_DIRECTORY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg"))
    monkeypatch.setattr("daemon.cli.socket_discovery.SYSTEMD_RUNTIME_DIR", tmp_path / "run")


@pytest.fixture
def tidings():
    """Runs a command in a thread, while the test's loop serves the daemon."""

    async def run(*arguments, input=None):
        result = await asyncio.to_thread(
            CliRunner().invoke, app, list(map(str, arguments)), input, catch_exceptions=False
        )
        return Ended(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
async def daemon(site, monkeypatch):
    """Commands find it by TIDINGS_CONFIG. Its log is off, since it shares their standard error."""
    monkeypatch.setenv("TIDINGS_CONFIG", str(site.path))
    monkeypatch.setattr("daemon.ops.logs._handler.emit", lambda record: None)
    async with site.run(
        channels={"chat": scripted()},
        recipients={"ana": {"addresses": {"chat": "@ana"}}, "ben": {"addresses": {"chat": "@ben"}}},
        routes=[{"types": ["backup.*"], "to": ["ana"]}],
    ) as running:
        yield running


@pytest.fixture
def chat(providers):
    return providers["chat"]
