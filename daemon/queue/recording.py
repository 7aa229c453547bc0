"""The half of a dispatcher's transaction that writes down how attempts ended."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile

from daemon.config.channel import RetrySettings
from daemon.model.bus import AddressSwitchedOff
from daemon.model.clock import Clock
from daemon.model.delivery import TEMPLATE_ERROR, Attempt, Delivery, Reason, Status
from daemon.model.outcome import Outcome, OutcomeKind, Scope
from daemon.queue.admission import device_id
from daemon.queue.backoff import backoff
from daemon.queue.claiming import Claim
from daemon.queue.lifecycle import report_deaths, status_when_withdrawn
from daemon.store import Transaction
from daemon.store.fallbacks import Outage
from daemon.store.queue import Entry

_TEMPLATE_TRIES = 3
_ATTEMPTS_KEPT = 50
_SHORTEST_THROTTLE = 0.05
_SUCCESSES = (OutcomeKind.SENT, OutcomeKind.PARTLY_SENT)


@dataclass(frozen=True, slots=True)
class Result:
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
    """There is nothing to back off from: it was the daemon that stopped."""
    refusal: Reason = Reason.REJECTED

    @property
    def succeeded(self) -> bool:
        return self.outcome is not None and self.outcome.kind in _SUCCESSES


def record(tx: Transaction, channel: str, results: Sequence[Result], clock: Clock) -> None:
    if not results:
        return
    changed = []
    # In runs, since a success clears only the throttles that were met before it.
    for succeeded, group in groupby(_still_ours(tx, results), lambda ours: ours[0].succeeded):
        run = list(group)
        if succeeded:
            _clear_throttles(tx, channel, [result.claim.entry for result, _ in run])
        changed += [_Recording(tx, channel, result, clock).apply(why) for result, why in run]
    _note_outages(tx, channel, results, clock.steady())
    tx.queue.remove(delivery.id for delivery in changed if delivery.status is not Status.QUEUED)
    tx.deliveries.save(changed)
    report_deaths(tx, changed)


def _still_ours(
    tx: Transaction, results: Sequence[Result]
) -> Iterator[tuple[Result, Reason | None]]:
    """Each with why it was withdrawn meanwhile, if it was."""
    claims = tx.claims.holders([result.claim.entry.position for result in results])
    for result in results:
        token, withdrawn = claims.get(result.claim.entry.position, (None, None))
        if token == result.claim.token:
            yield result, withdrawn


def _clear_throttles(tx: Transaction, channel: str, sent: Sequence[Entry]) -> None:
    addresses = {(Scope.ADDRESS, entry.address) for entry in sent}
    services = {(Scope.SERVICE, entry.service) for entry in sent}
    tx.channels.clear_throttles(channel, [*addresses, *services, (Scope.CHANNEL, "")])


def _note_outages(tx: Transaction, channel: str, results: Sequence[Result], now: float) -> None:
    is_out = {
        result.claim.entry.service: bool(result.not_before)
        for result in results
        if result.not_before or result.succeeded
    }
    for service in is_out:
        if is_out[service]:
            tx.fallbacks.begin_outage(Outage(channel, service, now))
        else:
            tx.fallbacks.end_outage(channel, service)


class _Recording:
    def __init__(self, tx: Transaction, channel: str, result: Result, clock: Clock) -> None:
        self._tx = tx
        self._channel = channel
        self._result = result
        self._entry = result.claim.entry
        self._now, self._steady = clock.now(), clock.steady()
        # A copy, because a commit that fails is tried again with the same result.
        self._delivery = replace(result.claim.delivery)

    def apply(self, withdrawn: Reason | None) -> Delivery:
        delivery, outcome = self._delivery, self._result.outcome
        attempts, wait_until = self._entry.attempts, None
        if outcome:
            self._note(outcome)
            told_until = self._remember_wait(outcome)
            attempts += self._costs_an_attempt(outcome)
            ending = self._ending(outcome, attempts)
            # What was taken back must not die, and so go over the fallback.
            if ending and (ending[0] is Status.SENT or not withdrawn):
                delivery.end(*ending, self._now, delivery.detail)
                return delivery
            wait_until = self._retry_at(outcome, attempts, told_until)
        if withdrawn:
            delivery.end(status_when_withdrawn(withdrawn), withdrawn, self._now, delivery.detail)
        else:
            faulted = outcome is not None and outcome.kind is OutcomeKind.CHANNEL_FAULT
            self._tx.claims.put_back(self._entry.position, attempts, wait_until, faulted=faulted)
        return delivery

    def _note(self, outcome: Outcome) -> None:
        delivery, tx = self._delivery, self._tx
        if self._result.attempt:
            # The first says how the trouble began.
            first, later = delivery.attempts[:1], delivery.attempts[1:]
            delivery.attempts = [*first, *later[2 - _ATTEMPTS_KEPT :], self._result.attempt]
        delivery.detail = outcome.detail
        delivery.progress = outcome.progress or delivery.progress
        delivery.may_have_arrived |= outcome.uncertain or outcome.kind in _SUCCESSES
        if outcome.new_address:
            tx.addresses.move(self._channel, self._entry.address, outcome.new_address)
        if outcome.kind is not OutcomeKind.ADDRESS_GONE:
            return
        if device := device_id(self._entry.address):
            tx.devices.delete(delivery.tenant, delivery.recipient, device)
            delivery.detail += "; the subscription was deleted"
        elif tx.addresses.switch_off(self._channel, self._entry.address, outcome.detail, self._now):
            tx.report(AddressSwitchedOff(self._channel, self._entry.address, outcome.detail))

    def _remember_wait(self, outcome: Outcome) -> float:
        """Returns when the wait that the outcome asks for ends; 0 without one."""
        memory, channel = self._tx.channels, self._channel
        names = {Scope.ADDRESS: self._entry.address, Scope.SERVICE: self._entry.service}
        name, wait, strikes = names.get(outcome.scope, ""), outcome.wait, 0
        if outcome.kind is OutcomeKind.THROTTLED:
            strikes, until = memory.strikes(channel, outcome.scope, name)
            # Sends that ran side by side and met the same throttle are one strike.
            strikes += not strikes or until <= self._steady
            wait = backoff(self._result.retry, strikes) if wait is None else wait
            wait = max(wait, _SHORTEST_THROTTLE)
        if not wait:
            return 0.0
        memory.wait(channel, outcome.scope, name, self._steady + wait, strikes)
        return self._steady + wait

    def _costs_an_attempt(self, outcome: Outcome) -> bool:
        free_kinds = (OutcomeKind.THROTTLED, OutcomeKind.PARTLY_SENT)
        return not self._result.free and outcome.kind not in free_kinds

    def _ending(self, outcome: Outcome, attempts: int) -> tuple[Status, Reason] | None:
        match outcome.kind:
            case OutcomeKind.SENT:
                return Status.SENT, Reason.ACCEPTED
            case OutcomeKind.REJECTED:
                return Status.DEAD, self._result.refusal
            case OutcomeKind.ADDRESS_GONE:
                return Status.DEAD, Reason.ADDRESS_GONE
        if not self._costs_an_attempt(outcome):
            return None
        since_queued = reversed(self._delivery.attempts[-attempts:])
        failed_renders = len(list(takewhile(lambda a: a.outcome == TEMPLATE_ERROR, since_queued)))
        if failed_renders:
            return (
                (Status.DEAD, Reason.TEMPLATE_ERROR) if failed_renders >= _TEMPLATE_TRIES else None
            )
        return (Status.DEAD, Reason.EXHAUSTED) if attempts >= self._result.retry.attempts else None

    def _retry_at(self, outcome: Outcome, attempts: int, told_until: float) -> float | None:
        if self._result.at_once or outcome.kind in (OutcomeKind.PARTLY_SENT, OutcomeKind.THROTTLED):
            return told_until or None
        backed_off = self._steady + backoff(self._result.retry, attempts)
        return max(backed_off, told_until, self._result.not_before)
