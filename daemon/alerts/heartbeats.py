"""Heartbeats: jobs that must be heard from in time, or else fire an alert."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from daemon.alerts.announcer import THREADS_A_STEP
from daemon.alerts.tracker import AlertTracker, stop_if_none_is_open
from daemon.config.heartbeat import HeartbeatSettings
from daemon.config.snapshot import Config
from daemon.config.values import format_duration
from daemon.loading import CurrentSetup
from daemon.model.alert import AlertBatch, AlertReport
from daemon.model.escalation import StepState
from daemon.model.event import AlertInfo, AlertName, AlertStatus, Event
from daemon.routing.router import RequestBudget
from daemon.store import Transaction
from daemon.store.heartbeats import Heartbeat

OUTPUT_BYTES = 10_000
"""How much of the end of a ping's body is kept."""
_SHARE_OF_GRACE = 0.05


class Ping(NamedTuple):
    kind: Literal["success", "start", "fail", "log"]
    output: str = ""
    exit_status: int | None = None
    run_id: str = ""


def type_of(name: str) -> str:
    """Return the type of a heartbeat's events, which is also the key of its alert."""
    return f"heartbeat.{name}"


def sync_heartbeats(tx: Transaction, config: Config, now: float) -> None:
    """Make the store's heartbeats those of the config. A new one is expected from now on."""
    stored = {each.name: each for each in tx.heartbeats.all()}
    for name, beat in stored.items():
        if name not in config.heartbeats or config.heartbeats[name].tenant != beat.tenant:
            tx.heartbeats.delete(name)
            alerts = [
                a for a in tx.alerts.with_keys(beat.tenant, [type_of(name)]) if not a.publisher
            ]
            tx.alerts.delete(alert.id for alert in alerts)
            for alert in alerts:
                stop_if_none_is_open(tx, alert.thread, StepState.CANCELLED, now)
    for name in config.heartbeats:
        if (beat := _current(tx, config, name, now)) != stored.get(name):
            tx.heartbeats.save(beat)


def _current(tx: Transaction, config: Config, name: str, now: float) -> Heartbeat:
    """Return a heartbeat's state, which starts from now if its schedule is new."""
    settings = config.heartbeats[name]
    schedule = repr((settings.every, settings.cron, settings.timezone, settings.grace))
    beat = tx.heartbeats.get(name) or Heartbeat(name, settings.tenant, "", "new", now, now)
    if beat.schedule == schedule:
        return beat
    return _expecting(beat._replace(schedule=schedule), config, now)


def _expecting(beat: Heartbeat, config: Config, since: float) -> Heartbeat:
    settings = config.heartbeats[beat.name]
    due_at = settings.next_run(since, config.server.timezone) + settings.grace
    return beat._replace(since=since, due_at=due_at)


def _ping_may_be_lost(beat: Heartbeat, grace: float, down_from: float, down_to: float) -> bool:
    """Return whether an outage took the moment for a ping, or much of the time around it.

    If any restart counted, it would hide a run that has been missed.
    """
    start = beat.started_at or beat.due_at - grace
    margin = grace * _SHARE_OF_GRACE
    likely_from, likely_to = start - margin, start + (beat.seconds or 0) + margin
    is_at_its_moment = down_from <= likely_to and down_to >= likely_from
    return is_at_its_moment or down_to - max(down_from, beat.started_at or start - grace) >= margin


class Heartbeats:
    def __init__(self, current: CurrentSetup, tracker: AlertTracker) -> None:
        self._current = current
        self._tracker = tracker

    def ping(self, tx: Transaction, name: str, ping: Ping, now: float) -> None:
        config = self._current.setup.config
        beat, settings = _current(tx, config, name, now), config.heartbeats[name]
        if ping.kind == "log":
            beat = beat._replace(output=ping.output)
        elif ping.kind == "start":
            # Only the first start counts, or a job that keeps starting would never be late.
            due_at = (
                min(beat.due_at, now + settings.grace) if beat.started_at else now + settings.grace
            )
            beat = beat._replace(
                started_at=now, run_id=ping.run_id, due_at=due_at, output=ping.output
            )
        else:
            started_at = beat.started_at if ping.run_id == beat.run_id else None
            seconds = None if started_at is None else now - started_at
            beat = _expecting(beat, config, now)._replace(
                state="up" if ping.kind == "success" else "failed",
                pinged_at=now,
                started_at=None,
                seconds=seconds,
                output="",
            )
            self._report(tx, name, *_words_for(name, ping, seconds), now, ping.kind == "fail")
        tx.heartbeats.save(beat)

    def fire_late(self, tx: Transaction, now: float) -> float:
        """Fire the alerts of those that are late, and return the next deadline."""
        config = self._current.setup.config
        deadlines = tx.heartbeats.deadlines(config.heartbeats)
        late = [name for name in deadlines if deadlines[name] <= now][:THREADS_A_STEP]

        def wait_again(name: str, *_: object) -> None:
            beat = _expecting(_current(tx, config, name, now), config, now)
            tx.heartbeats.save(beat._replace(state="late", started_at=None))

        def fire(names: Sequence[str]) -> None:
            for name in names:
                body = _why_late(_current(tx, config, name, now), config)
                self._report(tx, name, f"{name} is late", body, now, True, together=len(late) > 1)
                wait_again(name)

        tx.isolate(late, fire, wait_again)
        return min(deadlines.values(), default=math.inf)

    def excuse(self, tx: Transaction, down_from: float, now: float) -> None:
        """Move the deadlines for a time in which no ping could be heard."""
        config = self._current.setup.config
        for beat in map(partial(_current, tx, config, now=now), config.heartbeats):
            afresh = _expecting(beat, config, now).due_at
            if _ping_may_be_lost(beat, config.heartbeats[beat.name].grace, down_from, now):
                beat = beat._replace(due_at=max(beat.due_at, afresh), started_at=None)
            else:
                due_at = max(beat.due_at, min(beat.due_at + now - down_from, afresh))
                beat = beat._replace(due_at=due_at)
            tx.heartbeats.save(beat)

    def _report(
        self,
        tx: Transaction,
        name: str,
        title: str,
        body: str,
        now: float,
        is_firing: bool,
        *,
        together: bool = False,
    ) -> None:
        settings, key = self._current.setup.config.heartbeats[name], type_of(name)
        status = AlertStatus.FIRING if is_firing else AlertStatus.RESOLVED
        event = Event(
            id=tx.new_id(),
            created_at=now,
            tenant=settings.tenant,
            type=key,
            title=title,
            body=body,
            priority=settings.priority,
            to=settings.to,
            channels=settings.channels,
            alert=AlertInfo(status, (AlertName(key),)),
            gather=0.0 if together else None,
        )
        batch = AlertBatch([AlertReport(key, is_firing, ends_at=math.inf)], is_stored_anyway=False)
        self._tracker.accept(tx, event, batch, RequestBudget())


def _words_for(name: str, ping: Ping, seconds: float | None) -> tuple[str, str]:
    after = "" if seconds is None else f" after {format_duration(seconds)}"
    if ping.kind == "success":
        return f"Resolved: {name} has run", f"It succeeded{after}."
    how = "failed" if ping.exit_status is None else f"ended with exit status {ping.exit_status}"
    return f"{name} has failed", f"It {how}{after}.\n\n{ping.output}".rstrip()


def _why_late(beat: Heartbeat, config: Config) -> str:
    settings: HeartbeatSettings = config.heartbeats[beat.name]
    zone = ZoneInfo(settings.timezone or config.server.timezone)

    def at(moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, zone):%F %R %Z}"

    if beat.started_at:
        cause = f"It started at {at(beat.started_at)}, and has not finished."
    elif beat.pinged_at:
        cause = f"It last ran at {at(beat.pinged_at)}."
    else:
        cause = "It has never been heard from."
    return f"{cause} It should run {settings.in_words}.\n\n{beat.output}".rstrip()
