"""A person's channels: how each reaches them, connecting a chat, and a test to themselves."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from daemon.api.authorization import MayManagePeople, NamedRecipient, SignedIn
from daemon.api.lazy_route import LazyRoute
from daemon.api.openapi.declarations import raises
from daemon.api.services import Services, WithServices
from daemon.api.views import Page
from daemon.channels.instance import ChannelInstance
from daemon.loading import Setup
from daemon.loading.tenant_channels import TenantChannels, channels_of_tenant
from daemon.model.access import TokenKind
from daemon.model.clock import moment_if
from daemon.model.delivery import Reason
from daemon.model.errors import NotFound, TooFrequent
from daemon.model.preferences import by_channel
from daemon.model.recipient import Recipient
from daemon.ops.channel_test import ChannelTestRequest
from daemon.people import reachability
from daemon.routing.key_rate import refilled, take
from daemon.store import Transaction
from daemon.store.hashing import hashed_key

router = APIRouter(prefix="/v1", tags=["people"], route_class=LazyRoute)

CONNECT_SECONDS = 900
_MOST_TESTS = 10
_TESTS_A_SECOND = _MOST_TESTS / 600
TestOutcome = Literal["sent", "no_address", "address_gone", "rejected", "paused", "failed"]
# By outcome or reason, the best first. A provider's own words are for the operator alone.
_TEST_OUTCOMES: dict[str, TestOutcome] = {
    "sent": "sent",
    "address_gone": "address_gone",
    "rejected": "rejected",
    Reason.INVALID_ADDRESS: "rejected",
    Reason.NO_ADDRESS: "no_address",
    Reason.MUTED: "paused",
}


class MyChannel(BaseModel):
    id: str
    type: str
    name: str
    to_devices: bool
    reachable: bool
    can_connect: bool
    connected: bool
    standby_for: str | None
    replaces: list[str]
    """Channels whose place it takes for their tenant. A preference for one of them covers it."""
    address: str | None
    problem: str | None
    """`address_off`, `invalid_address`, or `rejected` if the last message was refused."""
    problem_since: datetime | None


class RecipientChannel(MyChannel):
    problem_detail: str | None


class ConnectLink(BaseModel):
    url: str


class OwnTest(BaseModel):
    ok: bool
    outcome: TestOutcome


def channels_of(tx: Transaction, services: Services, person: Recipient) -> list[RecipientChannel]:
    """Return the enabled channels that serve the person's tenant."""
    setup = services.current.setup
    serving = channels_of_tenant(tx, setup, person.tenant)
    own = tx.recipients.chosen(person.tenant, person.id).get("addresses", {})
    has_devices = tx.devices.count(person.tenant, person.id) > 0
    enabled = list(_offered(setup, serving).values())
    primaries = {(each.settings.fallback, each.type): each.id for each in enabled}
    in_preferences = {name for entry in person.preferences.values() for name in by_channel(entry)}

    def may_be_named(channel_id: str) -> bool:
        """Return whether it is shared, or known to them anyway. Other tenants' are not."""
        return channel_id in in_preferences or not (
            tx.tenants.is_anyones(channel_id) or setup.primaries_of(channel_id)
        )

    def view(each: ChannelInstance) -> RecipientChannel:
        address = None if each.to_devices else person.address_for(each.id, each.type)
        problem = reachability.address_problem(tx, each, person)
        return RecipientChannel(
            id=each.id,
            type=each.type,
            name=each.settings.name,
            to_devices=each.to_devices,
            reachable=has_devices if each.to_devices else bool(address),
            can_connect=each.channel.can_connect,
            connected=bool(address and (each.channel.can_connect or each.id in own)),
            standby_for=primaries.get((each.id, each.type)),
            replaces=list(filter(may_be_named, serving.replaced_by(each.id))),
            address=address,
            problem=problem and problem.reason,
            problem_since=problem and moment_if(problem.since),
            problem_detail=problem and problem.detail,
        )

    return list(map(view, enabled))


def _offered(setup: Setup, serving: TenantChannels) -> dict[str, ChannelInstance]:
    return {each: setup.channels[each] for each in setup.enabled_ids if each not in serving.unused}


async def _own_channel(
    services: Services, person: Recipient, channel_id: str
) -> ChannelInstance | None:
    """Return the channel if it is enabled and serves the person's tenant."""
    setup = services.current.setup
    serving = await services.store.read(lambda tx: channels_of_tenant(tx, setup, person.tenant))
    return _offered(setup, serving).get(channel_id)


@router.get("/recipients/{recipient_id}/channels")
async def list_recipient_channels(
    grant: MayManagePeople, person: NamedRecipient, services: WithServices
) -> Page[RecipientChannel]:
    """Say how each channel reaches a person, and which of their addresses have stopped working."""
    return Page(items=await services.store.read(lambda tx: channels_of(tx, services, person)))


@router.post("/me/connections/{channel_id}", status_code=201, operation_id="connect_channel")
async def connect(channel_id: str, caller: SignedIn, services: WithServices) -> ConnectLink:
    """Create a one-time link, such as Telegram's, that connects an address. It ends older ones."""
    person = caller.recipient
    instance = await _own_channel(services, person, channel_id)
    if instance is None or not instance.channel.can_connect:
        raise NotFound("there is no such channel to connect")

    def work(tx: Transaction) -> str:
        whose = (TokenKind.CONNECT, person.tenant, person.id)
        tx.access_tokens.revoke_links(*whose, channel_id)
        return tx.access_tokens.issue(*whose, services.clock.now(), CONNECT_SECONDS, channel_id)

    code = await services.store.write(work)
    return ConnectLink(url=await instance.ask(instance.channel.connect_url, code))


@router.delete("/me/connections/{channel_id}", status_code=204, operation_id="disconnect_channel")
async def disconnect(channel_id: str, caller: SignedIn, services: WithServices) -> None:
    """Stop a chat's messages, also if the config or the application has named that chat."""
    person = caller.recipient

    def work(tx: Transaction) -> None:
        tx.access_tokens.revoke_links(TokenKind.CONNECT, person.tenant, person.id, channel_id)
        reachability.disconnect(tx, services.current.setup, person, channel_id)

    await services.store.write(work)


@router.post(
    "/me/channels/{channel_id}/test", responses=raises(TooFrequent), operation_id="test_my_channel"
)
async def try_own_channel(channel_id: str, caller: SignedIn, services: WithServices) -> OwnTest:
    """Send the person a test now. If it arrives, an address that was switched off is on again."""
    person = caller.recipient
    instance = await _own_channel(services, person, channel_id)
    if instance is None:
        raise NotFound("there is no such channel")

    def may_go(tx: Transaction) -> bool:
        name = f"tests of {hashed_key(person.tenant, person.id)}"
        bucket = refilled(tx, name, _MOST_TESTS, _TESTS_A_SECOND, services.clock.steady())
        tx.key_rates.save(name, take(bucket, 1, _TESTS_A_SECOND, "too many tests; wait a minute"))
        return tx.channels.paused_since(channel_id) is None

    if not await services.store.write(may_go):
        return OwnTest(ok=False, outcome="paused")
    request = ChannelTestRequest(to=person.id, priority=instance.settings.min_priority)
    results = await services.channel_tester.run(
        instance, person.tenant, request, is_by_recipient=True
    )
    found = {result.reason or result.outcome for result in results}
    outcome = next((shown for name, shown in _TEST_OUTCOMES.items() if name in found), None)
    return OwnTest(ok=outcome == "sent", outcome=outcome or "failed")
