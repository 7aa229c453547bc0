"""Judges each channel and the whole daemon, and says what to do."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Literal, NamedTuple

from pydantic import BaseModel

from daemon.config.values import format_duration
from daemon.feedback.posters import FeedbackStats
from daemon.model.outcome import OutcomeKind
from daemon.model.text import counted
from daemon.ops.backlog import Backlog
from daemon.ops.reloader import ReloadResult, restart_warning
from daemon.store.activity import LastOutcome

LONG_WAIT = 300.0
LONG_SEND = 15.0
# A refusal is about one message, and on a quiet channel no success may follow to clear it.
_REFUSAL_COUNTS_FOR = 86400.0
_REFUSALS = (OutcomeKind.REJECTED, OutcomeKind.ADDRESS_GONE)

Severity = Literal["warning", "failing"]


class ChannelState(StrEnum):
    OK = "ok"
    UNTRIED = "untried"
    DISABLED = "disabled"
    PAUSED = "paused"
    WAITING = "waiting"
    FAILING = "failing"
    CANNOT_START = "cannot_start"
    REMOVED = "removed"


_SEVERITIES: dict[ChannelState, Severity] = {
    ChannelState.PAUSED: "warning",
    ChannelState.WAITING: "warning",
    ChannelState.REMOVED: "warning",
    ChannelState.FAILING: "failing",
    ChannelState.CANNOT_START: "failing",
}


class ChannelHealth(BaseModel):
    state: ChannelState
    cause: str | None = None
    advice: str | None = None


class HealthProblem(BaseModel):
    severity: Severity
    kind: Literal["channel", "daemon", "dead_letters", "feedback", "reload"]
    channel: str | None = None
    cause: str
    advice: str


class OverallHealth(BaseModel):
    state: Literal["ok", "warning", "failing"]
    problems: list[HealthProblem]
    """The worst first. The config's own warnings come last, and leave `state` as it is."""


class ChannelFacts(NamedTuple):
    id: str
    is_enabled: bool
    is_paused: bool
    cannot_start: str | None
    backlog: Backlog | None
    is_breaker_open: bool
    last: LastOutcome | None
    is_retrying: bool
    oldest_seconds: float
    longest_send: float


def channel_health(facts: ChannelFacts, now: float) -> ChannelHealth:
    state, cause, advice = next(_findings(facts, now))
    return ChannelHealth(state=state, cause=cause, advice=advice)


def _findings(f: ChannelFacts, now: float) -> Iterator[tuple[ChannelState, str | None, str | None]]:
    """Yield all that is true of a channel, what matters most first."""
    test = f"send a test (tidings channels test {shlex.quote(f.id)})"
    if f.cannot_start:
        yield ChannelState.CANNOT_START, f.cannot_start, "Mend its settings, and reload."
    if not f.is_enabled and f.backlog:
        yield ChannelState.REMOVED, "It is off, but still has deliveries.", f.backlog.advice
    if not f.is_enabled:
        yield ChannelState.DISABLED, None, None
    if f.is_paused:
        yield ChannelState.PAUSED, "It is paused, so its messages wait.", "Resume it."
    error = f.last.detail or f.last.outcome if f.last else None
    is_refusal = f.last and f.last.outcome in _REFUSALS
    if f.is_breaker_open or (error and not is_refusal):
        cause = f"Its last attempt failed: {error}" if error else "Its provider keeps failing."
        advice = f"Check the provider and the channel's settings, then {test}. Retries go on."
        yield ChannelState.FAILING, cause, advice
    if f.last and is_refusal and now - (f.last.failed_at or 0) < _REFUSAL_COUNTS_FOR:
        advice = f"See whether its dead letters blame an address or the account, then {test}."
        yield ChannelState.FAILING, f"Its last message was refused: {error}", advice
    yield from ((ChannelState.WAITING, *each) for each in _delays(f))
    if f.last is None:
        cause = "Nothing has been sent with its present settings."
        yield ChannelState.UNTRIED, cause, f"To try it, {test}."
    yield ChannelState.OK, None, None


def _delays(f: ChannelFacts) -> Iterator[tuple[str, str]]:
    if f.longest_send > LONG_SEND:
        cause = f"A send has had no answer for {format_duration(int(f.longest_send))}."
        yield cause, "Check that the provider is up. The message is retried after the timeout."
    if f.is_retrying:
        advice = "Their history has the provider's answers: tidings events list --status queued."
        yield "Some deliveries have failed, and wait for another try.", advice
    if f.oldest_seconds > LONG_WAIT:
        cause = f"Its oldest delivery has waited {format_duration(int(f.oldest_seconds))}."
        yield (
            cause,
            "If that is too slow, check its rate and concurrency, and the provider's limits.",
        )


def overall_health(
    troubles: Iterable[str],
    channels: Mapping[str, ChannelHealth],
    dead_letters: int,
    feedback: Mapping[str, FeedbackStats],
    reload: ReloadResult,
) -> OverallHealth:
    problems = [
        HealthProblem(
            severity="failing", kind="daemon", cause=each, advice="Read the daemon's log."
        )
        for each in troubles
    ]
    problems += (
        HealthProblem(
            severity=severity,
            kind="channel",
            channel=name,
            cause=each.cause or "",
            advice=each.advice or "",
        )
        for name, each in channels.items()
        if (severity := _SEVERITIES.get(each.state))
    )
    if dead_letters:
        cause = f"{counted(dead_letters, 'delivery has', 'deliveries have')} been given up."
        advice = "Mend the cause and replay them, or discard them."
        problems.append(
            HealthProblem(severity="warning", kind="dead_letters", cause=cause, advice=advice)
        )
    problems += (
        HealthProblem(
            severity="warning",
            kind="feedback",
            cause=f"Feedback to {name} is failing: {each.last_error}",
            advice=f"Check the application, and [feedback.{name}]. Nothing is given up meanwhile.",
        )
        for name, each in feedback.items()
        if each.failing
    )
    if reload.problems:
        cause = f"The last reload failed, and changed nothing: {'; '.join(reload.problems)}"
        problems.append(_of_reload(cause, "Mend the config, and reload."))
    if keys := reload.restart_required:
        cause = f"A change is not yet in force: {', '.join(keys)}."
        problems.append(_of_reload(cause, "Restart the daemon."))
    problems.sort(key=lambda each: each.severity != "failing")
    state: Literal["ok"] | Severity = problems[0].severity if problems else "ok"
    told = {*(each.cause for each in problems), *map(restart_warning, reload.restart_required)}
    advice = "If that is not meant, mend the config and reload."
    problems += (_of_reload(each, advice) for each in reload.warnings if each not in told)
    return OverallHealth(state=state, problems=problems)


def _of_reload(cause: str, advice: str) -> HealthProblem:
    return HealthProblem(severity="warning", kind="reload", cause=cause, advice=advice)
