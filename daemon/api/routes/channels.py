"""Routes for listing, testing, pausing and resetting channels, and moving their backlogs."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from daemon.api.audit import WithAuditNote
from daemon.api.authorization import MayAdminister
from daemon.api.bodies import JsonRoute
from daemon.api.services import Services, WithServices
from daemon.api.views import Page
from daemon.channels.instance import ChannelInstance
from daemon.config.names import Name
from daemon.config.problems import unknown
from daemon.model.delivery import INBOX
from daemon.model.errors import Invalid, NotFound
from daemon.model.outcome import OutcomeKind
from daemon.ops.backlog import Backlog
from daemon.ops.channel_test import ChannelTestRequest, ChannelTestResult
from daemon.ops.status import ChannelStats
from daemon.queue.dispatcher import Dispatcher
from daemon.queue.moving import explain_left, move_backlog
from daemon.routing.submission import Request
from daemon.store import Transaction

router = APIRouter(prefix="/v1/channels", tags=["channels"], route_class=JsonRoute)


class ChannelView(ChannelStats):
    id: str
    recent_sent: list[int]
    recent_failed: list[int]


class ChannelTest(BaseModel):
    ok: bool
    results: list[ChannelTestResult]
    backlog: Backlog | None
    """A test uses the current settings, and so says nothing of this."""


class MoveRequest(Request):
    to: Name
    dead_letters: bool = False


class Left(BaseModel):
    reason: str
    explanation: str
    deliveries: int


class MoveResult(BaseModel):
    moved: int
    skipped: int
    """The other channel has the event for that address already."""
    left: int
    why_left: list[Left]


class Found(BaseModel):
    address: str
    description: str


async def _dispatcher(channel_id: str, grant: MayAdminister, services: WithServices) -> Dispatcher:
    """Return a channel's dispatcher; also a removed one's, while it has a backlog."""
    if channel_id == INBOX:
        raise NotFound("the inbox is built in, and has no provider to test or queue to steer")
    shown = (await services.status.stats()).channels
    if channel_id not in shown:
        raise NotFound(unknown(f'channel "{channel_id}"', channel_id, shown))
    return services.dispatchers.by_channel[channel_id]


WithDispatcher = Annotated[Dispatcher, Depends(_dispatcher)]


def _instance(services: Services, dispatcher: Dispatcher) -> ChannelInstance:
    if instance := services.current.setup.channels.get(dispatcher.id):
        return instance
    raise NotFound("this channel has been removed from the config")


@router.get("")
async def list_channels(grant: MayAdminister, services: WithServices) -> Page[ChannelView]:
    """List the channels. `recent_*` count each of the last 60 minutes' attempts, oldest first."""
    return Page(
        items=[
            ChannelView(
                **dict(stats),
                id=channel,
                recent_sent=services.metrics.recent(channel, "sent"),
                recent_failed=services.metrics.recent(channel, "failed"),
            )
            for channel, stats in (await services.status.stats()).channels.items()
        ]
    )


@router.post("/{channel_id}/test", operation_id="test_channel")
async def try_channel(
    dispatcher: WithDispatcher,
    grant: MayAdminister,
    services: WithServices,
    note: WithAuditNote,
    wanted: ChannelTestRequest | None = None,
) -> ChannelTest:
    """Send a test now, past the queue, a pause and the breaker, and give the answer."""
    instance = _instance(services, dispatcher)
    results = await services.channel_tester.run(
        instance, grant.tenant, wanted or ChannelTestRequest()
    )
    note.detail = ", ".join(dict.fromkeys(result.outcome for result in results))
    return ChannelTest(
        ok=all(result.outcome == OutcomeKind.SENT for result in results),
        results=results,
        backlog=(await services.status.stats()).channels[instance.id].backlog,
    )


@router.post("/{channel_id}/pause", status_code=204, operation_id="pause_channel")
async def pause(dispatcher: WithDispatcher, services: WithServices) -> None:
    """Pause a channel, across restarts. It goes on admitting, and its deliveries do not age."""
    await services.store.write(lambda tx: tx.channels.pause(dispatcher.id, services.clock.steady()))


@router.post("/{channel_id}/resume", status_code=204, operation_id="resume_channel")
async def resume(dispatcher: WithDispatcher, services: WithServices) -> None:
    """End a pause. The backlog leaves with the current settings."""

    def work(tx: Transaction) -> None:
        _hand_over(dispatcher, tx)
        tx.channels.resume(dispatcher.id, services.clock.steady())

    await services.store.write(work)


@router.post("/{channel_id}/reset", status_code=204, operation_id="reset_channel")
async def reset(dispatcher: WithDispatcher, services: WithServices) -> None:
    """Close its breakers and end every wait. The backlog goes now, with current settings."""
    await services.store.write(partial(_hand_over, dispatcher))
    dispatcher.sender.reset()


def _hand_over(dispatcher: Dispatcher, tx: Transaction) -> None:
    tx.moves.hand_over(dispatcher.id)
    tx.after_commit(dispatcher.sender.use_current_settings)


@router.post("/{channel_id}/move", operation_id="move_backlog")
async def move(
    channel_id: str,
    wanted: MoveRequest,
    grant: MayAdminister,
    services: WithServices,
    note: WithAuditNote,
) -> MoveResult:
    """Move what is queued or held, of all tenants, to another channel that reaches its people."""
    store, current = services.store, services.current
    used = await store.read(lambda tx: tx.deliveries.counts_by_status())
    if channel_id not in (known := {*used, *current.setup.channels} - {INBOX}):
        raise NotFound(unknown(f'channel "{channel_id}"', channel_id, known))
    result = await move_backlog(
        store, current, services.clock, channel_id, wanted.to, dead_too=wanted.dead_letters
    )
    note.detail = f"{result.moved:,} moved to {wanted.to}"
    return MoveResult(
        moved=result.moved,
        skipped=result.skipped,
        left=result.left.total(),
        why_left=[
            Left(reason=code, explanation=explain_left(code), deliveries=count)
            for code, count in result.left.most_common()
        ],
    )


@router.get("/{channel_id}/addresses", operation_id="list_channel_addresses")
async def discover(dispatcher: WithDispatcher, services: WithServices) -> Page[Found]:
    """List addresses that the provider knows of, such as the chats that wrote to a bot."""
    instance = _instance(services, dispatcher)
    if not instance.settings.enabled:
        raise Invalid(f"the channel is disabled; set channels.{instance.id}.enabled = true")
    found = await instance.ask(instance.channel.discover)
    return Page(items=[Found(address=address, description=words) for address, words in found])
