"""Open alerts and heartbeats."""

from datetime import datetime
from functools import cache, partial
from typing import Literal, NamedTuple

from fastapi import APIRouter
from pydantic import BaseModel

from daemon.alerts.heartbeats import Ping, type_of
from daemon.api.audit import WithAuditNote
from daemon.api.authorization import Grant, MayReadHistory, MaySteerEvents
from daemon.api.lazy_route import LazyRoute
from daemon.api.services import WithServices
from daemon.api.views import Id, Limit, Page, parse_id, split_page
from daemon.model.alert import Alert
from daemon.model.clock import moment, moment_if
from daemon.model.errors import NotFound
from daemon.model.event import Event, Priority
from daemon.model.feedback import Responder
from daemon.model.mute import MuteMatcher
from daemon.model.text import cut_middle
from daemon.routing.escalation import acknowledge
from daemon.routing.updates import head_of
from daemon.store import Transaction

router = APIRouter(prefix="/v1", tags=["alerts"], route_class=LazyRoute)

_TOLD_SHOWN = 100
_MOST_THREADS = 200
_LONGEST_TITLE = 200
_LARGEST_PAGE = 200


class AlertView(BaseModel):
    id: Id
    key: str
    tenant: str
    name: str | None
    type: str | None
    title: str
    priority: Priority
    status: Literal["firing", "flapping", "resolved"]
    since: datetime
    last_seen_at: datetime
    event_id: Id
    """The latest event that tells of it."""
    told: list[str]
    """The first 100: people's ids, and `channel NAME` for own addresses."""
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    muted_by: list[Id]


class _Thread(NamedTuple):
    head: Event
    told: list[str]


def _thread(tx: Transaction, thread: int) -> _Thread:
    head_id = head.id if (head := tx.threads.head(thread)) else thread
    event = tx.events.to_show([head_id])[head_id]
    event.title = cut_middle(event.title or event.body, _LONGEST_TITLE)
    event.body, event.payload, event.alert = "", {}, None
    told = (name or f"channel {channel}" for name, channel in tx.threads.told(thread, 1000))
    return _Thread(event, list(dict.fromkeys(told))[:_TOLD_SHOWN])


def _views(tx: Transaction, alerts: list[Alert], now: float) -> list[AlertView]:
    thread_of, mutes_of = cache(partial(_thread, tx)), cache(partial(tx.mutes.in_force, now=now))
    views = []
    for alert in alerts:
        head, told = thread_of(alert.thread)
        matcher = MuteMatcher(mutes_of(alert.tenant), head)
        by_pattern = matcher.by_pattern(alert.names)
        views.append(
            AlertView(
                id=str(alert.id),
                key=alert.key,
                tenant=alert.tenant,
                name=alert.name or None,
                type=head.type,
                title=alert.title or head.title,
                priority=alert.priority,
                status="flapping"
                if alert.is_flapping
                else "firing"
                if alert.is_open
                else "resolved",
                since=moment(alert.opened_at),
                last_seen_at=moment(alert.seen_at),
                event_id=str(head.id),
                told=told,
                acknowledged_at=moment_if(head.acknowledged_at),
                acknowledged_by=head.acknowledged_by,
                muted_by=[str(mute.id) for mute in (*matcher.without_patterns, by_pattern) if mute],
            )
        )
    return views


@router.get("/alerts")
async def list_alerts(
    grant: MayReadHistory, services: WithServices, before: str | None = None, limit: Limit = 200
) -> Page[AlertView]:
    """List the alerts that are firing or flapping."""
    limit = min(limit, _LARGEST_PAGE)

    def read(tx: Transaction) -> Page[AlertView]:
        found = tx.alerts.live_ids(grant.history.tenant, parse_id(before), limit + 1)
        page, cursor = split_page(found, limit, str)
        alerts = sorted(tx.alerts.get_many(page), key=lambda alert: -alert.id)
        return Page(items=_views(tx, alerts, services.clock.now()), next_cursor=cursor)

    return await services.store.read(read, is_long=True)


def _find(tx: Transaction, grant: Grant, key_or_id: str) -> list[Alert]:
    """Return the live alerts with this key, of which each sender may have one, or with this id."""
    by_id = tx.alerts.get_many([parse_id(key_or_id) or 0])
    visible = [alert for alert in by_id if grant.history.tenant in (None, alert.tenant)]
    for found in (tx.alerts.with_keys(grant.tenant, [key_or_id]), visible):
        if live := [alert for alert in found if alert.is_live]:
            return live
    raise NotFound("no open alert has this key or id")


def _told_with(tx: Transaction, alert: Alert) -> list[int]:
    """Return its thread, and those of the same rule that were gathered into one message with it."""
    others = tx.threads.in_a_digest_with(alert.thread, _MOST_THREADS) if alert.title else []
    return [
        alert.thread,
        *(t for t in others if any(a.title == alert.title for a in tx.alerts.live_in(t, limit=1))),
    ]


@router.post("/alerts/{key_or_id:path}/ack")
async def acknowledge_alert(
    key_or_id: str, grant: MaySteerEvents, services: WithServices, note: WithAuditNote
) -> AlertView:
    """Stop the escalation of an alert, and of those that were told together with it."""

    def work(tx: Transaction) -> AlertView:
        alerts, now = _find(tx, grant, key_or_id), services.clock.now()
        for thread in {thread for alert in alerts for thread in _told_with(tx, alert)}:
            if head := head_of(tx, thread):
                acknowledge(tx, head, Responder(key=grant.key.name), now)
        return _views(tx, alerts, now)[0]

    view = await services.store.write(work)
    note.target = view.key
    return view


@router.post("/alerts/{key_or_id:path}/resolve")
async def resolve_alert(
    key_or_id: str, grant: MaySteerEvents, services: WithServices, note: WithAuditNote
) -> AlertView:
    """Resolve an alert as its sender would. It opens anew if that reports it again."""

    def work(tx: Transaction) -> AlertView:
        alerts, now = _find(tx, grant, key_or_id), services.clock.now()
        services.alerts.resolve(tx, alerts, now, f"It was resolved by key {grant.key.name}.")
        return _views(tx, alerts, now)[0]

    view = await services.store.write(work)
    note.target = view.key
    return view


class HeartbeatView(BaseModel):
    name: str
    tenant: str
    schedule: str
    alert_key: str
    state: Literal["new", "up", "late", "failed"]
    last_ping_at: datetime | None
    running_since: datetime | None
    last_run_seconds: float | None
    due_at: datetime
    """When it is late, grace included."""


@router.get("/heartbeats")
async def list_heartbeats(grant: MayReadHistory, services: WithServices) -> Page[HeartbeatView]:
    """List the heartbeats, with their states and deadlines."""
    configured = services.current.setup.config.heartbeats
    return Page(
        items=[
            HeartbeatView.model_validate(
                beat._asdict()
                | {
                    "schedule": configured[beat.name].in_words,
                    "alert_key": type_of(beat.name),
                    "last_ping_at": beat.pinged_at,
                    "running_since": beat.started_at,
                    "last_run_seconds": beat.seconds,
                }
            )
            for beat in await services.store.read(lambda tx: tx.heartbeats.all())
            if beat.name in configured and grant.history.tenant in (None, beat.tenant)
        ]
    )


@router.post("/heartbeats/{name}/ping", status_code=204)
async def ping_heartbeat(name: str, grant: MaySteerEvents, services: WithServices) -> None:
    """Record a successful run, as the job's own ping would."""

    def work(tx: Transaction) -> None:
        heartbeat = services.current.setup.config.heartbeats.get(name)
        if heartbeat is None or grant.history.tenant not in (None, heartbeat.tenant):
            raise NotFound("there is no such heartbeat")
        services.heartbeats.ping(tx, name, Ping("success"), services.clock.now())

    await services.store.write(work)
