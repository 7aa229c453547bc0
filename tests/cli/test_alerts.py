"""`alerts`, `mute`, `mutes`, `heartbeats` and `run`."""

import asyncio
import signal
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest

from tests.support.people import reload
from tests.support.scripted import scripted
from tests.support.site import eventually

FIRE = ("send", "Disk full", "--type", "backup.disk", "--alert", "disk")


@pytest.fixture
async def backup(site, daemon):
    await reload(site, daemon, heartbeats={"backup": {"every": "1d", "to": "ana"}})


async def test_an_alert_is_fired_listed_acknowledged_and_resolved(daemon, tidings, chat):
    await tidings(*FIRE, "--wait")
    again = await tidings(*FIRE, "--wait")
    assert (again.status, "open already" in again.out) == (0, True)
    assert "Disk full [firing, no news]" in (await tidings("events", "list")).words
    assert (await tidings("alerts", "ack", "disk")).status == 0
    [alert] = (await tidings("alerts", "--json")).json["items"]
    assert f"ana {alert['acknowledged_by']} Disk full" in (await tidings("alerts")).words
    await tidings("alerts", "resolve", "disk")
    await daemon.settle()
    assert chat.titles == ["Disk full", "Resolved: Disk full"]
    assert (await tidings("alerts")).words == "No open alerts."
    assert "no open alert" in (await tidings("alerts", "ack", "disk")).complaint(1)


async def test_a_mute_is_made_listed_and_ended(daemon, tidings, chat):
    made = await tidings("mute", "--type", "backup.*", "--for", "1h", "--reason", "move", "--json")
    await tidings(*FIRE)
    await daemon.settle()
    assert (await tidings("mutes")).words.endswith("types backup.* move")
    assert ("muted" in (await tidings("alerts")).words, chat.titles) == (True, [])
    await tidings("mutes", "end", made.json["id"])
    await daemon.settle()
    assert chat.titles == ["Disk full"]
    assert "--for" in (await tidings("mute", "--type", "a")).complaint(2)


async def start(*arguments):
    command = (sys.executable, "-m", "daemon", "run", *arguments)
    return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)


async def run(*arguments, stdin=b""):
    process = await start(*arguments)
    out, err = await asyncio.wait_for(process.communicate(stdin), 60)
    return process.returncode, out, err


@pytest.mark.slow
async def test_run_passes_everything_through_and_pings(daemon, backup, tidings, chat):
    script = ("--heartbeat", "backup", "--", "sh", "-c", "cat; echo no space >&2; exit 3")
    assert await run(*script, stdin=b"\xff in\n") == (3, b"\xff in\n", b"no space\n")
    await daemon.settle()
    assert "exit status 3 after" in chat.sent[0].message.body.plain
    assert "no space" in chat.sent[0].message.body.plain
    assert await run("--heartbeat", "backup", "--", "true") == (0, b"", b"")
    await daemon.settle()
    assert chat.titles == ["backup has failed", "Resolved: backup has run"]
    assert "backup up" in (await tidings("heartbeats")).words


@pytest.mark.slow
async def test_without_a_heartbeat_only_a_failure_is_told(daemon, chat):
    assert (await run("--to", "ana", "--", "true"))[0] == 0
    assert (await run("--to", "ana", "--", "no-such-program", "--password=x"))[0] == 127
    await daemon.settle()
    [sent] = chat.sent
    assert sent.message.title.startswith("no-such-program failed on ")
    assert "password" not in sent.message.body.plain


@pytest.mark.slow
@pytest.mark.parametrize(("trap", "status"), [("trap 'exit 7' TERM", 7), (":", -signal.SIGTERM)])
async def test_a_signal_reaches_the_command(daemon, backup, chat, trap, status):
    script = f"{trap}; echo ready; while :; do sleep 0.05; done"
    process = await start("--heartbeat", "backup", "--", "sh", "-c", script)
    assert await process.stdout.readline() == b"ready\n"
    process.terminate()
    await asyncio.wait_for(process.communicate(), 60)
    await daemon.settle()
    assert (process.returncode, chat.titles) == (status, ["backup has failed"])


@pytest.mark.slow
async def test_the_command_runs_although_the_daemon_is_down():
    status, out, err = await run("--heartbeat", "backup", "--", "echo", "done")
    assert (status, out) == (0, b"done\n")
    assert b'"backup" was not told' in err


@pytest.mark.slow
async def test_a_signal_ends_the_wait_for_the_daemon():
    process = await start("--heartbeat", "backup", "--", "sh", "-c", "echo $$; exit 3")
    job = Path("/proc", str(int(await process.stdout.readline())))
    await eventually(lambda: not job.exists())
    process.terminate()
    _, err = await asyncio.wait_for(process.communicate(), 4.5)
    assert (process.returncode, b'"backup" was not told' in err) == (3, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "title"),
    [(("--heartbeat", "backup"), "backup has failed"), (("--to", "ana", "--title", "No"), "No")],
)
async def test_a_job_that_ends_during_a_restart_is_heard(site, providers, options, title):
    tables = {
        "channels": {"chat": scripted()},
        "recipients": {"ana": {"addresses": {"chat": "@ana"}}},
        "heartbeats": {"backup": {"every": "1d", "to": "ana"}},
    }
    async with site.run(**tables):
        script = "echo ready; read go; echo $$; exit 3"
        process = await start("-c", str(site.path), *options, "--", "sh", "-c", script)
        assert await process.stdout.readline() == b"ready\n"
    process.stdin.write(b"\n")
    job = Path("/proc", str(int(await process.stdout.readline())))
    await eventually(lambda: not job.exists())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(process.wait(), 0.5)
    async with site.run(**tables) as daemon:
        assert await asyncio.wait_for(process.communicate(), 60) == (b"", b"")
        await daemon.settle()
    assert (process.returncode, providers["chat"].titles) == (3, [title])


@pytest.mark.slow
async def test_a_script_without_a_first_line_runs_and_what_it_leaves_running_lives_on(tmp_path):
    script, go = tmp_path / "job", tmp_path / "go"
    script.write_text(f"(until [ -e {go} ]; do sleep 0.05; done; echo late) & echo early\n")
    script.chmod(0o700)
    process = await start("--", str(script))
    try:
        assert await process.stdout.readline() == b"early\n"
        await eventually(lambda: process.returncode == 0)
    finally:
        go.touch()
    assert await asyncio.wait_for(process.communicate(), 60) == (b"late\n", b"")


@pytest.mark.slow
async def test_a_closed_output_is_no_obstacle():
    wrapped = f"{sys.executable} -m daemon run -- sh -c 'echo x; exit 3' <&- >&- 2>&-"
    process = await asyncio.create_subprocess_shell(wrapped)
    assert await asyncio.wait_for(process.wait(), 60) == 3
