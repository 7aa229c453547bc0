import os
import pty
import re
import select
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from daemon.cli.demo.scenario import BEFORE, DURING, QUESTION


@contextmanager
def demo(folder, setup="", **streams):
    """The real command, without the pauses that are there for people."""
    lines = ["from daemon.cli import main", "from daemon.cli.demo import scenario"]
    code = "\n".join([*lines, "scenario.PAUSE_SECONDS = 0", setup, "main()"])
    # Settings meant for a real installation must not reach the demo's daemon.
    env = os.environ | {"TMPDIR": str(folder), "TIDINGS_SERVER__LISTEN": "x", "TERM": "xterm"}
    with subprocess.Popen([sys.executable, "-c", code, "demo"], env=env, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()
    assert list(folder.iterdir()) == []


PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def test_the_scenario_runs_in_plain_lines_and_ends_by_itself(tmp_path):
    with demo(tmp_path, **PIPES) as process:
        out, err = process.communicate(timeout=120)
    assert (process.returncode, err) == (0, "")
    assert "\x1b" not in out
    outage, recovery = out.split("The mail server goes down")[1].split("The mail server is back")
    assert re.search("Email +breaker open", outage)
    assert set(re.findall("Telegram +arrived: (.*)", outage)) >= set(DURING)
    assert set(re.findall("Web Push +arrived: (.*)", out)) >= {*BEFORE, *DURING}
    assert sorted(re.findall("Email +arrived: (.*)", recovery)) == sorted([*DURING, QUESTION])
    assert 'The sender reads "open"' in recovery


def test_it_fails_if_the_backlog_does_not_arrive(tmp_path):
    never_back = """
from daemon.testing.smtp import SmtpStandIn
start = SmtpStandIn.start
async def start_once(self):
    if self.port:
        scenario.TIMEOUT_SECONDS = 0.5
    else:
        await start(self)
SmtpStandIn.start = start_once
"""
    with demo(tmp_path, never_back, **PIPES) as process:
        _, err = process.communicate(timeout=120)
    assert process.returncode == 1
    assert err == "tidings: the demo failed: the backlog did not arrive\n"


def test_a_signal_in_the_middle_stops_its_daemon_too(tmp_path):
    with demo(tmp_path, **PIPES) as process:
        link = next(line for line in process.stdout if line.startswith("Inbox:")).split()[1]
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert (process.returncode, err) == (130, "")
    with pytest.raises(httpx.ConnectError):
        httpx.get(link, trust_env=False)


def try_the_settings(url, sign_in_path):
    with httpx.Client(base_url=url, headers={"Tidings-Page": "1"}, trust_env=False) as browser:

        def is_connected():
            channels = browser.get("/v1/me").json()["channels"]
            return next(each["connected"] for each in channels if each["id"] == "telegram")

        browser.get(sign_in_path)
        types = browser.get("/v1/me/types").json()["items"]
        assert "comment.added" in [each["type"] for each in types if not each["declared"]]
        assert len(browser.get("/v1/types").json()["items"]) == 6

        browser.delete("/v1/me/connections/telegram")
        assert not is_connected()
        link = browser.post("/v1/me/connections/telegram").json()["url"]
        assert link.startswith("http://127.0.0.1:")
        browser.post(link, data={"press": "start"}, timeout=60)
        assert is_connected()


def test_on_a_terminal_it_stays_up_until_enter(tmp_path):
    ours, theirs = pty.openpty()
    with (
        os.fdopen(ours, "r+b", 0) as terminal,
        demo(tmp_path, stdin=theirs, stdout=theirs) as process,
    ):
        os.close(theirs)
        shown = b""
        while b"Enter ends it" not in shown:
            assert select.select([terminal], [], [], 60)[0], shown
            shown += terminal.read(65536)
        url = re.search(rb"(http://[\d.:]+)/app/login/", shown)[1].decode()
        assert f"{url}/admin/login/".encode() in shown
        assert b"Email: 9 arrived" in shown
        try_the_settings(url, re.search(rb"/app/login/[\w-]+", shown)[0].decode())
        terminal.write(b"\n")
        assert process.wait(60) == 0
