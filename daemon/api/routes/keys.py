"""The keys, and when they were used."""

from fastapi import APIRouter

from daemon.api.authorization import MayAdminister
from daemon.api.lazy_route import LazyRoute
from daemon.api.services import WithServices
from daemon.api.views import Page
from daemon.ops.keys import KeyView

router = APIRouter(prefix="/v1/keys", tags=["operations"], route_class=LazyRoute)


class KeyList(Page[KeyView]):
    refused_tokens: int
    """On this node, since it started."""


@router.get("")
async def list_keys(grant: MayAdminister, services: WithServices) -> KeyList:
    """List the keys, without their tokens. A use on another node shows within a minute."""
    return KeyList(items=await services.keys.describe(), refused_tokens=services.keys.refused)
