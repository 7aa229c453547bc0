"""The daemon's own events, `tidings.*`.

None goes over the channel it is about, none evicts another event, and one that dies causes no
further notice, so they cannot feed on each other.
"""

import math
from dataclasses import dataclass, field
from functools import partial

from daemon.model.bus import (
    AddressSwitchedOff,
    BreakerMoved,
    DeadLettered,
    PushDropped,
    ReloadEnded,
    Report,
)
from daemon.model.clock import Clock
from daemon.model.event import OWN_TYPE_PREFIX, Event, Priority
from daemon.queue.worker import Worker
from daemon.routing.router import Router
from daemon.store import Store, Transaction

REPEAT_SECONDS = 300.0
_OPENED, _CLOSED, _RELOAD_FAILED = "breaker.opened", "breaker.closed", "reload.failed"


@dataclass
class _Notice:
    kind: str
    title: str
    body: str
    channel: str = ""
    service: str = ""
    count: int = 1
    priority: Priority = Priority.HIGH
    key: tuple[str, str, str] = field(init=False)

    def __post_init__(self) -> None:
        self.key = (self.kind, self.channel, self.service)


class SystemEvents(Worker):
    """One of a kind for each channel in five minutes. What comes in between goes after, summed."""

    def __init__(self, store: Store, router: Router, clock: Clock) -> None:
        super().__init__("notices", clock, store.bus)
        self._store = store
        self._router = router
        self._waiting: dict[tuple[str, str, str], _Notice] = {}
        self._quiet_until: dict[tuple[str, str, str], float] = {}

    def __call__(self, report: Report) -> None:
        # What has been overtaken is no longer news.
        if isinstance(report, BreakerMoved):
            self._waiting.pop((_CLOSED if report.opened else _OPENED, *report[:2]), None)
        elif isinstance(report, ReloadEnded) and not report.problems:
            self._waiting.pop((_RELOAD_FAILED, "", ""), None)
        if notice := _notice_of(report):
            if earlier := self._waiting.get(notice.key):
                notice.count += earlier.count
            else:
                self.signal.wake()
            self._waiting[notice.key] = notice

    async def step(self) -> float:
        now = self._clock.steady()
        for key in [key for key in self._waiting if self._quiet_until.get(key, 0) <= now]:
            if notice := self._waiting.pop(key, None):
                try:
                    await self._store.write(partial(self._publish, notice))
                except BaseException:
                    self._waiting.setdefault(key, notice)
                    raise
                self._quiet_until[key] = now + REPEAT_SECONDS
        return min((self._quiet_until.get(key, 0) for key in self._waiting), default=math.inf) - now

    def _publish(self, notice: _Notice, tx: Transaction) -> None:
        event = Event(
            id=tx.new_id(),
            created_at=self._clock.now(),
            type=OWN_TYPE_PREFIX + notice.kind,
            title=notice.title + (f" ({notice.count})" if notice.count > 1 else ""),
            body=notice.body,
            priority=notice.priority,
            payload={"channel": notice.channel, "service": notice.service, "count": notice.count},
        )
        self._router.accept(tx, [event], avoid=[notice.channel])


def _notice_of(report: Report) -> _Notice | None:
    match report:
        case BreakerMoved(channel, service, opened, detail):
            name = f"{channel} ({service})" if service else channel
            if opened:
                body = f"Its messages wait in the queue. The last error: {detail}"
                return _Notice(_OPENED, f"Channel {name} is failing", body, channel, service)
            title, body = f"Channel {name} works again", "Its backlog is being sent."
            return _Notice(_CLOSED, title, body, channel, service, priority=Priority.NORMAL)
        case DeadLettered(channel, reason, letters):
            body = f"The latest died because {reason.words}. See: tidings dead list"
            return _Notice(
                "dead_letters", f"Dead letters on {channel}", body, channel, count=letters
            )
        case AddressSwitchedOff(channel, _, detail):
            # The address may be another tenant's, so only the status names it.
            title, body = f"Address switched off on {channel}", f"{detail}. See: tidings status"
            return _Notice("address.off", title, body, channel, priority=Priority.NORMAL)
        case PushDropped(channel, reason):
            body = f"Messages were dropped because {reason.words}."
            return _Notice("push.dropped", f"Push messages dropped on {channel}", body, channel)
        case ReloadEnded(problems) if problems:
            body = "\n".join(["The previous settings stay in force.", *problems[:20]])
            return _Notice(_RELOAD_FAILED, "Reload failed", body)
    return None
