"""What the demo shows: a live dashboard on a terminal, plain lines anywhere else."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from daemon.cli.output import Json, console, plain, say

Arrivals = Mapping[str, Sequence[str]]

_PROVIDERS = {"mail": "Email", "push": "Web Push", "telegram": "Telegram"}
_COLOURS = {"closed": "green", "half_open": "yellow", "open": "red"}
_ROWS = 9


class PlainScreen:
    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self._shown = dict.fromkeys(_PROVIDERS, 0)
        self._breakers = dict.fromkeys(_PROVIDERS, "closed")

    def announce(self, words: str) -> None:
        say()
        say(words)

    def update(self, arrivals: Arrivals, stats: Json) -> None:
        for channel in _PROVIDERS:
            if (breaker := stats[channel]["breaker"]) != self._breakers[channel]:
                self._breakers[channel] = breaker
                self._line(channel, _breaker_summary(stats[channel]))
            for title in arrivals[channel][self._shown[channel] :]:
                self._line(channel, f"arrived: {title}")
            self._shown[channel] = len(arrivals[channel])

    def _line(self, channel: str, words: str) -> None:
        say(f"{time.monotonic() - self._started_at:5.1f}s  {_PROVIDERS[channel]:9} {words}")


class LiveScreen:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._steps: list[str] = []

    def announce(self, words: str) -> None:
        self._steps.append(words)

    def update(self, arrivals: Arrivals, stats: Json) -> None:
        panels = Table.grid(expand=True)
        for _ in _PROVIDERS:
            panels.add_column(ratio=1)
        panels.add_row(*(_panel(channel, arrivals[channel], stats) for channel in _PROVIDERS))
        *earlier, current = self._steps
        scenario = [*(plain(words, "dim") for words in earlier), plain(current, "bold")]
        self._live.update(Group(panels, *scenario), refresh=True)


Screen = PlainScreen | LiveScreen


@contextmanager
def screen(on_terminal: bool) -> Iterator[Screen]:
    if on_terminal:
        with Live(console=console(), auto_refresh=False) as live:
            yield LiveScreen(live)
    else:
        yield PlainScreen()


def _panel(channel: str, titles: Sequence[str], stats: Json) -> Panel:
    return Panel(
        Text("\n", no_wrap=True, overflow="ellipsis").join(map(plain, titles[-_ROWS:])),
        title=f"{_PROVIDERS[channel]}: {len(titles)} arrived",
        subtitle=_breaker_summary(stats[channel], brief=True),
        border_style=_COLOURS[stats[channel]["breaker"]],
        height=_ROWS + 2,
    )


def _breaker_summary(stats: Json, *, brief: bool = False) -> str:
    breaker = stats["breaker"].replace("_", " ")
    return f"{'' if brief else 'breaker '}{breaker}, {stats['queued']} queued"
