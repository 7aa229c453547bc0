"""Posts the feedback log to one endpoint.

A cursor goes through the log. An entry that fails gets a retry, and the cursor moves on, so that
one which the application cannot take holds up no other. Nothing is ever given up.
"""

import math
import time
from collections import deque
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import anyio
import structlog

from daemon.breaker import Breaker, BreakerState, Permit, Verdict
from daemon.config.channel import BreakerSettings
from daemon.config.feedback import FeedbackSettings
from daemon.loading import CurrentSetup
from daemon.model.bus import FEEDBACK
from daemon.model.clock import Clock
from daemon.model.feedback import Feedback
from daemon.model.outcome import Outcome, OutcomeKind
from daemon.queue.backoff import backoff
from daemon.queue.cluster import Cluster, feedback_lease
from daemon.queue.outcomes import without_address
from daemon.queue.worker import Worker
from daemon.store import Store, Transaction
from daemon.store.feedback_endpoints import EndpointState, FeedbackRetry
from daemon.store.notices import Notice, NoticeKind

if TYPE_CHECKING:
    from daemon.feedback.client import EndpointClient

log = structlog.get_logger()

_STEP = 100
_READ_FOR_A_PROBE = 1000
# A step starts no further post after this long, which bounds what a crash can repeat.
_STEP_SECONDS = 1.0
_WAITS_ENDED_AT_ONCE = 5000


class _Post(NamedTuple):
    entry: Feedback
    attempts: int = 0
    """How often it has failed. If ever, it is behind the cursor."""


class _Batch(NamedTuple):
    state: EndpointState
    posts: deque[_Post]
    """Those that have yet to be started."""
    read_up_to: int
    unwanted: list[int]
    """Retries that the settings no longer ask for."""
    next_retry_at: float
    passed_over: list[_Post]
    """New entries that a probe leaves to be retried."""


class FeedbackPoster(Worker):
    def __init__(
        self, name: str, store: Store, current: CurrentSetup, cluster: Cluster, clock: Clock
    ) -> None:
        super().__init__(f"feedback to {name}", clock, store, FEEDBACK)
        self.breaker = Breaker(BreakerSettings())
        self._endpoint = name
        self._current = current
        self._cluster = cluster
        self._client: EndpointClient | None = None
        self._not_before = 0.0
        """The end of a wait that the endpoint has asked for."""
        self._failing: set[int] = set()
        """The entries that have first failed since the last success."""
        self._probes_with_a_retry = True

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            if self._client:
                await self._client.close()

    async def step(self) -> float:
        settings = self._current.setup.config.feedback.get(self._endpoint)
        if settings is None or not self._cluster.is_leader(feedback_lease(self._endpoint)):
            return math.inf
        client = await self._client_for(settings)
        if (rest := max(self.breaker.retry_at or 0, self._not_before) - self._clock.steady()) > 0:
            return rest
        if self._store.trouble:
            await self._write(lambda tx: None)  # Nothing is posted that could not be recorded.
        batch = await self._store.read(partial(self._next_batch, settings))
        if not (batch.posts or batch.unwanted) and batch.read_up_to == batch.state.cursor:
            return batch.next_retry_at - self._clock.steady()
        await self._store.sync()  # A power cut must not take back what was handed out.
        was_open = self.breaker.retry_at is not None
        results = await self._post_some(client, batch.posts)
        await self._write(partial(self._record, settings, batch, results, was_open))
        return 0

    async def _client_for(self, settings: FeedbackSettings) -> "EndpointClient":
        """Return the client. New settings may have mended something, so nothing waits any more."""
        if self._client is None or self._client.settings != settings:
            from daemon.feedback.client import EndpointClient

            await self._write(self._end_waits)
            if self._client:
                await self._client.close()
            self._client = EndpointClient(settings, self._current.identity.id)
            self.breaker.policy, self._not_before = settings.breaker, 0.0
            self.breaker.probe_now(self._clock.steady())
        return self._client

    def _next_batch(self, settings: FeedbackSettings, tx: Transaction) -> _Batch:
        name, now = self._endpoint, self._clock.steady()
        state, is_probe = tx.feedback_endpoints.state(name), self.breaker.retry_at is not None
        retries = tx.feedback_endpoints.next_retries(name, 1 if is_probe else _STEP // 2)
        # A probe need not sit out a backoff.
        due = {
            each.feedback_id: each.attempts for each in retries if each.due_at <= now or is_probe
        }
        earlier = tx.feedback.get_many(due)
        later = tx.feedback.after(state.cursor, None, _READ_FOR_A_PROBE if is_probe else _STEP)
        again = [_Post(entry, due[entry.id]) for entry in earlier if settings.wants(entry)]
        new = [_Post(entry) for entry in later if settings.wants(entry)]
        posts, passed_over = [*again, *new], []
        # Probes try an old and the newest entry in turn, since the application may refuse a run.
        if is_probe and new and not self._probes_with_a_retry:
            posts, passed_over = new[-1:], new[:-1]
        return _Batch(
            state,
            deque(posts),
            later[-1].id if later else state.cursor,
            list(due.keys() - {post.entry.id for post in again}),
            retries[0].due_at if retries else math.inf,
            passed_over,
        )

    async def _post_some(
        self, client: "EndpointClient", posts: deque[_Post]
    ) -> list[tuple[_Post, Outcome]]:
        """Take posts from the front and make them, for as long as the breaker allows."""
        results, deadline = [], time.monotonic() + _STEP_SECONDS

        async def work() -> None:
            while (
                posts and time.monotonic() < deadline and self._not_before <= self._clock.steady()
            ):
                if (permit := self.breaker.permit(self._clock.steady())) is None:
                    return
                post = posts.popleft()
                results.append((post, outcome := await client.post(post.entry)))
                self._judge(post, permit, outcome)
                if permit.is_probe:
                    return

        async with anyio.create_task_group() as tasks:
            for _ in range(client.settings.concurrency):
                tasks.start_soon(work)
        return results

    def _judge(self, post: _Post, permit: Permit, outcome: Outcome) -> None:
        now, number, verdict = self._clock.steady(), post.entry.id, Verdict.FAILURE
        if outcome.kind is OutcomeKind.SENT:
            verdict = Verdict.SUCCESS
            self._failing.clear()
        elif post.attempts and number not in self._failing and not permit.is_probe:
            verdict = Verdict.NEUTRAL  # Others have been taken since, so the fault is its own.
        else:
            self._failing.add(number)
        self._not_before = max(self._not_before, now + (outcome.wait or 0))
        self._probes_with_a_retry = not (permit.is_probe and post.attempts)
        moved = self.breaker.record(permit, verdict, now)
        if moved is BreakerState.OPEN:
            log.warning("feedback is failing", endpoint=self._endpoint, cause=_cause(post, outcome))
        elif moved:
            log.info("feedback works again", endpoint=self._endpoint)

    def _record(
        self,
        settings: FeedbackSettings,
        batch: _Batch,
        results: list[tuple[_Post, Outcome]],
        was_open: bool,
        tx: Transaction,
    ) -> None:
        name, now, endpoints = self._endpoint, self._clock.steady(), tx.feedback_endpoints
        failed = [post for post, outcome in results if outcome.kind is not OutcomeKind.SENT]
        taken = {post.entry.id for post, _ in results if post.attempts}
        endpoints.end_retries(name, [*taken, *batch.unwanted])
        endpoints.retry(
            name,
            (FeedbackRetry(e.id, n + 1, now + backoff(settings.retry, n + 1)) for e, n in failed),
        )
        endpoints.retry(name, (FeedbackRetry(entry.id, 1, now) for entry, _ in batch.passed_over))
        untried = (post.entry.id - 1 for post in batch.posts if not post.attempts)
        causes = (_cause(*each) for each in reversed(results) if each[0] in failed)
        last_error = next(causes, batch.state.last_error)
        endpoints.save(name, EndpointState(min(untried, default=batch.read_up_to), last_error))
        is_open = self.breaker.retry_at is not None
        if is_open and not was_open:
            tx.notices.add(Notice(NoticeKind.FEEDBACK_FAILING, service=name))
        elif was_open and not is_open:
            self._end_waits(tx)

    def _end_waits(self, tx: Transaction) -> None:
        tx.feedback_endpoints.end_waits(self._endpoint, _WAITS_ENDED_AT_ONCE)


def _cause(post: _Post, outcome: Outcome) -> str:
    detail = without_address(outcome.detail, post.entry.address)
    return f"{detail} ({outcome.hint})" if outcome.hint else detail
