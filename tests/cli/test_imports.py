"""The sending commands load none of what makes a start slow."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from tests.support.site import ADMIN_TOKEN

HEAVY = {
    *("aiohttp", "anyio", "asyncio", "httpx", "importlib.metadata", "pydantic", "pydantic_core"),
    *("rich", "sqlite3", "structlog", "daemon.app", "daemon.config.settings", "daemon.cli.serve"),
}
SEND = ["-m", "daemon", "send", "Hi", "-t", "Title", "--to", "ana", "-p", "high", "--at", "1s"]
SENDMAIL = ["-m", "daemon", "sendmail", "-i", "root"]
SCRIPT = ["-c", "from daemon.cli.sendmail import main; main()", "-i", "root"]
COMMANDS = {
    "send": SEND,
    "send --attach": [*SEND, "--attach", __file__],
    "sendmail": SENDMAIL,
    "tidings-sendmail": SCRIPT,
}


async def modules_of(*arguments, **variables):
    """Runs Python to a good end, and returns the names of the modules that it imported."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-X", "importtime", *arguments),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
        cwd=Path(__file__).parents[2],
        env=os.environ | variables,
    )
    _, errors = await process.communicate(b"Subject: Hi\n\nText\n")
    assert process.returncode == 0, errors.decode()[-500:]
    loaded = {line.rpartition("|")[2].strip() for line in errors.decode().splitlines()}
    assert "daemon.cli.client" in loaded
    return loaded


@pytest.mark.parametrize("name", COMMANDS)
async def test_by_url_or_by_the_config_file(name, daemon, site):
    command = COMMANDS[name]
    loaded = await asyncio.gather(
        modules_of(*command, TIDINGS_URL=daemon.url, TIDINGS_TOKEN=ADMIN_TOKEN),
        modules_of(*command, "--url", daemon.url, "--token", ADMIN_TOKEN),
        modules_of(*command, "--config", site.path),
        modules_of(*command, TIDINGS_SERVER__STATE_DIR=str(site.state_dir)),
    )
    assert not set().union(*loaded) & HEAVY
    assert len((await daemon.get("/v1/events"))["items"]) == len(loaded)


async def test_a_job_with_a_heartbeat(daemon):
    assert not await modules_of("-m", "daemon", "run", "--heartbeat", "job", "--", "true") & HEAVY


async def test_into_the_spool_and_without_typer(site):
    site.configure()
    (spool := site.state_dir / "spool").mkdir(parents=True)
    loaded = await modules_of(*SCRIPT, "--config", site.path)
    assert not loaded & {*HEAVY, "typer"}
    assert len(list(spool.iterdir())) == 1
