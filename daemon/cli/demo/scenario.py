"""The demo's scenario. Each step waits for what the stand-ins and the daemon really report."""

import base64
import operator
import signal
import sys
import termios
import time
from collections.abc import AsyncIterator, Callable

import anyio
from tenacity import AsyncRetrying, RetryError, retry_if_result, stop_after_delay

from daemon.cli.demo.environment import Environment, demo_environment
from daemon.cli.demo.picture import snapshot
from daemon.cli.demo.screen import Screen, screen
from daemon.cli.failure import ExitStatus, Failure
from daemon.cli.output import Json, say

PAUSE_SECONDS = 1.0
TIMEOUT_SECONDS = 30.0
_FRAME_SECONDS = 0.1
# By title, the type and the body. The catalog leaves out "comment.added", to have one undeclared.
BEFORE = {
    "Backup finished": ("servers.backup", "412 GB in 38 minutes."),
    "Order 1042 paid": ("shop.order.paid", "Two items, to be sent by Friday."),
    "Version 2.4 is live": ("servers.release", "All health checks pass."),
}
DURING = {
    "Disk 91% full": ("servers.disk", "/var on db1 has 18 GB left."),
    "Order 1043 paid": ("shop.order.paid", "One item, for collection."),
    "Certificate renewed": ("servers.certificate", "It is valid for 90 days."),
    "New comment on Rota": ("comment.added", "Can anyone swap Tuesday?"),
    "Weekly report ready": ("shop.report", "Orders are up by a tenth."),
}
QUESTION = "Open the gate?"


class Scenario:
    def __init__(self, environment: Environment, screen: Screen) -> None:
        self._environment = environment
        self._screen = screen
        self._sent: list[str] = []
        self._stats: Json = {}

    async def run(self) -> None:
        self._screen.announce("1. Each event is handed in once, and arrives on three channels.")
        await self._publish(BEFORE)
        await self._wait_until(
            lambda: self._all_arrived("mail", "push", "telegram"), "events did not arrive"
        )

        self._screen.announce("2. The mail server goes down. Events keep coming.")
        await self._environment.mail.stop()
        await self._pause(1)
        await self._publish(dict(list(DURING.items())[:2]))
        await self._wait_until(
            lambda: self._mail_breaker_is("open"), "the mail breaker did not open"
        )

        self._screen.announce("3. Its breaker opens: mail waits on disk, and the others go on.")
        await self._publish(dict(list(DURING.items())[2:]))
        await self._wait_until(
            lambda: self._all_arrived("push", "telegram"), "the other channels stopped"
        )
        await self._pause(2)

        self._screen.announce("4. The mail server is back. One probe goes, then the backlog.")
        await self._environment.mail.start()
        await self._wait_until(
            lambda: self._all_arrived("mail") and self._mail_breaker_is("closed"),
            "the backlog did not arrive",
        )
        await self._pause(1)

        await self._ask()
        count = len(self._sent)
        self._screen.announce(f"All {count} events arrived on all three channels, each once.")
        await self._refresh()

    async def _ask(self) -> None:
        self._screen.announce("5. A camera asks a question, with a snapshot and two buttons.")
        environment, picture = self._environment, snapshot()
        event = {
            "title": QUESTION,
            "attachments": [{"name": "gate.png", "content": base64.b64encode(picture).decode()}],
            "actions": [{"id": "open", "label": "Open"}, {"id": "no", "label": "Keep it shut"}],
        }
        accepted = await environment.call("POST", "/v1/events", event)
        self._sent.append(QUESTION)

        def has_the_snapshot() -> bool:
            photo = environment.telegram.received[-1].file
            files = [photo and photo.content, *environment.mail.received[-1].attachments.values()]
            return self._all_arrived("mail", "push", "telegram") and files == [picture] * 2

        await self._wait_until(has_the_snapshot, "the snapshot did not arrive")
        await self._pause(2)
        await environment.telegram.press(
            environment.telegram.received[-1].buttons[0]["callback_data"]
        )
        reply = await environment.call("GET", f"/v1/events/{accepted['id']}/answer?wait=10s")
        await self._wait_until(
            lambda: "answered" in environment.push.received[-1].payload["body"],
            "the push did not show the answer",
        )
        self._screen.announce(
            f'6. A button is pressed in Telegram. The sender reads "{reply["answer"]}", '
            "and the other copies show it."
        )
        await self._pause(1)

    async def _publish(self, events: dict[str, tuple[str, str]]) -> None:
        for title, (event_type, body) in events.items():
            event = {"type": event_type, "title": title, "body": body}
            await self._environment.call("POST", "/v1/events", event)
            self._sent.append(title)
            await self._pause(1.25)

    async def _pause(self, pauses: float) -> None:
        end = time.monotonic() + pauses * PAUSE_SECONDS
        while time.monotonic() < end:
            await self._refresh()

    async def _wait_until(self, condition: Callable[[], bool], otherwise: str) -> None:
        async def check() -> bool:
            await self._refresh()
            return condition()

        polling = AsyncRetrying(
            retry=retry_if_result(operator.not_), stop=stop_after_delay(TIMEOUT_SECONDS)
        )
        try:
            await polling(check)
        except RetryError:
            raise Failure(f"the demo failed: {otherwise}") from None

    async def _refresh(self) -> None:
        await anyio.sleep(_FRAME_SECONDS)
        self._stats = (await self._environment.call("GET", "/v1/stats"))["channels"]
        self._screen.update(self._environment.arrivals(), self._stats)

    def _all_arrived(self, *channels: str) -> bool:
        arrivals = self._environment.arrivals()
        return all(arrivals[c].count(title) == 1 for c in channels for title in self._sent)

    def _mail_breaker_is(self, breaker: str) -> bool:
        return bool(self._stats["mail"]["breaker"] == breaker)


async def run_demo() -> int:
    """Run the demo, and return its exit status."""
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
                    await Scenario(environment, shown).run()
                status = 0
                if on_terminal and sys.stdin and sys.stdin.isatty():
                    await _wait_for_enter(environment)
                tasks.cancel_scope.cancel()
        except ExceptionGroup as failed:
            raise failed.exceptions[0] from None
    return status


async def _cancel_on(signals: AsyncIterator[signal.Signals], scope: anyio.CancelScope) -> None:
    await anext(signals)
    scope.cancel()


async def _wait_for_enter(environment: Environment) -> None:
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    say(f"Your Telegram chat, where you can block the bot: {environment.telegram.page_url}")
    say("The daemon stays up so that you can open the links and try the settings. Enter ends it.")
    await anyio.wait_readable(sys.stdin)
    sys.stdin.readline()
