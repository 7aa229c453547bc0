"""Runs the benchmarks: `python -m benchmarks [NAME…] [--runs N] [--quick] [--markdown]`"""

import argparse
import resource
import signal
import time
from collections.abc import AsyncIterator, Callable, Sequence

import uvloop

from benchmarks.measurements import (
    accept,
    commands,
    distant,
    inboxes,
    isolation,
    mail,
    memory,
    nodes,
    overtaking,
    push,
    stalls,
    streams,
    tables,
)
from benchmarks.plan import Plan, Skipped
from benchmarks.results import Result, as_markdown, machine

MEASUREMENTS: dict[str, Callable[[Plan], AsyncIterator[Result]]] = {
    "accept": accept.measure,
    "mail": mail.measure,
    "distant": distant.measure,
    "inboxes": inboxes.measure,
    "push": push.measure,
    "isolation": isolation.measure,
    "overtaking": overtaking.measure,
    "tables": tables.measure,
    "commands": commands.measure,
    "memory": memory.measure,
    "streams": streams.measure,
    "nodes": nodes.measure,
    "stalls": stalls.measure,
}


async def run(names: Sequence[str], plan: Plan) -> list[Result]:
    results = []
    for name in names:
        began = time.monotonic()
        print(name, flush=True)
        try:
            async for result in MEASUREMENTS[name](plan):
                results.append(result)
                print(f"  {result}", flush=True)
        except Skipped as reason:
            print(f"  skipped: {reason}")
        print(f"  ({time.monotonic() - began:.0f} s)", flush=True)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(MEASUREMENTS)}")
    parser.add_argument("--runs", type=int, default=3, help="how many to take the median of")
    parser.add_argument("--quick", action="store_true", help="a tenth of the work")
    parser.add_argument("--only", default="", help="a part of the names of the stalls to run")
    parser.add_argument("--markdown", action="store_true", help="end with a Markdown table")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in MEASUREMENTS]:
        parser.error(
            f"there is no measurement named {unknown[0]}; there are {', '.join(MEASUREMENTS)}"
        )
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # As on Ctrl-C, the servers that it started are then stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    plan = Plan(options.runs, scale=0.1 if options.quick else 1, only=options.only)
    print(f"{machine()}; medians of {plan.runs}")
    results = uvloop.run(run(options.names or list(MEASUREMENTS), plan))
    if options.markdown:
        print(f"\n{as_markdown(results)}")


if __name__ == "__main__":
    main()
