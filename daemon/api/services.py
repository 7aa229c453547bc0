"""What the routes work with. `app.py` fills it in."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from daemon.inbox.live import LiveCounts
from daemon.loading import Live
from daemon.model.clock import Clock
from daemon.ops.backup import Backups
from daemon.ops.metrics import Metrics
from daemon.ops.reloader import Reloader
from daemon.ops.status import StatusBoard
from daemon.ops.trial import Trials
from daemon.queue.dead_letters import DeadLetterOffice
from daemon.queue.dispatchers import Dispatchers
from daemon.routing.publisher import Publisher
from daemon.store import Store


@dataclass(frozen=True)
class Services:
    clock: Clock
    store: Store
    live: Live
    publisher: Publisher
    dispatchers: Dispatchers
    dead_letters: DeadLetterOffice
    live_counts: LiveCounts
    reloader: Reloader
    status: StatusBoard
    metrics: Metrics
    trials: Trials
    backups: Backups
    own_token: str | None
    """The admin token from the state folder. It counts only while the config has no keys."""


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


WithServices = Annotated[Services, Depends(_services)]
