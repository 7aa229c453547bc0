"""A channel test: planned, filtered and rendered like any message, but sent at once."""

from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from daemon.catalog.renderer import Content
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
from daemon.queue.admission import push_subscriptions
from daemon.routing.audience import audience_page
from daemon.routing.eligibility import Eligibility
from daemon.routing.planning import Planner
from daemon.routing.submission import Request
from daemon.store import Store, Transaction

_MOST_PEOPLE = 20
_MOST_PARTS = 20
_HINTS = {
    Reason.FILTER: "test with a higher priority, or lower channels.{}.min_priority",
    Reason.CHANNEL_DISABLED: "set channels.{}.enabled = true",
}


class ChannelTestRequest(Request):
    """Without `to` or `address`, the test goes to the channel's own addresses."""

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
    ) -> list[tuple[Delivery, str, Content]]:
        event = Event(
            id=tx.new_id(), created_at=self._clock.now(), tenant=tenant, priority=request.priority
        )
        targets = [Target("the test", (request.to,) if request.to else None, (instance.id,))]
        planner = Planner(tx, self._current.setup, event, event.created_at)
        if request.address and not Eligibility(self._current.setup, event).of_channel(instance.id):
            drafts = [
                Delivery(
                    0, tenant, event.id, instance.id, address=_checked(instance, request.address)
                )
            ]
        else:
            drafts = planner.draft(
                targets, audience_page(tx, tenant, targets, "", _MOST_PEOPLE).people
            )
        for draft in drafts:
            draft.id = tx.new_id()
        renderer, render_data = self._current.renderer, tx.render_data(tenant, [])
        subscriptions = push_subscriptions(tx, drafts)
        states = tx.addresses.states([draft.address or "" for draft in drafts])
        planned = []
        for draft in drafts:
            person = planner.people.get(draft.recipient)
            words = renderer.words(
                renderer.user_locale(
                    person, render_data.tenant, instance.settings.language
                ).language
            )
            title = words.say("test_title", sender=renderer.site(render_data.tenant).name)
            worded = replace(event, title=title, body=words.say("test_body"))
            state = states.get((instance.id, draft.address or ""))
            address = subscriptions.get(draft.id) or (state and state.moved_to) or draft.address
            planned.append((draft, address or "", Content([worded], person, render_data)))
        return planned

    async def _send(
        self, instance: ChannelInstance, draft: Delivery, address: str, content: Content
    ) -> ChannelTestResult:
        result = partial(
            ChannelTestResult, recipient=draft.recipient or None, address=draft.address
        )
        # A switched-off address is tried: that is one way to switch it on again.
        if draft.reason and draft.reason is not Reason.ADDRESS_OFF:
            hint = _hint(instance, draft.reason, draft.recipient)
            return result(
                outcome=Status.SKIPPED, detail=draft.detail or draft.reason.words, hint=hint
            )
        for _ in range(_MOST_PARTS):
            message = self._current.renderer.message(draft, content, format_of(instance))
            outcome = await instance.test(message, address)
            if outcome.kind is not OutcomeKind.PARTLY_SENT:
                break
            draft.progress = outcome.progress
        if outcome.kind is OutcomeKind.SENT:
            await self._store.write(
                lambda tx: tx.addresses.switch_on([(instance.id, draft.address or "")])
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
