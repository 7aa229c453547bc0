"""A channel's running sends, and all that their outcomes change in memory."""

import anyio
from anyio.abc import TaskGroup

from daemon.breaker import BreakerState
from daemon.channels.instance import ChannelInstance
from daemon.config.channel import ChannelSettings
from daemon.loading import Live
from daemon.model.bus import AttemptEnded, BreakerMoved, Bus
from daemon.model.clock import Clock, Signal
from daemon.model.delivery import Attempt
from daemon.model.outcome import OutcomeKind
from daemon.queue.attempt import CUT_SHORT, Tried, try_once
from daemon.queue.breakers import Breakers, Ticket
from daemon.queue.claiming import Claim, Errand
from daemon.queue.recording import Result
from daemon.queue.tenures import Tenure, Tenures


class Sender:
    def __init__(self, channel_id: str, live: Live, clock: Clock, bus: Bus, news: Signal) -> None:
        self.settings = ChannelSettings()
        """The latest instance's: rate and concurrency belong to the id."""
        self.breakers = Breakers()
        self.tenures = Tenures()
        self.results: list[Result] = []
        """Not yet recorded."""
        self.recovered: set[str] = set()
        """Services whose breaker has closed, and whose backlog has not been woken yet."""
        self.started = 0
        self.last_fault: Attempt | None = None
        self._id = channel_id
        self._live = live
        self._clock = clock
        self._bus = bus
        self._news = news
        self._sends: dict[anyio.CancelScope, Claim] = {}

    @property
    def running(self) -> int:
        return len(self._sends)

    @property
    def free_slots(self) -> int:
        return max(0, self.settings.concurrency - self.running)

    def running_claims(self) -> list[tuple[int, int]]:
        """Each position with its token."""
        return [(claim.entry.position, claim.token) for claim in self._sends.values()]

    def adopt(self, instance: ChannelInstance | None, position: int) -> None:
        """From queue position `position` on, this instance admits; `None` if none does."""
        previous = self.tenures.current.instance
        if instance is previous:
            return
        if previous is None:
            self.recovered.update(self.breakers.forget())
            self.last_fault = None
        if instance:
            self.settings = instance.settings
            self.breakers.configure(instance.settings.breaker)
        self.tenures.succeed(instance, position)
        self._news.wake()

    def reset_breakers(self) -> None:
        for service in self.breakers.not_closed():
            self._breaker_moved(service, BreakerState.CLOSED, "it was reset")
        self.recovered.update(self.breakers.forget())
        self._news.wake()

    def start(self, errand: Errand, tasks: TaskGroup) -> None:
        entry = errand.claim.entry
        tenure = self.tenures.of(entry.position)
        # The breaker may have opened, or the channel gone, while the claim was being committed.
        ticket = tenure.instance and self.breakers.permit(entry.service, self._clock.steady())
        if not ticket:
            self._hand_in(Result(errand.claim, self.settings.retry))
            return
        scope = anyio.CancelScope()
        self._sends[scope] = errand.claim
        self.started += 1
        tenure.running += 1
        tasks.start_soon(self._send, errand, tenure, ticket, scope)

    def cut_sends(self) -> None:
        for scope in self._sends:
            scope.cancel()

    async def _send(
        self, errand: Errand, tenure: Tenure, ticket: Ticket, scope: anyio.CancelScope
    ) -> None:
        assert tenure.instance
        at, began, tried = self._clock.now(), self._clock.steady(), CUT_SHORT
        with scope:
            tried = await try_once(errand, tenure.instance, self._live.renderer)
        del self._sends[scope]
        tenure.running -= 1
        now, claim, outcome = self._clock.steady(), errand.claim, tried.outcome
        attempt = Attempt(at, round(now - began, 4), tried.label, outcome.detail, outcome.hint)
        self.tenures.record(tenure, tried.verdict)
        self._judge(claim, ticket, tried, attempt)
        is_failed_probe = ticket.permit.is_probe and outcome.kind is OutcomeKind.CHANNEL_FAULT
        result = Result(
            claim,
            tenure.instance.settings.retry,
            outcome,
            attempt,
            free=is_failed_probe or tried is CUT_SHORT,
            not_before=ticket.service.breaker.retry_at or 0.0,
            at_once=tried is CUT_SHORT,
            refusal=tried.refusal,
        )
        self._hand_in(result)
        self._bus.report(AttemptEnded(self._id, attempt, now - claim.entry.queued_at))

    def _judge(self, claim: Claim, ticket: Ticket, tried: Tried, attempt: Attempt) -> None:
        if tried.outcome.kind is OutcomeKind.CHANNEL_FAULT:
            self.last_fault = attempt
        if moved := self.breakers.record(ticket, claim.entry, tried.verdict, self._clock.steady()):
            self._breaker_moved(claim.entry.service, moved, attempt.in_words)

    def _breaker_moved(self, service: str, state: BreakerState, detail: str) -> None:
        if state is BreakerState.CLOSED:
            self.recovered.add(service)
        self._bus.report(BreakerMoved(self._id, service, state is BreakerState.OPEN, detail))

    def _hand_in(self, result: Result) -> None:
        self.results.append(result)
        self._news.wake()
