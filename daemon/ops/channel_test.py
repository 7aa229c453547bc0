"""A channel test: planned, filtered and rendered like any message, but sent at once."""

from dataclasses import replace
from functools import partial

import anyio
import anyio.lowlevel
from pydantic import BaseModel

from daemon.catalog.render_inputs import Content
from daemon.channels.instance import ChannelInstance
from daemon.config.names import Name
from daemon.config.values import PrioritySetting
from daemon.loading import CurrentSetup, Setup, format_of
from daemon.model.clock import Clock
from daemon.model.delivery import Attempt, Delivery, Reason, Status
from daemon.model.errors import Invalid
from daemon.model.event import Event, Priority
from daemon.model.outcome import OutcomeKind
from daemon.model.recipient import Target
from daemon.people.reachability import note_working
from daemon.queue import eligibility
from daemon.queue.bounces import unblock
from daemon.queue.decisions import Candidate, Decision, Refuse, Send, Wait
from daemon.queue.dispatchers import Dispatchers
from daemon.queue.outcomes import note_outcomes, stop_using_address
from daemon.routing.audience import audience_page
from daemon.routing.deduplication import deduplicate
from daemon.routing.planning import draft_deliveries
from daemon.routing.submission import Request
from daemon.store import Store, Transaction

TIME_LIMIT = 25.0
TIMEOUT = "timeout"
_ABOUT_THE_ADDRESS = (OutcomeKind.REJECTED, OutcomeKind.ADDRESS_GONE, OutcomeKind.TRY_LATER)
_MOST_PEOPLE = 20
_MOST_PARTS = 20
_HINTS = {
    Reason.FILTER: "test with a higher priority, or lower channels.{}.min_priority",
    Reason.CHANNEL_DISABLED: "set channels.{}.enabled = true",
}


class ChannelTestRequest(Request):
    """Whom to test with. Without `to` or `address` it goes to the channel's own addresses.

    With both it goes to the address, in that person's language.
    """

    to: Name | None = None
    address: Name | None = None
    priority: PrioritySetting = Priority.NORMAL


class ChannelTestResult(BaseModel):
    recipient: str | None
    address: str | None
    outcome: str
    reason: str | None = None
    """Why it was skipped."""
    detail: str
    hint: str


class ChannelTester:
    def __init__(
        self, store: Store, current: CurrentSetup, dispatchers: Dispatchers, clock: Clock
    ) -> None:
        self._store = store
        self._current = current
        self._dispatchers = dispatchers
        self._clock = clock

    async def run(
        self,
        instance: ChannelInstance,
        tenant: str,
        request: ChannelTestRequest,
        *,
        is_by_recipient: bool = False,
    ) -> list[ChannelTestResult]:
        """Send a test, within a time limit. One that a recipient asks for passes their opt-outs."""
        event = Event(id=0, created_at=self._clock.now(), tenant=tenant, priority=request.priority)
        event.mandatory = is_by_recipient
        planned = await self._store.write(partial(self._plan, instance, event, request))
        if not planned:
            raise Invalid(f"{request.to} has no members", "to")
        deadline, results = anyio.current_time() + TIME_LIMIT, []
        for decision, content in planned:
            if not isinstance(decision, Send):
                results.append(_skipped(instance, decision))
                continue
            attempt = await self._send(instance, decision, content, deadline)
            # That one person's address is refused says nothing of the channel.
            tells_of_channel = not (is_by_recipient and attempt.outcome in _ABOUT_THE_ADDRESS)
            await self._store.write(
                partial(_record, self._current.setup, decision, attempt, tells_of_channel)
            )
            recipient = content.recipient and content.recipient.id
            fields = {name: getattr(attempt, name) for name in ("outcome", "detail", "hint")}
            results.append(
                ChannelTestResult(recipient=recipient, address=decision.address, **fields)
            )
        dispatcher = self._dispatchers.by_channel.get(instance.id)
        if dispatcher and any(result.outcome == OutcomeKind.SENT for result in results):
            dispatcher.sender.probe_now()
        return results

    def _plan(
        self, instance: ChannelInstance, event: Event, request: ChannelTestRequest, tx: Transaction
    ) -> list[tuple[Decision, Content]]:
        setup, tenant, event = self._current.setup, event.tenant, replace(event, id=tx.new_id())
        target = Target(
            "the test", (request.to,) if request.to else None, (instance.id,), is_exact=True
        )
        audience, reader = audience_page(tx, setup, tenant, [target], "", _MOST_PEOPLE), None
        if request.address:
            if request.to and not (reader := audience.people.get(request.to)):
                raise Invalid("with an address, it must be a person, whose language is used", "to")
            address = _checked(instance, request.address)
            draft = Delivery(0, tenant, event.id, instance.id, address=address)
            drafts = [Candidate(draft, event, None, instance)]
        else:
            drafts = draft_deliveries(setup, event, audience)
        now = event.created_at
        decisions = eligibility.check(
            tx, setup, drafts, now, is_first=True, is_operator=True, even_if_blocked=True
        )
        renderer, render_data = self._current.renderer, tx.render_data(tenant, [])
        planned = []
        for decision in decisions if request.address else deduplicate(setup, audience, decisions):
            if isinstance(decision, Refuse) and decision.reason is Reason.SHARED_ADDRESS:
                continue
            decision.candidate.delivery.id = tx.new_id()
            person = decision.candidate.person or reader
            locale = renderer.user_locale(person, render_data.tenant, instance.settings.language)
            words = renderer.words(locale.language)
            title = words.say("test_title", sender=renderer.site(render_data.tenant).name)
            worded = replace(event, title=title, body=words.say("test_body"))
            planned.append((decision, Content([worded], person, render_data)))
        return planned

    async def _send(
        self, instance: ChannelInstance, send: Send, content: Content, deadline: float
    ) -> Attempt:
        draft = send.candidate.delivery
        with anyio.CancelScope(deadline=deadline):
            await anyio.lowlevel.checkpoint_if_cancelled()
            for _ in range(_MOST_PARTS):
                message = self._current.renderer.message(draft, content, format_of(instance))
                outcome = await instance.test(message, send.endpoint)
                if outcome.kind is not OutcomeKind.PARTLY_SENT:
                    break
                draft.progress = outcome.progress
            return Attempt(self._clock.now(), 0, outcome.kind, outcome.detail, outcome.hint)
        detail = f"there was no answer within {TIME_LIMIT:.0f} seconds"
        return Attempt(self._clock.now(), 0, TIMEOUT, detail, "the message may still arrive")


def _record(
    setup: Setup, send: Send, attempt: Attempt, tells_of_channel: bool, tx: Transaction
) -> None:
    draft, _, person, instance = send.candidate
    assert instance
    if attempt.outcome == OutcomeKind.SENT:
        tx.addresses.switch_on([(instance.id, send.address)])
        if instance.sends_mail:
            unblock(tx, setup, draft.tenant, send.address)
        if person:
            note_working(tx, instance, person, attempt.at)
    elif attempt.outcome == OutcomeKind.ADDRESS_GONE and person:
        stop_using_address(tx, draft, send.address, attempt.detail, attempt.at)
    if tells_of_channel:
        personal = None if send.address in instance.own_addresses else send.address
        note_outcomes(tx, instance.id, [(attempt, personal)], attempt.at)


def _skipped(instance: ChannelInstance, decision: Wait | Refuse) -> ChannelTestResult:
    recipient = decision.candidate.delivery.recipient
    return ChannelTestResult(
        recipient=recipient or None,
        address=decision.address,
        outcome=Status.SKIPPED,
        reason=decision.reason,
        detail=(decision.detail if isinstance(decision, Refuse) else "") or decision.reason.words,
        hint=_hint(instance, decision.reason, recipient),
    )


def _hint(instance: ChannelInstance, reason: Reason, recipient: str) -> str:
    if reason is not Reason.NO_ADDRESS:
        return _HINTS.get(reason, "").format(instance.id)
    if instance.to_devices:
        return 'name a recipient who has pressed "Notify this device" in their settings'
    if recipient:
        return f"set recipients.{recipient}.addresses.{instance.id}, or name an address instead"
    return f"name a recipient or an address to test with, or set channels.{instance.id}.to"


def _checked(instance: ChannelInstance, address: str) -> str:
    if instance.to_devices:
        raise Invalid("this channel goes to browsers; name a recipient instead", "address")
    try:
        return instance.check_address(address)
    except ValueError as error:
        raise Invalid(str(error), "address") from None
