"""Runs the soak test: `python -m benchmarks.soak`."""

import argparse
import asyncio
import compileall
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import uvloop

import daemon
from benchmarks.soak.folder import RunFolder, UnusableFolder
from benchmarks.soak.plan import Plan
from benchmarks.soak.report import problem_lines, summary
from benchmarks.soak.run import soak

_HELP = {
    "events": "at least so many while nodes crash, over all parts",
    "kills": "how often a node gets SIGKILL, over all parts",
    "part_events": "about so many in each part",
    "steady_events": "so many in a last part without crashes, while memory is watched",
    "nodes": "more than one share a private PostgreSQL",
    "rate": "events a second at most, while a node is up",
    "more_inbox": "for every 100 events, so many more to one inbox, which are the quickest",
    "seed": "for the events and the faults",
    "minutes": "the run fails if a part takes longer",
}
_INTERRUPTED = 130


def main() -> int:
    plan, given = _arguments()
    folder, began = given or Path(tempfile.mkdtemp(prefix="tidings-soak-")), time.monotonic()

    def log(text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - began), 60)
        print(f"{minutes:2}:{seconds:02}  {text}", flush=True)

    compileall.compile_dir(Path(daemon.__file__).parent, quiet=1)
    log(f"if this run is stopped, the same command with --folder {folder} goes on with it")
    status, verdict = 0, "passed"
    try:
        uvloop.run(_until_signalled(plan, folder, log))
    except UnusableFolder as error:
        sys.exit(str(error))
    except TimeoutError:
        status, verdict = 1, f"FAILED: a part was not done in {plan.minutes} minutes; see --minutes"
    except asyncio.CancelledError:
        status, verdict = _INTERRUPTED, "stopped; the unfinished part is not counted"
    if parts := RunFolder(folder).parts():
        print(f"\n{summary(parts)}\n")
    if problems := [line for part in parts for line in problem_lines(part)]:
        status, verdict = 1, "\n".join([f"FAILED; see {folder}", *problems])
    if not (status or given):
        shutil.rmtree(folder)
    log(verdict)
    return status


def _arguments() -> tuple[Plan, Path | None]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
    words = "keeps the run, and goes on after its last finished part (default: a temporary one)"
    parser.add_argument("--folder", type=lambda text: Path(text).resolve(), help=words)
    for name, default in asdict(Plan()).items():
        words = f"{_HELP[name]} (default: {default})"
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default, help=words)
    arguments = vars(parser.parse_args())
    folder, plan = arguments.pop("folder"), Plan(**arguments)
    if min(plan.nodes, plan.rate, plan.part_events) < 1:
        parser.error("--nodes, --rate and --part-events must be at least 1")
    return plan, folder


async def _until_signalled(plan: Plan, folder: Path, log: Callable[[str], None]) -> None:
    running = asyncio.create_task(soak(plan, folder, log))
    for number in (signal.SIGINT, signal.SIGTERM):
        # A second signal must not cut the clean-up short.
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: running.cancelling() or running.cancel()
        )
    await running


if __name__ == "__main__":
    sys.exit(main())
