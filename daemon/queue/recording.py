"""Records how attempts ended, and decides whether and when each delivery is retried."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, takewhile

from daemon.config.channel import RetrySettings
from daemon.model.clock import Clock
from daemon.model.delivery import OWN_TEXT, TEMPLATE_ERROR, Attempt, Reason, SentText, device_id
from daemon.model.outcome import Outcome, OutcomeKind, Scope
from daemon.queue import lifecycle
from daemon.queue.backoff import backoff
from daemon.queue.claiming import Claim
from daemon.queue.outcomes import note_outcomes, stop_using_address
from daemon.queue.transitions import Attempted, Cause, Change
from daemon.store import Transaction
from daemon.store.claims import Retry
from daemon.store.fallbacks import Outage
from daemon.store.queue import Entry, WaitCause

MOST_CRASHES = 10
MOST_PARTS = 200
_CRASH_SPREAD_SECONDS = 2.0
_TEMPLATE_TRIES = 3
_SHORTEST_THROTTLE = 0.05
_SUCCESSES = (OutcomeKind.SENT, OutcomeKind.PARTLY_SENT)
_FREE_OF_ATTEMPTS = (OutcomeKind.THROTTLED, OutcomeKind.PARTLY_SENT)


# Not frozen, which would triple the time to make one.
@dataclass(slots=True)
class Result:
    """How a claim ended, with what the sender knew at that moment."""

    claim: Claim
    retry: RetrySettings
    outcome: Outcome | None = None
    """`None` if the claim is handed back untried."""
    attempt: Attempt | None = None
    free: bool = False
    """It uses up no attempt, though its kind of outcome would."""
    not_before: float = 0.0
    """The end of the breaker's cooldown."""
    at_once: bool = False
    """It is retried without a backoff: the daemon stopped, or the settings have been mended."""
    crashed: bool = False
    refusal: Reason = Reason.REJECTED
    may_exhaust: bool = True
    """False for a denial that may be the account's, which `retry.attempts` must not end."""
    language: str | None = None
    text: SentText | None = None
    """What went out, if anything may have arrived and it is not sensitive."""

    @property
    def succeeded(self) -> bool:
        return self.outcome is not None and self.outcome.kind in _SUCCESSES

    @property
    def is_outage(self) -> bool:
        """Whether the time until a fallback runs. For a denial it does, with the breaker closed."""
        return bool(self.not_before or (self.outcome and self.outcome.is_denial))


def record(tx: Transaction, channel: str, results: Sequence[Result], clock: Clock) -> None:
    """Store the results whose claims still hold, and what they say of the provider."""
    if results:
        record_some = partial(_record, tx, channel, clock)
        tx.isolate(results, record_some, partial(_record_bare, tx, clock.now()))
        _note_outages(tx, channel, results, clock.steady())
        attempts = [
            (each.attempt, each.claim.entry.address if each.claim.delivery.recipient else None)
            for each in results
            if each.attempt and not (each.at_once or each.crashed)
        ]
        note_outcomes(tx, channel, attempts, clock.now())


def _record_bare(tx: Transaction, now: float, result: Result, error: Exception) -> None:
    """End a delivery whose result cannot be stored. One that has arrived is still sent."""
    change = lifecycle.broken(result.claim.delivery.copy(), error)._replace(cause=Cause.FAIL)
    if result.outcome and result.outcome.kind is OutcomeKind.SENT:
        change = change._replace(cause=Cause.ACCEPT, reason=Reason.ACCEPTED)
    lifecycle.apply(
        tx, [change._replace(params=Attempted(result.claim.token, None, Retry(0)))], now
    )


def _record(tx: Transaction, channel: str, clock: Clock, results: Sequence[Result]) -> None:
    recordings = [_Recording(tx, channel, result, clock) for result in results]
    made = lifecycle.apply(tx, [recording.change() for recording in recordings], clock.now())
    still_ours = {change.delivery.id for change in made}
    recordings = [each for each in recordings if each.entry.delivery_id in still_ours]
    texts = [(each.entry.tenant, each.result.text) for each in recordings if each.result.text]
    for tenant in {tenant for tenant, text in texts if text.id != OWN_TEXT}:
        tx.sent_texts.add(tenant, (text for its, text in texts if its == tenant))
    # In runs, since a success clears only the throttles that were met before it.
    for succeeded, group in groupby(recordings, lambda recording: recording.result.succeeded):
        run = list(group)
        if succeeded:
            _clear_throttles(tx, channel, [recording.entry for recording in run])
        for recording in run:
            recording.remember()


def _clear_throttles(tx: Transaction, channel: str, sent: Sequence[Entry]) -> None:
    addresses = {(Scope.ADDRESS, entry.address) for entry in sent}
    services = {(Scope.SERVICE, entry.service) for entry in sent}
    tx.channels.clear_throttles(channel, [*addresses, *services, (Scope.CHANNEL, "")])


def _note_outages(tx: Transaction, channel: str, results: Sequence[Result], now: float) -> None:
    is_out = {
        result.claim.entry.service: result.is_outage
        for result in results
        if result.is_outage or result.succeeded
    }
    for service in is_out:
        if is_out[service]:
            tx.fallbacks.begin_outage(Outage(channel, service, now))
        else:
            tx.fallbacks.end_outage(channel, service)


class _Recording:
    """What one result means for its delivery, and for its address and provider."""

    def __init__(self, tx: Transaction, channel: str, result: Result, clock: Clock) -> None:
        self.result = result
        self.entry = result.claim.entry
        self._tx = tx
        self._channel = channel
        self._clock = clock
        self._put_off_until = 0.0
        self._strikes = 0

    def change(self) -> Change:
        result, entry, outcome = self.result, self.entry, self.result.outcome
        # A copy, because a commit that fails is tried again with the same result.
        delivery, token = result.claim.delivery.copy(), result.claim.token
        if outcome is None:
            untried = Attempted(token, None, Retry(entry.attempts, entry.crashes, entry.parts))
            return Change(delivery, Cause.RETRY, params=untried)
        delivery.progress = outcome.progress or delivery.progress
        delivery.may_have_arrived |= outcome.may_have_arrived
        if result.language and outcome.may_have_arrived:
            delivery.language, delivery.text_id = result.language, result.text and result.text.id
            delivery.provider_id = outcome.provider_id or delivery.provider_id
        self._work_out_wait(outcome)
        is_counted = not result.free and outcome.kind not in _FREE_OF_ATTEMPTS
        parts = entry.parts + (outcome.kind is OutcomeKind.PARTLY_SENT)
        retry = Retry(
            entry.attempts + is_counted, entry.crashes + 1 if result.crashed else 0, parts
        )
        if parts >= MOST_PARTS:
            outcome = Outcome.rejected(f"it was still not whole after {MOST_PARTS} parts")
        cause, reason = self._ending(outcome, retry if is_counted else None)
        if cause is Cause.RETRY:
            wait_until = self._retry_at(outcome, retry)
            wait_cause = self._wait_cause(outcome, wait_until)
            retry = retry._replace(wait_until=wait_until, wait_cause=wait_cause)
        detail = outcome.detail
        if outcome.kind is OutcomeKind.ADDRESS_GONE and device_id(entry.address):
            detail += "; the subscription was deleted"
        params = Attempted(token, result.attempt, retry)
        return Change(delivery, cause, reason, detail, params=params)

    def remember(self) -> None:
        """Store what the provider has said of the address, and how long it asked to wait."""
        tx, channel, address = self._tx, self._channel, self.entry.address
        if (outcome := self.result.outcome) is None:
            return
        if self._put_off_until:
            name = self._name_in(outcome.scope)
            tx.channels.wait(channel, outcome.scope, name, self._put_off_until, self._strikes)
        if outcome.new_address:
            tx.addresses.move(channel, address, outcome.new_address)
        if outcome.kind is OutcomeKind.ADDRESS_GONE:
            delivery = self.result.claim.delivery
            stop_using_address(tx, delivery, address, outcome.detail, self._clock.now())

    def _name_in(self, scope: Scope) -> str:
        return {Scope.ADDRESS: self.entry.address, Scope.SERVICE: self.entry.service}.get(scope, "")

    def _work_out_wait(self, outcome: Outcome) -> None:
        wait = outcome.wait
        if outcome.kind is OutcomeKind.THROTTLED:
            name = self._name_in(outcome.scope)
            strikes, until = self._tx.channels.strikes(self._channel, outcome.scope, name)
            # Sends that ran side by side and met the same throttle are one strike.
            self._strikes = strikes + (not strikes or until <= self._clock.steady())
            wait = backoff(self.result.retry, self._strikes) if wait is None else wait
            wait = max(wait, _SHORTEST_THROTTLE)
        self._put_off_until = self._clock.steady() + wait if wait else 0.0

    def _ending(self, outcome: Outcome, counted: Retry | None) -> tuple[Cause, Reason | None]:
        """Return the transition for an outcome. `counted` is `None` if it costs no attempt."""
        match outcome.kind:
            case OutcomeKind.SENT:
                return Cause.ACCEPT, Reason.ACCEPTED
            case OutcomeKind.REJECTED:
                return Cause.FAIL, self.result.refusal
            case OutcomeKind.SKIPPED:
                return Cause.PASS, Reason.NOT_EDITABLE
            case OutcomeKind.ADDRESS_GONE:
                return Cause.FAIL, Reason.ADDRESS_GONE
        if counted is None:
            return Cause.RETRY, None
        if failed_renders := self._failed_renders(counted.attempts):
            is_over = failed_renders >= _TEMPLATE_TRIES
            return (Cause.FAIL, Reason.TEMPLATE_ERROR) if is_over else (Cause.RETRY, None)
        limit = self.result.may_exhaust and self.result.retry.attempts
        if counted.crashes >= MOST_CRASHES or (limit and counted.attempts >= limit):
            return Cause.FAIL, Reason.EXHAUSTED
        return Cause.RETRY, None

    def _failed_renders(self, attempts: int) -> int:
        """Count the template errors in a row, this one too, since the delivery was queued."""
        log = [*self.result.claim.delivery.attempts, *filter(None, [self.result.attempt])]
        latest_first = reversed(log[-attempts:])
        return len(list(takewhile(lambda each: each.outcome == TEMPLATE_ERROR, latest_first)))

    def _wait_cause(self, outcome: Outcome, wait_until: float | None) -> WaitCause:
        if wait_until == self._put_off_until:
            return WaitCause.PUT_OFF
        is_fault = outcome.kind is OutcomeKind.CHANNEL_FAULT
        return WaitCause.CHANNEL_FAULT if is_fault else WaitCause.BACKOFF

    def _retry_at(self, outcome: Outcome, retry: Retry) -> float | None:
        steady = self._clock.steady()
        if retry.crashes > 1:
            # Apart, so that the one that crashes the daemon does not take the others along.
            return steady + random.uniform(0, _CRASH_SPREAD_SECONDS)
        if self.result.at_once or outcome.kind in _FREE_OF_ATTEMPTS:
            return self._put_off_until or None
        backed_off = steady + backoff(self.result.retry, retry.attempts)
        return max(backed_off, self._put_off_until, self.result.not_before)
