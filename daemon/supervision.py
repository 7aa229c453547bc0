"""Keeps a background loop running, and knows while it is failing."""

import time
from collections.abc import Awaitable, Callable

import anyio
import structlog

from daemon.config.redaction import describe_error

log = structlog.get_logger()

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 30.0
# A loop that has run this long since it last failed counts as working.
_PROVEN_SECONDS = 5.0


def pause_after(failures: int) -> float:
    """Return the seconds to wait after this many failures in a row."""
    return min(FIRST_PAUSE * 2.0 ** min(failures - 1, 30), LONGEST_PAUSE)


class SupervisedLoop:
    """Runs a coroutine again after each exception. For work in steps there is `Worker`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._cause: str | None = None
        self._restarts_at = 0.0

    @property
    def trouble(self) -> str | None:
        is_proven = time.monotonic() > self._restarts_at + _PROVEN_SECONDS
        return None if is_proven or self._cause is None else f"is failing: {self._cause}"

    async def run(self, work: Callable[[], Awaitable[object]]) -> None:
        """Return once `work` does."""
        failures = 0
        try:
            while True:
                try:
                    await work()
                    return
                except Exception as error:
                    failures = failures + 1 if self.trouble else 1
                    self._cause = describe_error(error)
                    log.error("a background job failed", job=self.name, cause=self._cause)
                self._restarts_at = time.monotonic() + pause_after(failures)
                await anyio.sleep(pause_after(failures))
        finally:
            self._cause = None
