"""A channel's running sends, and all that their outcomes change in memory."""

import anyio
from anyio.abc import TaskGroup

from daemon.breaker import BreakerState
from daemon.channels.instance import ChannelInstance
from daemon.config.channel import ChannelSettings
from daemon.loading import CurrentSetup
from daemon.model.bus import AttemptEnded, BreakerMoved, Bus
from daemon.model.clock import Clock, Signal
from daemon.model.delivery import Attempt
from daemon.model.outcome import OutcomeKind
from daemon.queue.attempt import CUT_SHORT, AttemptResult, try_once
from daemon.queue.breakers import Breakers, SendPermit
from daemon.queue.claiming import Claim, SendJob
from daemon.queue.generations import Generation, Generations
from daemon.queue.recording import Result


class Sender:
    def __init__(
        self, channel_id: str, current: CurrentSetup, clock: Clock, bus: Bus, news: Signal
    ) -> None:
        self.settings = ChannelSettings()
        """The latest instance's: rate and concurrency belong to the id."""
        self.breakers = Breakers()
        self.generations = Generations()
        self.results: list[Result] = []
        """Not yet recorded."""
        self.recovered: set[str] = set()
        """Services whose breaker has closed, and whose backlog has not been woken yet."""
        self.started = 0
        self.last_fault: Attempt | None = None
        self._id = channel_id
        self._current = current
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
        previous = self.generations.current.instance
        if instance is previous:
            return
        if previous is None:
            self.recovered.update(self.breakers.forget())
            self.last_fault = None
        if instance:
            self.settings = instance.settings
            self.breakers.configure(instance.settings.breaker)
        self.generations.succeed(instance, position)
        self._news.wake()

    def reset_breakers(self) -> None:
        for service in self.breakers.not_closed():
            self._breaker_moved(service, BreakerState.CLOSED, "it was reset")
        self.recovered.update(self.breakers.forget())
        self._news.wake()

    def start(self, job: SendJob, tasks: TaskGroup) -> None:
        entry = job.claim.entry
        generation = self.generations.of(entry.position)
        # The breaker may have opened, or the channel gone, while the claim was being committed.
        send_permit = generation.instance and self.breakers.permit(
            entry.service, self._clock.steady()
        )
        if not send_permit:
            self._hand_in(Result(job.claim, self.settings.retry))
            return
        scope = anyio.CancelScope()
        self._sends[scope] = job.claim
        self.started += 1
        generation.running += 1
        tasks.start_soon(self._send, job, generation, send_permit, scope)

    def cut_sends(self) -> None:
        for scope in self._sends:
            scope.cancel()

    async def _send(
        self,
        job: SendJob,
        generation: Generation,
        send_permit: SendPermit,
        scope: anyio.CancelScope,
    ) -> None:
        assert generation.instance
        at, began, attempt_result = self._clock.now(), self._clock.steady(), CUT_SHORT
        with scope:
            attempt_result = await try_once(job, generation.instance, self._current.renderer)
        del self._sends[scope]
        generation.running -= 1
        now, claim, outcome = self._clock.steady(), job.claim, attempt_result.outcome
        attempt = Attempt(
            at, round(now - began, 4), attempt_result.label, outcome.detail, outcome.hint
        )
        self.generations.record(generation, attempt_result.verdict)
        self._judge(claim, send_permit, attempt_result, attempt)
        is_failed_probe = send_permit.permit.is_probe and outcome.kind is OutcomeKind.CHANNEL_FAULT
        result = Result(
            claim,
            generation.instance.settings.retry,
            outcome,
            attempt,
            free=is_failed_probe or attempt_result is CUT_SHORT,
            not_before=send_permit.service.breaker.retry_at or 0.0,
            at_once=attempt_result is CUT_SHORT,
            refusal=attempt_result.refusal,
        )
        self._hand_in(result)
        self._bus.report(AttemptEnded(self._id, attempt, now - claim.entry.queued_at))

    def _judge(
        self, claim: Claim, send_permit: SendPermit, attempt_result: AttemptResult, attempt: Attempt
    ) -> None:
        if attempt_result.outcome.kind is OutcomeKind.CHANNEL_FAULT:
            self.last_fault = attempt
        if moved := self.breakers.record(
            send_permit, claim.entry, attempt_result.verdict, self._clock.steady()
        ):
            self._breaker_moved(claim.entry.service, moved, attempt.in_words)

    def _breaker_moved(self, service: str, state: BreakerState, detail: str) -> None:
        if state is BreakerState.CLOSED:
            self.recovered.add(service)
        self._bus.report(BreakerMoved(self._id, service, state is BreakerState.OPEN, detail))

    def _hand_in(self, result: Result) -> None:
        self.results.append(result)
        self._news.wake()
