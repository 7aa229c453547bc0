"""The manual's `tidings` and `curl` lines, run page by page against stand-ins on loopback."""

import asyncio
import os
import re
import sys
import time
import tomllib
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import pytest

from daemon.testing.process import DaemonProcess
from tests.support import manual
from tests.support.ntfy import TOKEN, NtfyStandIn
from tests.support.programs import require_program
from tests.support.providers import run_with_providers
from tests.support.site import ADMIN_TOKEN, eventually
from tests.support.terminal import python_on_terminal

# `test_docs.py` only parses these. The README's test runs `init` and `serve`.
NOT_RUN = {"init", "serve", "migrate"}
# The first two have tests of their own, and the third's commands are for a container.
ELSEWHERE = {"README.md", "docs/applications.md", "docs/container.md"}
PAGES = [
    page
    for page in manual.PAGES
    if manual.name_of(page) not in ELSEWHERE and any(manual.commands(page, "tidings", "curl"))
]
# `run` and `ask` handle signals, which a thread cannot.
TIDINGS = (sys.executable, "-m", "daemon")
DAEMON_URL = re.compile(r"^(http://127\.0\.0\.1:8470|https://notify\.example\.org)(?=/)")


async def run_program(*words):
    env = os.environ | {"PYTHONPATH": str(manual.ROOT), "NO_PROXY": "*", "no_proxy": "*"}
    process = await asyncio.create_subprocess_exec(
        *words, env=env, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def test_the_readmes_first_message_arrives(tidings, tmp_path, monkeypatch):
    init, serve, send = manual.commands(manual.README, "tidings")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(manual.ROOT))
    monkeypatch.setenv("TIDINGS_SERVER__LISTEN", "127.0.0.1:0")
    async with NtfyStandIn() as ntfy:
        async with python_on_terminal("from daemon.cli import main; main()", *init[1:]) as terminal:
            await terminal.answer("Your name", "Ana")
            await terminal.answer("Mail provider", "-")
            await terminal.answer("Bot token", "-")
            await terminal.answer("The topic's URL", f"{ntfy.url}/desk")
            await terminal.answer("Access token", TOKEN)
            assert await terminal.status() == 0, terminal.screen

        assert serve[1:-1] == ["serve", "--config"]
        async with DaemonProcess(Path(serve[-1])):
            sent = await tidings(*send[1:])

    assert sent.status == 0, sent
    assert ntfy.received[-1]["title"] == send[send.index("--title") + 1]
    assert ntfy.received[-1]["message"] == send[-1]


class Reader:
    """Types a page's commands, with real values in place of its placeholders."""

    def __init__(self, daemon, site, tidings):
        self.daemon, self.site, self.tidings = daemon, site, tidings
        self.last_id = None

    async def type(self, program, *words):
        words = [self.fill_in(word) for word in words]
        if program == "curl":
            await self.curl(words)
        elif words[0] == "run":
            await self.wrap_job(words)
        elif words[0] == "ask":
            await self.ask(words)
        elif words[:2] == ["bounces", "clear"]:
            await self.clear_what_is_not_blocked(words)
        else:
            await self.command(words)

    async def command(self, words):
        if words[0] == "restore" and "--state-dir" not in words:
            words += ["--state-dir", "restored"]  # The daemon's own is in use.
        ended = await self.tidings(*words, input="What a pipe would give")
        assert ended.status == 0, (words, ended)
        if words[0] in ("send", "mute") and "--wait" not in words:
            self.last_id = re.search(r"\d{6,}", ended.out)[0]

    def fill_in(self, word):
        if word == "ID":
            return self.last_id
        if word.startswith(("/etc/", "/var/")) and " " not in word:
            return str(self.site.folder / Path(word).name)
        word = word.replace("Bearer $SESSION", self.daemon.sessions["ana"]["Authorization"])
        word = word.replace("$TOKEN", ADMIN_TOKEN).replace("?after=$CURSOR", "")
        word = word.replace("2030-", f"{time.gmtime().tm_year + 2}-")  # It stands for the future.
        return DAEMON_URL.sub(self.daemon.url, word)

    async def curl(self, words):
        [url] = [word for word in words if "://" in word]
        assert url.startswith(f"{self.daemon.url}/")
        status, output = await run_program("curl", "-sS", "--fail-with-body", *words)
        assert status == 0, (words, output)

    async def wrap_job(self, words):
        """`true` stands in for a real job."""
        start = words.index("--") + 1
        job = words[start:] if words[start] == "sh" else ["true"]
        status, output = await run_program(*TIDINGS, *words[:start], *job)
        assert (status, output) == await run_program(*job), words

    async def ask(self, words):
        async def questions():
            found = (await self.daemon.get("/v1/events"))["items"]
            return [event for event in found if event["actions"]]

        asking = asyncio.create_task(run_program(*TIDINGS, *words))
        [question] = await eventually(questions, 120)
        path, session = f"/v1/events/{question['id']}/answer", self.daemon.sessions["ana"]
        await self.daemon.post(path, {"answer": "yes"}, headers=session)
        assert await asking == (0, "yes\n")

    async def clear_what_is_not_blocked(self, words):
        assert "blocked" in (await self.tidings(*words)).complaint(1)


@pytest.mark.parametrize("page", PAGES, ids=manual.name_of)
async def test_a_pages_commands_work_in_order(page, site, tidings, monkeypatch):
    require_program("curl")
    monkeypatch.chdir(site.folder)
    monkeypatch.setenv("TIDINGS_CONFIG", str(site.path))
    monkeypatch.setattr("daemon.ops.logs._handler.emit", lambda record: None)
    (site.folder / "gate.jpg").write_bytes(b"\xff\xd8\xff a snapshot")
    for members in manual.blocks(page, "csv"):
        (site.folder / "members.csv").write_text(members)
    heartbeats = {}
    for sample in manual.blocks(page, "toml"):
        heartbeats |= tomllib.loads(sample).get("heartbeats", {})

    async with run_with_providers(
        site,
        server={"types_dir": str(manual.ROOT / "examples/types/board")},
        keys={"nas": {"token": "the-nas-token"}},
        recipients={"admin": {"addresses": {"email": "admin@example.org"}, "groups": ["ops"]}},
        routes=[{"unaddressed": True, "to": ["admin"]}],
        heartbeats=heartbeats,
    ) as daemon:
        reader = Reader(daemon, site, tidings)
        for words in manual.commands(page, "tidings", "curl"):
            if words[1] not in NOT_RUN:
                await reader.type(*words)
