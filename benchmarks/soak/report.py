"""Words a part as a line, and a whole run as the table of docs/soak.md."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from benchmarks.soak.faults import FREEZES, KILLS
from benchmarks.soak.flatness import FIRST_PARTS
from benchmarks.soak.tally import Tally

_PROBLEMS_SHOWN = 10


def part_line(part: Tally) -> str:
    sizes = ", ".join(f"{name} {size / 2**20:.1f}" for name, size in part.sizes.items())
    line = (
        f"part {part.number}: {part.accepted:,} events, {part.faults[KILLS]} kills, "
        f"{part.lost:,} lost, {part.duplicates.total():,} duplicates of {part.allowed.total():,} "
        f"allowed; {part.seconds:.0f} s; {sum(part.rows.values()):,} rows; MB: {sizes}; "
        f"node: {max(part.usage)}"
    )
    return "\n".join([line, *problem_lines(part)])


def problem_lines(part: Tally) -> list[str]:
    return [f"FAILED in part {part.number}: {each}" for each in part.problems[:_PROBLEMS_SHOWN]]


def summary(parts: Sequence[Tally]) -> str:
    nodes = parts[0].nodes
    head = "One node, SQLite" if nodes == 1 else f"{nodes} nodes, PostgreSQL"
    rows = [*_outcomes(parts), *_faults(parts), *_features(parts), *_resources(parts)]
    return "\n".join([f"| | {head} |", "|---|---|", *(f"| {a} | {b} |" for a, b in rows)])


def _total(counts: Iterable[Counter[str]]) -> Counter[str]:
    return sum(counts, Counter())


def _listed(*numbers: int) -> str:
    return "; ".join(f"{number:,}" for number in numbers)


def _outcomes(parts: Sequence[Tally]) -> Iterator[tuple[str, str]]:
    messages = _total(part.messages for part in parts)
    duplicates = _total(part.duplicates for part in parts)
    allowed = _total(part.allowed for part in parts)
    yield "Time; parts", f"{sum(part.seconds for part in parts) / 60:.1f} min; {len(parts)}"
    yield "Events accepted", _listed(sum(part.accepted for part in parts))
    yield "**Deliveries lost**", f"**{sum(part.lost for part in parts):,}**"
    inbox = messages["inbox"]
    yield "Messages at the stand-ins; inbox rows", _listed(messages.total() - inbox, inbox)
    yield "Duplicates; allowed", _listed(duplicates.total(), allowed.total())
    for channel in sorted(allowed):
        yield f"… on `{channel}`", _listed(duplicates[channel], allowed[channel])
    yield "Disconnects", _listed(sum(part.disconnects.total() for part in parts))
    out_of_order = sum(part.out_of_order for part in parts)
    yield "Out of order; inbox rows doubled", _listed(out_of_order, duplicates["inbox"])


def _faults(parts: Sequence[Tally]) -> Iterator[tuple[str, str]]:
    done = _total(part.faults for part in parts)
    providers = sum(count for name, count in done.items() if name.startswith("providers"))
    yield "SIGKILL; SIGTERM; freezes", _listed(done[KILLS], done["SIGTERM"], done[FREEZES])
    disks, restarts = done["full disks"], done["PostgreSQL restarts"]
    yield "Full disks; PostgreSQL restarts", _listed(disks, restarts)
    yield "Provider faults; clock jumps", _listed(providers, done["clock jumps"])
    yield "Reloads, good; bad", _listed(done["good reloads"], done["bad reloads"])


def _features(parts: Sequence[Tally]) -> Iterator[tuple[str, str]]:
    seen = _total(part.coverage for part in parts)
    rows = {
        "Digests: daily; quiet hours; debounce; storm": [
            f"{kind} digests" for kind in ("daily", "quiet", "debounced", "storm")
        ],
        "Escalations; fallbacks": ["escalations", "fallbacks"],
        "Alerts told: firing; again; resolved": [
            "firings told",
            "firings told again",
            "resolves told",
        ],
        "Mails with files; answers": ["mails with files", "answers"],
        "Feedback entries read twice": ["feedback entries"],
    }
    for label, names in rows.items():
        yield label, _listed(*(seen[name] for name in names))


def _resources(parts: Sequence[Tally]) -> Iterator[tuple[str, str]]:
    for part in parts:
        for before, after in part.growth:
            yield "Memory in the steady part", f"{before.megabytes:.1f} to {after.megabytes:.1f} MB"
            yield "Open files in the steady part", f"{before.files:.0f} to {after.files:.0f}"
    first, later = parts[:FIRST_PARTS], parts[FIRST_PARTS:]
    label = "at most: first parts; later ones" if later else "at most"
    groups = [group for group in (first, later) if group]
    for name in parts[-1].sizes:
        most = (max(part.sizes.get(name, 0) for part in group) / 2**20 for group in groups)
        yield f"MB of {name}, {label}", "; ".join(f"{size:.1f}" for size in most)
    rows = (max(sum(part.rows.values()) for part in group) for group in groups)
    yield f"Rows, {label}", _listed(*rows)
    thousands = max(sum(part.accepted for part in parts), 1) / 1000
    harness = sum(part.harness_cpu_seconds for part in parts) / thousands
    daemon = sum(part.daemon_cpu_seconds for part in parts) / thousands
    yield "CPU an event: harness; daemon with its starts", f"{harness:.2f} ms; {daemon:.2f} ms"
    yield "Database", "intact" if all(part.is_intact for part in parts) else "NOT intact"
