"""Measures events accepted a second, each synced to disk and written to an inbox."""

import json
import re
from collections.abc import AsyncIterator

from benchmarks.messages import PEOPLE, messages
from benchmarks.peers.ntfy import ntfy
from benchmarks.plan import Plan, Sample
from benchmarks.programs import cpu_seconds, find, output_of, temporary_folder
from benchmarks.results import Result, at_least, compared
from benchmarks.tidings import TOKEN, event_of, tidings

_CONNECTIONS = 64
_SCRIPT = """
local bodies, requests, turn = {%s}, {}, 0
function init()
  for index, body in ipairs(bodies) do requests[index] = wrk.format("POST", nil, nil, body) end
end
function request()
  turn = turn %% #requests + 1
  return requests[turn]
end
"""


async def measure(plan: Plan) -> AsyncIterator[Result]:
    wrk, seconds = find("wrk"), plan.size(5)

    async def load(pid: int, url: str, bodies: list[object], *options: str) -> tuple[Sample, int]:
        cpu_before = cpu_seconds(pid)
        with temporary_folder() as folder:
            script = folder / "publish.lua"
            script.write_text(_SCRIPT % ", ".join(f"[==[{json.dumps(b)}]==]" for b in bodies))
            limits = ("-t1", f"-c{_CONNECTIONS}", f"-d{seconds}s", "--timeout=60s")
            report = await output_of(wrk, *limits, "-s", script, *options, url)
        found = re.search(r"(\d+) requests in.*Requests/sec: *([\d.]+)", report, re.DOTALL)
        if not found or "Non-2xx" in report:
            raise RuntimeError(f"requests were refused:\n{report}")
        accepted, cpu = int(found[1]), cpu_seconds(pid) - cpu_before
        return Sample(float(found[2]), cpu / max(accepted, 1)), accepted

    async def ours() -> Sample:
        async with tidings() as daemon:
            await daemon.add_people(PEOPLE)
            sample, accepted = await load(
                daemon.pid,
                f"http://127.0.0.1:{daemon.port}/v1/events",
                [event_of(message, "inbox") for message in messages(PEOPLE)],
                f"--header=Authorization: Bearer {TOKEN}",
            )
            _check_stored(daemon.count("inbox", "sent"), accepted)
            return sample

    async def theirs() -> Sample:
        async with ntfy() as peer:
            sample, accepted = await load(
                peer.pid,
                f"http://127.0.0.1:{peer.port}/",
                [
                    {"topic": n.person, "title": n.title, "message": n.body}
                    for n in messages(PEOPLE)
                ],
            )
            _check_stored(peer.stored(), accepted)
            return sample

    own, other = await plan.run_interleaved(ours, theirs)
    workload = f"Accepted into an inbox, {_CONNECTIONS} connections"
    yield compared(workload, "/s", own, "ntfy", other, at_least(2.5))


def _check_stored(stored: int, accepted: int) -> None:
    if stored < accepted:
        raise RuntimeError(f"{accepted:,} were accepted, but only {stored:,} are stored")
