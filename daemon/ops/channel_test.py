"""A channel test: planned, filtered and rendered like any message, but sent at once."""

from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from daemon.catalog.render_inputs import Content
from daemon.channels.instance import ChannelInstance
from daemon.config.names import Name
from daemon.config.values import PrioritySetting
from daemon.loading import CurrentSetup, format_of
from daemon.model.clock import Clock
from daemon.model.delivery import Delivery, Reason, Status
from daemon.model.errors import Invalid
from daemon.model.event import Event, Priority
from daemon.model.outcome import OutcomeKind
from daemon.model.recipient import Target
from daemon.queue import eligibility
from daemon.queue.eligibility import Candidate, Decision, Refuse, Send
from daemon.routing.audience import audience_page
from daemon.routing.deduplication import deduplicate
from daemon.routing.planning import draft_deliveries
from daemon.routing.submission import Request
from daemon.store import Store, Transaction

_MOST_PEOPLE = 20
_MOST_PARTS = 20
_HINTS = {
    Reason.FILTER: "test with a higher priority, or lower channels.{}.min_priority",
    Reason.CHANNEL_DISABLED: "set channels.{}.enabled = true",
}


class ChannelTestRequest(Request):
    """Whom to test with. Without `to` or `address` it goes to the channel's own addresses."""

    to: Name | None = None
    address: Name | None = None
    priority: PrioritySetting = Priority.NORMAL


class ChannelTestResult(BaseModel):
    recipient: str | None
    address: str | None
    outcome: str
    detail: str
    hint: str


class ChannelTester:
    def __init__(self, store: Store, current: CurrentSetup, clock: Clock) -> None:
        self._store = store
        self._current = current
        self._clock = clock

    async def run(
        self, instance: ChannelInstance, tenant: str, request: ChannelTestRequest
    ) -> list[ChannelTestResult]:
        planned = await self._store.write(partial(self._plan, instance, tenant, request))
        if not planned:
            raise Invalid(f"{request.to} has no members", "to")
        return [await self._send(instance, *each) for each in planned]

    def _plan(
        self, instance: ChannelInstance, tenant: str, request: ChannelTestRequest, tx: Transaction
    ) -> list[tuple[Decision, Content]]:
        setup, now = self._current.setup, self._clock.now()
        event = Event(id=tx.new_id(), created_at=now, tenant=tenant, priority=request.priority)
        target = Target("the test", (request.to,) if request.to else None, (instance.id,))
        audience = audience_page(tx, setup, tenant, [target], "", _MOST_PEOPLE)
        if request.address:
            address = _checked(instance, request.address)
            draft = Delivery(0, tenant, event.id, instance.id, address=address)
            drafts = [Candidate(draft, event, None, instance)]
        else:
            drafts = draft_deliveries(setup, event, audience)
        decisions = eligibility.check(tx, setup, drafts, now, is_first=True, is_operator=True)
        renderer, render_data = self._current.renderer, tx.render_data(tenant, [])
        planned = []
        for decision in deduplicate(setup, audience, decisions):
            if isinstance(decision, Refuse) and decision.reason is Reason.SHARED_ADDRESS:
                continue
            decision.candidate.delivery.id, person = tx.new_id(), decision.candidate.person
            locale = renderer.user_locale(person, render_data.tenant, instance.settings.language)
            words = renderer.words(locale.language)
            title = words.say("test_title", sender=renderer.site(render_data.tenant).name)
            worded = replace(event, title=title, body=words.say("test_body"))
            planned.append((decision, Content([worded], person, render_data)))
        return planned

    async def _send(
        self, instance: ChannelInstance, decision: Decision, content: Content
    ) -> ChannelTestResult:
        draft, address = decision.candidate.delivery, decision.address
        result = partial(ChannelTestResult, recipient=draft.recipient or None, address=address)
        if not isinstance(decision, Send):
            detail = decision.detail if isinstance(decision, Refuse) else ""
            hint = _hint(instance, decision.reason, draft.recipient)
            return result(outcome=Status.SKIPPED, detail=detail or decision.reason.words, hint=hint)
        for _ in range(_MOST_PARTS):
            message = self._current.renderer.message(draft, content, format_of(instance))
            outcome = await instance.test(message, decision.endpoint)
            if outcome.kind is not OutcomeKind.PARTLY_SENT:
                break
            draft.progress = outcome.progress
        if outcome.kind is OutcomeKind.SENT:
            await self._store.write(
                lambda tx: tx.addresses.switch_on([(instance.id, address or "")])
            )
        return result(outcome=outcome.kind, detail=outcome.detail, hint=outcome.hint)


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
