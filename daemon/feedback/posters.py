"""One poster for each `[feedback.NAME]`, so that an endpoint which hangs holds up no other."""

from anyio.abc import TaskGroup
from pydantic import BaseModel

from daemon.breaker import BreakerState
from daemon.feedback.poster import FeedbackPoster
from daemon.loading import CurrentSetup
from daemon.model.bus import ReloadEnded, Report
from daemon.model.clock import Clock
from daemon.queue.cluster import Cluster
from daemon.store import Store, Transaction

_MOST_COUNTED = 10_000


class FeedbackStats(BaseModel):
    waiting: int
    """How many entries it has yet to take. The count looks at 10,000 at most."""
    failing: bool
    breaker: BreakerState
    """On this node. Of several, one posts."""
    last_error: str | None


class FeedbackPosters:
    def __init__(self, store: Store, current: CurrentSetup, cluster: Cluster, clock: Clock) -> None:
        self.by_name: dict[str, FeedbackPoster] = {}
        """Also of those that have left the config, which rest."""
        self._store = store
        self._current = current
        self._cluster = cluster
        self._clock = clock
        self._tasks: TaskGroup | None = None

    def __call__(self, report: Report) -> None:
        if isinstance(report, ReloadEnded) and self._tasks:
            self.start(self._tasks)

    def start(self, tasks: TaskGroup) -> None:
        """Start those that are new, and have the others look at their settings."""
        self._tasks = tasks
        if tasks.cancel_scope.cancel_called:
            return
        for name in self._current.setup.config.feedback.keys() - self.by_name.keys():
            poster = FeedbackPoster(name, self._store, self._current, self._cluster, self._clock)
            self.by_name[name] = poster
            tasks.start_soon(poster.run)
        for poster in self.by_name.values():
            poster.signal.wake()

    async def stats(self) -> dict[str, FeedbackStats]:
        configured, now = self._current.setup.config.feedback, self._clock.steady()
        breakers = {name: poster.breaker.state(now) for name, poster in self.by_name.items()}

        def of(tx: Transaction, name: str) -> FeedbackStats:
            settings, (cursor, error) = configured[name], tx.feedback_endpoints.state(name)
            retries = tx.feedback_endpoints.count_retries(name, _MOST_COUNTED)
            new = tx.feedback.count_after(
                cursor, settings.only_tenant, settings.events, _MOST_COUNTED
            )
            return FeedbackStats(
                waiting=retries + new,
                failing=bool(retries),
                breaker=breakers.get(name, BreakerState.CLOSED),
                last_error=error if retries else None,
            )

        if not configured:
            return {}
        return await self._store.read(lambda tx: {name: of(tx, name) for name in configured})
