"""A channel's running sends, and all that their outcomes change in memory."""

import math
from asyncio import TaskGroup
from dataclasses import replace

import anyio

from daemon.breaker import BreakerState, Verdict
from daemon.channels.instance import ChannelInstance
from daemon.config.channel import ChannelSettings
from daemon.loading import CurrentSetup
from daemon.model.bus import AddressDenied, AttemptEnded, BreakerMoved
from daemon.model.clock import Clock, Signal
from daemon.model.delivery import Attempt
from daemon.model.outcome import Outcome, OutcomeKind
from daemon.queue.attempt import INTERRUPTED_RESULT, SHORTAGE_SECONDS, AttemptResult, try_once
from daemon.queue.breakers import Breakers, SendPermit
from daemon.queue.claiming import Claim, SendJob
from daemon.queue.denials import Blame
from daemon.queue.generations import Generation, Generations
from daemon.queue.outcomes import without_address
from daemon.queue.recording import Result
from daemon.queue.selection import Turns
from daemon.store import Store
from daemon.store.queue import Entry, WaitCause

# A provider that asks for a longer wait than this is as good as failing.
_LONG_WAIT = 10.0
_BYTES_AT_ONCE = 2_000_000
_ABOUT_THE_CONNECTION = (OutcomeKind.CHANNEL_FAULT, OutcomeKind.THROTTLED, OutcomeKind.ADDRESS_GONE)


class Sender:
    """Runs one channel's sends, and keeps its breakers and generations."""

    def __init__(
        self, channel_id: str, current: CurrentSetup, clock: Clock, store: Store, wake_up: Signal
    ) -> None:
        self.settings = ChannelSettings()
        """The latest instance's: rate and concurrency belong to the id."""
        self.breakers = Breakers()
        self.generations = Generations()
        self.results: list[Result] = []
        """Not yet recorded."""
        self.recovered: set[str] = set()
        """Services whose breaker has closed, and whose backlog has not been woken yet."""
        self.resets = 0
        """How many resets the store has yet to follow."""
        self.reconnections = 0
        """Likewise, changes to what the channel connects with."""
        self.ending_waits: set[WaitCause] = set()
        """The waits that were too many for one step to end."""
        self.started = 0
        self.turns = Turns()
        self.room = _BYTES_AT_ONCE
        """What is left for further sends, which each hold several copies of their text."""
        self._shortage = ("", 0.0)
        self._id = channel_id
        self._connection: bytes | None = None
        self._current = current
        self._clock = clock
        self._bus = store.bus
        self._contents = store.file_contents
        self._wake_up = wake_up
        self._sends: dict[anyio.CancelScope, tuple[Claim, float]] = {}
        """Each with when it began, the oldest first."""

    @property
    def running(self) -> int:
        return len(self._sends)

    @property
    def longest_send(self) -> float:
        """For how many seconds the oldest running send has gone on."""
        return next((self._clock.steady() - began for _, began in self._sends.values()), 0)

    @property
    def free_slots(self) -> int:
        return max(0, self.settings.concurrency - self.running) if self.room > 0 else 0

    @property
    def shortage(self) -> str | None:
        """What this machine lacks, while sends are waiting for it."""
        words, until = self._shortage
        return words if self._clock.steady() < until else None

    def running_claims(self) -> list[tuple[int, int]]:
        """Return the position and the token of each running send."""
        return [(claim.entry.position, claim.token) for claim, _ in self._sends.values()]

    def adopt(self, instance: ChannelInstance | None, position: int) -> None:
        """Make an instance the current one from this queue position on; `None` removes it."""
        previous = self.generations.current.instance
        if instance is previous:
            return
        if previous is None:
            self.recovered.update(self.breakers.forget())
        self.generations.replace_current(instance, position)
        if self.breakers.not_closed() or self._has_dropped_an_address(instance):
            self.generations.hand_over()
        if instance:
            self.settings = instance.settings
            self.breakers.configure(instance.settings.breaker)
            if self._connection not in (None, instance.connection):
                self.breakers.probe_now(self._clock.steady())
                self.reconnections += 1
            self._connection = instance.connection
        self._wake_up.wake()

    def reset(self) -> None:
        """Close the breakers, and have all that waits tried at once with the current settings."""
        for service in self.breakers.not_closed():
            self._breaker_moved(service, BreakerState.CLOSED, "it was reset")
        self.recovered.update(self.breakers.forget())
        self.resets += 1
        self.use_current_settings()

    def end_waits(self, causes: set[WaitCause]) -> None:
        """Have the dispatcher go on ending these waits."""
        self.ending_waits |= causes
        self._wake_up.wake()

    def use_current_settings(self, replaced_before: float = math.inf) -> None:
        """Move the backlog of earlier instances to the current one, if there is one."""
        for generation in self.generations.retired:
            if self.generations.current.instance and generation.retired_at < replaced_before:
                self.generations.hand_over(generation)
        self._wake_up.wake()

    def probe_now(self) -> None:
        """Have each open breaker let a probe go without waiting out its cooldown."""
        self.breakers.probe_now(self._clock.steady())
        self._wake_up.wake()

    def start(self, job: SendJob, tasks: TaskGroup) -> None:
        entry = job.claim.entry
        generation = self.generations.of(entry.position)
        # The breaker may have opened, or the channel gone, while the claim was being committed.
        permit = generation.instance and self.breakers.permit(
            entry.service, entry.address, self._clock.steady()
        )
        if not permit:
            self._add_result(Result(job.claim, self.settings.retry))
            return
        scope = anyio.CancelScope()
        self._sends[scope] = job.claim, self._clock.steady()
        self.started += 1
        self.room -= job.size
        generation.running += 1
        tasks.create_task(self._send(job, generation, permit, scope))

    def cut_sends(self) -> None:
        for scope in self._sends:
            scope.cancel()

    async def _send(
        self,
        job: SendJob,
        generation: Generation,
        permit: SendPermit,
        scope: anyio.CancelScope,
    ) -> None:
        assert generation.instance
        at, began, tried = self._clock.now(), self._clock.steady(), INTERRUPTED_RESULT
        with scope:
            tried = await try_once(job, generation.instance, self._current.renderer, self._contents)
        del self._sends[scope]
        self.room += job.size
        generation.running -= 1
        now, claim, outcome = self._clock.steady(), job.claim, tried.outcome
        attempt = Attempt(at, round(now - began, 4), tried.label, outcome.detail, outcome.hint)
        is_outdated = generation.instance.connection != self._connection
        self._update_generation(generation, tried, is_outdated=is_outdated)
        verdict = Verdict.NEUTRAL if is_outdated else tried.verdict
        blame = self._blame(permit, claim.entry, verdict, outcome)
        is_neutral = blame in (Blame.ADDRESS, Blame.UNKNOWN) and not permit.granted.is_probe
        self._update_breaker(claim, permit, Verdict.NEUTRAL if is_neutral else verdict, attempt)
        self._shortage = (outcome.detail, now + 2 * SHORTAGE_SECONDS if tried.is_shortage else 0)
        is_failed_probe = permit.granted.is_probe and outcome.kind is OutcomeKind.CHANNEL_FAULT
        result = Result(
            claim,
            generation.instance.settings.retry,
            outcome,
            attempt,
            free=is_failed_probe or tried is INTERRUPTED_RESULT or generation.instance.is_broken,
            not_before=permit.service.breaker.retry_at or 0.0,
            at_once=tried is INTERRUPTED_RESULT,
            refusal=tried.refusal,
            may_exhaust=blame in (None, Blame.ADDRESS),
            language=tried.language,
            text=tried.text if outcome.may_have_arrived else None,
        )
        self._add_result(_for_new_connection(result, outcome) if is_outdated else result)
        self._bus.report(AttemptEnded(self._id, attempt, now - claim.entry.queued_at))

    def _has_dropped_an_address(self, instance: ChannelInstance | None) -> bool:
        """Return whether an earlier instance would send to an own address that this one lacks."""
        earlier = (each.instance for each in self.generations.retired if each.instance)
        return instance is not None and any(
            set(each.own_addresses).difference(instance.own_addresses) for each in earlier
        )

    def _update_generation(
        self, generation: Generation, tried: AttemptResult, *, is_outdated: bool
    ) -> None:
        """Have a retired generation that fails give up its backlog: it may be what was mended."""
        is_put_off = (tried.outcome.wait or 0) > _LONG_WAIT
        is_suspect = is_outdated and tried.verdict is not Verdict.SUCCESS
        if tried.verdict is Verdict.FAILURE or is_put_off or is_suspect:
            generation.is_failing = True
        elif tried.verdict is Verdict.SUCCESS:
            generation.is_failing = False
        if generation.is_failing and generation is not self.generations.current:
            self.generations.hand_over(generation)

    def _blame(
        self, permit: SendPermit, entry: Entry, verdict: Verdict, outcome: Outcome
    ) -> Blame | None:
        """Note a verdict among the service's denials. If it is one, return whose fault it is."""
        denials, address = permit.service.denials, entry.address
        if verdict is Verdict.FAILURE and outcome.is_denial:
            blame = denials.note_denial(address, entry.position)
            is_lasting = denials.counts[address] == self.settings.breaker.threshold
            if is_lasting and blame is not Blame.ACCOUNT:
                self._bus.report(AddressDenied(self._id))
            return blame
        if verdict is Verdict.FAILURE:
            denials.note_other_failure()
        elif verdict is Verdict.SUCCESS:
            denials.note_success(address)
        return None

    def _update_breaker(
        self, claim: Claim, permit: SendPermit, verdict: Verdict, attempt: Attempt
    ) -> None:
        if moved := self.breakers.record(permit, claim.entry, verdict, self._clock.steady()):
            personal = claim.entry.address if claim.delivery.recipient else None
            self._breaker_moved(
                claim.entry.service, moved, without_address(attempt.in_words, personal)
            )

    def _breaker_moved(self, service: str, state: BreakerState, detail: str) -> None:
        if state is BreakerState.CLOSED:
            self.recovered.add(service)
        else:
            self.generations.hand_over()
        self._bus.report(BreakerMoved(self._id, service, state is BreakerState.OPEN, detail))

    def _add_result(self, result: Result) -> None:
        self.results.append(result)
        self._wake_up.wake()


def _for_new_connection(result: Result, outcome: Outcome) -> Result:
    """Keep what a replaced connection was told from holding up the one that has replaced it."""
    if outcome.kind not in _ABOUT_THE_CONNECTION:
        return replace(result, outcome=replace(outcome, wait=None))
    outcome = replace(outcome, kind=OutcomeKind.TRY_LATER, wait=None)
    return replace(result, outcome=outcome, free=True, at_once=True, not_before=0.0)
