"""What is kept of a finished part."""

from collections import Counter
from dataclasses import dataclass, field

from benchmarks.soak.audit import Growth, Usage


@dataclass
class Tally:
    number: int
    planned_events: int
    planned_kills: int = 0
    is_steady: bool = False
    nodes: int = 1
    seconds: float = 0
    harness_cpu_seconds: float = 0
    daemon_cpu_seconds: float = 0
    """With the starts, the pruning and the audit's requests."""
    accepted: int = 0
    lost: int = 0
    out_of_order: int = 0
    messages: Counter[str] = field(default_factory=Counter)
    disconnects: Counter[str] = field(default_factory=Counter)
    duplicates: Counter[str] = field(default_factory=Counter)
    allowed: Counter[str] = field(default_factory=Counter)
    """By channel, how many duplicates its disconnects and the crashes can explain."""
    faults: Counter[str] = field(default_factory=Counter)
    coverage: Counter[str] = field(default_factory=Counter)
    sizes: dict[str, int] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)
    usage: list[Usage] = field(default_factory=list)
    """Of each node, after the audit."""
    growth: list[Growth] = field(default_factory=list)
    """Of each node, during a steady part."""
    is_intact: bool = True
    problems: list[str] = field(default_factory=list)
