"""Calls `server.ping_url` while the daemon is healthy, so that somebody notices when it is not."""

import math
from collections.abc import Awaitable, Callable

import anyio
import structlog

from daemon.config.redaction import describe_error
from daemon.loading import CurrentSetup
from daemon.model.bus import ReloadEnded, Report
from daemon.model.clock import Clock
from daemon.queue.worker import Worker
from daemon.store import Store

log = structlog.get_logger()

_TIMEOUT = 10.0


class HealthPing(Worker):
    """A ping that fails is logged, but is no trouble of the daemon's."""

    troubles: Callable[[], Awaitable[list[str]]]

    def __init__(self, store: Store, current: CurrentSetup, clock: Clock) -> None:
        super().__init__("the ping to server.ping_url", clock, store)
        self._current = current
        self._pinged_at = -math.inf
        self._failure: str | None = None

    def __call__(self, report: Report) -> None:
        if isinstance(report, ReloadEnded):
            self.signal.wake()

    async def step(self) -> float:
        server = self._current.setup.config.server
        if server.ping_url is None:
            return math.inf
        if (rest := self._pinged_at + server.ping_every - self._clock.steady()) > 0:
            return rest
        self._pinged_at = self._clock.steady()
        if not await self.troubles():
            failure = await _get(server.ping_url.get_secret_value())
            if failure and failure != self._failure:
                log.warning("server.ping_url cannot be pinged", cause=failure)
            self._failure = failure
        return max(self._pinged_at + server.ping_every - self._clock.steady(), 0.001)


async def _get(url: str) -> str | None:
    """Return what went wrong, if anything."""
    from daemon.channels.transport import make_client  # here, since most daemons ping nothing

    try:
        with anyio.fail_after(_TIMEOUT):
            async with make_client() as client:
                response = await client.get(url)
    except Exception as error:
        return describe_error(error)
    return None if response.is_success else f"HTTP {response.status_code}"
