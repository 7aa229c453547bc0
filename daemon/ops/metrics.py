"""Prometheus metrics, and the last hour's outcomes for the console's plots."""

import collections
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from daemon.breaker import BreakerState
from daemon.model.bus import AttemptEnded, DeadLettered, Report, TokenRefused, WayIn
from daemon.model.clock import Clock
from daemon.model.outcome import OutcomeKind
from daemon.ops.loop_lag import LoopLag
from daemon.ops.status import FullStatus

RECENT_MINUTES = 60
_NOT_FAILURES = (
    OutcomeKind.SENT,
    OutcomeKind.PARTLY_SENT,
    OutcomeKind.THROTTLED,
    OutcomeKind.SKIPPED,
)
_BUCKETS = (0.01, 0.05, 0.25, 1, 5, 30, 120, 600, 3600, 21600)
_CHANNEL_GAUGES = {
    "queued": ("tidings_queue_depth", "Deliveries that are queued or being sent"),
    "oldest_seconds": ("tidings_queue_oldest_seconds", "Age of the oldest queued delivery"),
    "held": ("tidings_held_deliveries", "Deliveries that wait for their time"),
    "dead": ("tidings_dead_letters", "Dead letters that can be replayed"),
    "paused": ("tidings_channel_paused", "1 while the channel is paused"),
}


class Metrics:
    def __init__(self, clock: Clock) -> None:
        self.loop_lag = LoopLag()
        self._clock = clock
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        meaning = "The longest that the event loop was blocked in the last minute"
        lag = Gauge("tidings_event_loop_lag_seconds", meaning, registry=registry)
        lag.set_function(lambda: self.loop_lag.worst)
        self._attempts = Counter(
            "tidings_attempts", "Attempts, by outcome", ["channel", "outcome"], registry=registry
        )
        self._deaths = Counter(
            "tidings_deaths", "Deliveries that died", ["channel", "reason"], registry=registry
        )
        self._refusals = Counter(
            "tidings_refused_tokens", "Tokens that were refused", ["way"], registry=registry
        )
        for way in get_args(WayIn):
            self._refusals.labels(way)
        # Cached, because finding a series by its labels takes longer than counting in it.
        self._attempts_of = cache(self._attempts.labels)
        self._duration_of, self._latency_of = (
            cache(Histogram(name, meaning, ["channel"], buckets=_BUCKETS, registry=registry).labels)
            for name, meaning in (
                ("tidings_attempt_duration_seconds", "How long an attempt took"),
                ("tidings_delivery_latency_seconds", "From being queued to being sent"),
            )
        )
        self._minutes: dict[int, defaultdict[str, collections.Counter[str]]] = {}

    def __call__(self, report: Report) -> None:
        match report:
            case AttemptEnded(channel, attempt, since_queued):
                self._attempts_of(channel, attempt.outcome).inc()
                self._duration_of(channel).observe(attempt.seconds)
                if attempt.outcome == OutcomeKind.SENT:
                    self._latency_of(channel).observe(since_queued)
                    self._this_minute()[channel]["sent"] += 1
                elif attempt.outcome not in _NOT_FAILURES:
                    self._this_minute()[channel]["failed"] += 1
            case DeadLettered(channel, reason, letters):
                self._deaths.labels(channel, reason.value).inc(letters)
            case TokenRefused(way):
                self._refusals.labels(way).inc()

    def recent(self, channel: str, what: str) -> list[int]:
        """Return how many were `sent` or `failed` in each of the last minutes, oldest first."""
        now = int(self._clock.steady() // 60)
        minutes = range(now - RECENT_MINUTES + 1, now + 1)
        return [self._minutes[m][channel][what] if m in self._minutes else 0 for m in minutes]

    def exposition(
        self, status: FullStatus, failing: Mapping[str, object], open_streams: int
    ) -> bytes:
        for channel in status.channels:
            for kind in OutcomeKind:
                self._attempts.labels(channel, kind.value)  # So that a rate is 0, not absent.
        return generate_latest(self._registry) + generate_latest(
            _Snapshot(status, failing, open_streams)
        )

    def _this_minute(self) -> defaultdict[str, collections.Counter[str]]:
        now = int(self._clock.steady() // 60)
        if now not in self._minutes:
            self._minutes = {m: c for m, c in self._minutes.items() if m > now - RECENT_MINUTES}
            self._minutes[now] = defaultdict(collections.Counter)
        return self._minutes[now]


class _Snapshot(Collector):
    def __init__(
        self, status: FullStatus, failing: Mapping[str, object], open_streams: int
    ) -> None:
        self._failing = failing
        self._status = status
        self._open_streams = open_streams

    def collect(self) -> Iterator[Metric]:
        status = self._status
        for field, (name, meaning) in _CHANNEL_GAUGES.items():
            gauge = GaugeMetricFamily(name, meaning, labels=["channel"])
            for channel, stats in status.channels.items():
                gauge.add_metric([channel], getattr(stats, field))
            yield gauge
        meaning = "0 closed, 1 half open, 2 open"
        breakers = GaugeMetricFamily(
            "tidings_breaker_state", meaning, labels=["channel", "service"]
        )
        for channel, stats in status.channels.items():
            for service, state in (stats.services or {"": stats.breaker}).items():
                breakers.add_metric([channel, service], list(BreakerState).index(state))
        yield breakers
        jobs = GaugeMetricFamily("tidings_worker_failing", "1 while it fails", labels=["worker"])
        for name, trouble in self._failing.items():
            jobs.add_metric([name.removeprefix("the worker for ")], bool(trouble))
        yield jobs
        files = GaugeMetricFamily("tidings_attachment_bytes", "Stored files", labels=["tenant"])
        for tenant, size in status.attachment_bytes.items():
            files.add_metric([tenant], size)
        yield files
        meaning = "Entries that have yet to be posted"
        waiting = GaugeMetricFamily("tidings_feedback_waiting", meaning, labels=["endpoint"])
        for name, endpoint in status.feedback.items():
            waiting.add_metric([name], endpoint.waiting)
        yield waiting
        for name, meaning, value in (
            ("last_reload_success", "1 if the last reload worked", status.reload.ok),
            ("last_reload_timestamp_seconds", "When it was tried", status.reload.at.timestamp()),
            ("healthy", "1 while the store and every worker work", not status.troubles),
            ("inbox_streams", "Open live streams", self._open_streams),
        ):
            yield GaugeMetricFamily(f"tidings_{name}", meaning, value)
        for name, meaning, value in (
            ("web_push_dropped", "Events that a push channel dropped", status.web_push_dropped),
            ("unrouted_events", "Events that reached nobody", status.unrouted),
        ):
            yield CounterMetricFamily(f"tidings_{name}", meaning, value)
