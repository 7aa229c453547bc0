"""The demo's scenario. Each step waits for what the stand-ins and the daemon really report."""

import signal
import sys
import termios
import time
from collections.abc import AsyncIterator, Callable

import anyio

from daemon.cli.demo.environment import Environment, demo_environment
from daemon.cli.demo.screen import Screen, screen
from daemon.cli.failure import ExitStatus, Failure
from daemon.cli.output import Json, say

BEAT_SECONDS = 1.0
PATIENCE_SECONDS = 30.0
_FRAME_SECONDS = 0.1
BEFORE = {
    "Backup finished": "412 GB in 38 minutes.",
    "Order 1042 paid": "Two items, to be sent by Friday.",
    "Version 2.4 is live": "All health checks pass.",
}
DURING = {
    "Disk 91% full": "/var on db1 has 18 GB left.",
    "Order 1043 paid": "One item, for collection.",
    "Certificate renewed": "It is valid for 90 days.",
    "New comment on Rota": "Can anyone swap Tuesday?",
    "Weekly report ready": "Orders are up by a tenth.",
}


class Scenario:
    def __init__(self, environment: Environment, screen: Screen) -> None:
        self._environment = environment
        self._screen = screen
        self._sent: list[str] = []
        self._stats: Json = {}

    async def play(self) -> None:
        self._screen.narrate("1. Each event is handed in once, and arrives on three channels.")
        await self._publish(BEFORE)
        await self._until(lambda: self._all_at("mail", "push", "telegram"), "events did not arrive")

        self._screen.narrate("2. The mail server goes down. Events keep coming.")
        await self._environment.mail.stop()
        await self._watch(1)
        await self._publish(dict(list(DURING.items())[:2]))
        await self._until(lambda: self._mail_is("open"), "the mail breaker did not open")

        self._screen.narrate("3. Its breaker opens: mail waits on disk, and the others go on.")
        await self._publish(dict(list(DURING.items())[2:]))
        await self._until(lambda: self._all_at("push", "telegram"), "the other channels stopped")
        await self._watch(2)

        self._screen.narrate("4. The mail server is back. One probe goes, then the backlog.")
        await self._environment.mail.start()
        await self._until(
            lambda: self._all_at("mail") and self._mail_is("closed"), "the backlog did not arrive"
        )
        await self._watch(1)

        count = len(self._sent)
        self._screen.narrate(f"All {count} events arrived on all three channels, each once.")
        await self._look()

    async def _publish(self, events: dict[str, str]) -> None:
        for title, body in events.items():
            await self._environment.call("POST", "/v1/events", {"title": title, "body": body})
            self._sent.append(title)
            await self._watch(1.25)

    async def _watch(self, beats: float) -> None:
        end = time.monotonic() + beats * BEAT_SECONDS
        while time.monotonic() < end:
            await self._look()

    async def _until(self, condition: Callable[[], bool], otherwise: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        await self._look()
        while not condition():
            if time.monotonic() > deadline:
                raise Failure(f"the demo failed: {otherwise}")
            await self._look()

    async def _look(self) -> None:
        await anyio.sleep(_FRAME_SECONDS)
        self._stats = (await self._environment.call("GET", "/v1/stats"))["channels"]
        self._screen.update(self._environment.arrivals(), self._stats)

    def _all_at(self, *channels: str) -> bool:
        arrivals = self._environment.arrivals()
        return all(arrivals[c].count(title) == 1 for c in channels for title in self._sent)

    def _mail_is(self, breaker: str) -> bool:
        return bool(self._stats["mail"]["breaker"] == breaker)


async def perform() -> int:
    """Returns the exit status."""
    status: int = ExitStatus.INTERRUPTED
    on_terminal = sys.stdout.isatty()
    say("The real daemon, with stand-ins for a mail server, a push service and Telegram.")
    # However the demo is told to end, it has a daemon to stop and a folder to remove.
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        try:
            async with demo_environment() as environment, anyio.create_task_group() as tasks:
                tasks.start_soon(_cancel_on, signals, tasks.cancel_scope)
                say("Each link signs you in once, while the demo runs:")
                for name, link in (await environment.links()).items():
                    say(f"{name + ':':9}{link}")
                with screen(on_terminal) as shown:
                    await Scenario(environment, shown).play()
                status = 0
                if on_terminal and sys.stdin and sys.stdin.isatty():
                    await _wait_for_enter()
                tasks.cancel_scope.cancel()
        except ExceptionGroup as failed:
            raise failed.exceptions[0] from None
    return status


async def _cancel_on(signals: AsyncIterator[signal.Signals], scope: anyio.CancelScope) -> None:
    await anext(signals)
    scope.cancel()


async def _wait_for_enter() -> None:
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    say("The daemon stays up so that you can open the links. Enter ends it.")
    await anyio.wait_readable(sys.stdin)
    sys.stdin.readline()
