"""Runs the soak test: `python -m benchmarks.soak`."""

import argparse
import shutil
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import uvloop

from benchmarks.soak.run import Plan, Result, soak

_HELP = {
    "events": "at least so many while nodes crash",
    "kills": "how often a node gets SIGKILL",
    "steady_events": "so many more without crashes, while memory is watched",
    "nodes": "more than one share a private PostgreSQL",
    "rate": "events a second, while a node is up",
    "seed": "for the events and the faults",
    "minutes": "the run fails if it takes longer",
}
_PROBLEMS_SHOWN = 30


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
    for name, default in asdict(Plan()).items():
        words = f"{_HELP[name]} (default: {default})"
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default, help=words)
    plan = Plan(**vars(parser.parse_args()))
    if min(plan.nodes, plan.rate) < 1:
        parser.error("--nodes and --rate must be at least 1")
    folder, began = Path(tempfile.mkdtemp(prefix="tidings-soak-")), time.monotonic()

    def log(text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - began), 60)
        print(f"{minutes:2}:{seconds:02}  {text}", flush=True)

    log(f"working in {folder}, which is kept if the run fails")
    try:
        result = uvloop.run(soak(plan, folder, log))
    except TimeoutError:
        log(f"FAILED: not done in {plan.minutes} minutes; see --minutes")
        return 1
    _report(result)
    if problems := result.tracker.problems:
        log("\n".join([f"FAILED with {len(problems)} problems:", *problems[:_PROBLEMS_SHOWN]]))
        return 1
    shutil.rmtree(folder)
    log("passed")
    return 0


def _report(result: Result) -> None:
    tracker = result.tracker
    print(f"\n{len(tracker.accepted):,} events accepted, {result.lost:,} deliveries lost\n")
    print(f"{'channel':8}{'messages':>12}{'disconnects':>12}{'duplicates':>12}{'allowed':>12}")
    columns = (tracker.messages, tracker.disconnects, tracker.duplicates, result.allowed)
    for channel in sorted(tracker.messages):
        print(f"{channel:8}" + "".join(f"{column[channel]:12,}" for column in columns))
    for counts in (result.faults, tracker.coverage):
        print("\n" + "\n".join(f"{count:8,}  {name}" for name, count in sorted(counts.items())))
    print()
    for index, growth in enumerate(result.growth):
        print(f"node{index} went from {growth.before} to {growth.after}")


if __name__ == "__main__":
    sys.exit(main())
