"""Times `tidings send` and `tidings-sendmail`, from start to exit, against those of release 0.1."""

import os
import resource
import sys
import time
from collections.abc import AsyncIterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio

from benchmarks.plan import Plan, Sample
from benchmarks.programs import temporary_folder
from benchmarks.release import COMMIT, environment_for, release
from benchmarks.results import Result, at_most, compared
from benchmarks.tidings import TOKEN, tidings

_CALLS_A_RUN = 7
_TARGET = at_most(0.333)
_MAIL = b"From: root\nSubject: Backup failed\n\nThe disk is full.\n"
# The arguments of Python that do what the installed scripts do.
_SEND = ("-m", "daemon", "send", "--title", "Backup failed", "The disk is full.")
_SENDMAIL = ("-c", "from daemon.cli.sendmail import main; main()", "-i", "root")
_COMMANDS = {
    "tidings send": _SEND,
    "tidings sendmail": ("-m", "daemon", "sendmail", "-i", "root"),
    "tidings-sendmail": _SENDMAIL,
}


class _Caller(NamedTuple):
    """Runs the commands of one version, with the variables that name its daemon."""

    source: Path | None
    variables: Mapping[str, str]

    async def run(self, arguments: tuple[str, ...]) -> Sample:
        env = {**os.environ, **environment_for(self.source), **self.variables}
        cpu_before, began = _cpu_of_children(), time.perf_counter()
        await anyio.run_process([sys.executable, *arguments], input=_MAIL, env=env)
        return Sample(1000 * (time.perf_counter() - began), _cpu_of_children() - cpu_before)


async def measure(plan: Plan) -> AsyncIterator[Result]:
    calls = plan._replace(runs=plan.runs * plan.size(_CALLS_A_RUN))
    with release() as source, temporary_folder() as new_state, temporary_folder() as old_state:
        async with tidings(old_state, source=source) as old:
            old_by_config = _Caller(source, _by_config(old_state))
            by_config = _Caller(None, _by_config(new_state))
            async with tidings(new_state) as new:
                ways = {
                    "by URL": (
                        _Caller(None, _by_url(new.port)),
                        _Caller(source, _by_url(old.port)),
                    ),
                    "by the config file": (by_config, old_by_config),
                }
                for name, arguments in _COMMANDS.items():
                    for way, callers in ways.items():
                        yield await _compare(calls, f"`{name}` {way}", arguments, *callers)
            # Release 0.1 has no spool, so its time is that of handing the mail to its daemon.
            workload = "`tidings-sendmail` to the spool"
            yield await _compare(calls, workload, _SENDMAIL, by_config, old_by_config)


async def _compare(
    plan: Plan, workload: str, arguments: tuple[str, ...], new: _Caller, old: _Caller
) -> Result:
    for caller in (new, old):
        await caller.run(arguments)  # It compiles the modules that are not yet.
    ours, theirs = await plan.run_interleaved(
        partial(new.run, arguments), partial(old.run, arguments)
    )
    return compared(workload, " ms", ours, COMMIT, theirs, _TARGET)


def _by_url(port: int) -> dict[str, str]:
    return {"TIDINGS_URL": f"http://127.0.0.1:{port}", "TIDINGS_TOKEN": TOKEN}


def _by_config(state: Path) -> dict[str, str]:
    return {"TIDINGS_URL": "", "TIDINGS_CONFIG": str(state / "tidings.toml")}


def _cpu_of_children() -> float:
    """Return the CPU time of the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
