"""What the routes work with. `app.py` fills it in."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from daemon.alerts.heartbeats import Heartbeats
from daemon.alerts.tracker import AlertTracker
from daemon.api.large_bodies import LargeBodies
from daemon.attachments.uploads import Upload
from daemon.feedback.posters import FeedbackPosters
from daemon.inbox.live import LiveCounts
from daemon.loading import CurrentSetup
from daemon.model.clock import Clock
from daemon.ops.backup import Backups
from daemon.ops.channel_test import ChannelTester
from daemon.ops.keys import KeyRegistry
from daemon.ops.metrics import Metrics
from daemon.ops.reloader import Reloader
from daemon.ops.status import StatusReporter
from daemon.questions.waiting import AnswerWaiter
from daemon.queue.dead_letters import DeadLetterQueue
from daemon.queue.dispatchers import Dispatchers
from daemon.routing.publisher import Publisher
from daemon.store import Store


@dataclass(frozen=True)
class Services:
    clock: Clock
    store: Store
    current: CurrentSetup
    publisher: Publisher
    alerts: AlertTracker
    heartbeats: Heartbeats
    dispatchers: Dispatchers
    dead_letters: DeadLetterQueue
    feedback_posters: FeedbackPosters
    live_counts: LiveCounts
    answers: AnswerWaiter
    reloader: Reloader
    status: StatusReporter
    metrics: Metrics
    channel_tester: ChannelTester
    backups: Backups
    keys: KeyRegistry
    state_dir: Path
    large_bodies: LargeBodies = field(default_factory=LargeBodies)

    def new_upload(self) -> Upload:
        settings = self.current.setup.config.attachments
        return Upload(self.store, self.state_dir, settings, self.clock)


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


WithServices = Annotated[Services, Depends(_services)]
