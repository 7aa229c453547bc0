"""The shapes of deliveries in replies, and why each is as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from daemon.api.services import Services
from daemon.api.views import Id
from daemon.model.bare_address import is_bare, name_in_words, person_id
from daemon.model.clock import moment_if
from daemon.model.delivery import OWN_TEXT, PENDING_TEXT, Delivery, Reason, SentText, Status
from daemon.model.event import Event
from daemon.queue import lifecycle
from daemon.queue.transitions import Cause, Change
from daemon.store import Transaction
from daemon.store.history import Remarks

_TEXT_IDS: dict[str | None, str | None] = {OWN_TEXT: "own", PENDING_TEXT: None}
_NO_REMARKS = Remarks()
Obstacle = Literal["pause", "breaker", "start"]
_OBSTACLES: dict[Obstacle, str] = {
    "pause": "it waits because its channel is paused",
    "breaker": "it waits because its channel is failing",
    "start": "it waits because its channel cannot start",
}


class ReplayView(BaseModel):
    died_at: datetime
    reason: str
    explanation: str
    detail: str
    at: datetime
    by: str


class AttemptView(BaseModel):
    at: datetime
    seconds: float
    outcome: str
    detail: str
    hint: str


class DeliveryView(BaseModel):
    id: Id
    event_id: Id
    tenant: str
    channel: str
    recipient: str | None
    address: str | None
    status: Status
    reason: str | None
    explanation: str
    detail: str
    release_at: datetime | None
    digest: Id | None
    step: int
    fallback_from: str | None
    moved_from: str | None
    text: str | None
    """The id, among its event's `texts`, of what went out."""
    language: str | None
    provider_id: str | None
    attempts: list[AttemptView]
    finished_at: datetime | None
    waits_for: Obstacle | None
    replays: list[ReplayView]
    discarded: bool
    """It is dead, and no longer a dead letter."""
    left_out: bool = False
    """Its channel was considered, and no delivery made. It is in no count."""

    @classmethod
    def of(
        cls,
        delivery: Delivery,
        remarks: Remarks = _NO_REMARKS,
        obstacle: Obstacle | None = None,
        *,
        with_content: bool = True,
    ) -> "DeliveryView":
        """Return the view. Without content it has no address, nor details, which may quote text."""
        hidden = {} if with_content else {"detail": "", "hint": ""}
        return cls(
            id=str(delivery.id),
            event_id=str(delivery.event_id),
            tenant=delivery.tenant,
            channel=delivery.channel,
            recipient=person_id(delivery.recipient),
            address=shown_address(delivery) if with_content else None,
            status=delivery.status,
            reason=delivery.reason,
            explanation=_OBSTACLES[obstacle] if obstacle else explain_status(delivery),
            detail=delivery.detail if with_content else "",
            release_at=moment_if(delivery.held_until),
            digest=str(delivery.digest_id) if delivery.digest_id else None,
            step=delivery.step,
            fallback_from=delivery.fallback_from,
            moved_from=delivery.moved_from,
            text=_TEXT_IDS.get(delivery.text_id, delivery.text_id) if with_content else None,
            language=delivery.language,
            provider_id=delivery.provider_id if with_content else None,
            attempts=[AttemptView.model_validate(a._asdict() | hidden) for a in delivery.attempts],
            finished_at=moment_if(delivery.finished_at),
            waits_for=obstacle,
            replays=[
                ReplayView.model_validate(
                    each._asdict() | {"explanation": Reason.words_of(each.reason)} | hidden
                )
                for each in remarks.replays
            ],
            discarded=remarks.is_discarded,
        )


class TextView(BaseModel):
    """A text as it went out, without each person's greeting and footer."""

    id: str
    title: str
    body: str
    link: str | None

    @classmethod
    def of(cls, text: SentText, event: Event) -> "TextView":
        body = event.body if text.body is None else text.body
        return cls(
            id=_TEXT_IDS.get(text.id) or text.id, title=text.title, body=body, link=text.link
        )


def shown_address(delivery: Delivery) -> str | None:
    """Return its address. A bare one shows also where it was skipped before it had that."""
    is_known = not delivery.address and is_bare(delivery.recipient)
    return name_in_words(delivery.recipient) if is_known else delivery.address


def explain_status(delivery: Delivery) -> str:
    if delivery.reason:
        return delivery.reason.words
    if delivery.status is Status.SENDING:
        return "it is being sent"
    return "it waits for another try" if delivery.attempts else "it waits its turn"


class DeliveryViewer:
    """Shows stored deliveries. Make it on the event loop, which owns the breakers."""

    def __init__(self, services: Services, *, with_content: bool) -> None:
        self._with_content = with_content
        self._broken = services.current.setup.broken
        self._failing = {
            (channel, service)
            for channel, dispatcher in services.dispatchers.by_channel.items()
            for service in dispatcher.sender.breakers.not_closed()
        }

    def views(self, tx: Transaction, deliveries: Sequence[Delivery]) -> list[DeliveryView]:
        """Return a view of each, followed by one for each channel that was left out beside it."""
        ends = tx.deliveries.hold_ends([d.id for d in deliveries if d.status is Status.HELD])
        remarks = tx.history.remarks([delivery.id for delivery in deliveries])
        obstacles = self._obstacles(tx, [d for d in deliveries if d.status is Status.QUEUED])
        # A fallback, a step or a mended config may have used a channel after all.
        used = {(d.recipient, d.channel) for d in deliveries}
        views = []
        for d in deliveries:
            own = remarks.get(d.id, _NO_REMARKS)
            d.held_until, d.left_out = ends.get(d.id) or None, own.left_out
            views.append(
                DeliveryView.of(d, own, obstacles.get(d.id), with_content=self._with_content)
            )
            for each in left_out_by(d):
                if (each.recipient, each.channel) not in used:
                    view = DeliveryView.of(each)
                    view.id, view.left_out = f"{d.id}-{each.channel}", True
                    views.append(view)
        return views

    def _obstacles(self, tx: Transaction, queued: Sequence[Delivery]) -> dict[int, Obstacle]:
        paused = {c for c in {d.channel for d in queued} if tx.channels.paused_since(c) is not None}
        services = tx.history.services([d.digest_id or d.id for d in queued if self._failing])
        found: dict[int, Obstacle] = {}
        for d in queued:
            if d.channel in paused:
                found[d.id] = "pause"
            elif d.channel in self._broken:
                found[d.id] = "start"
            elif (d.channel, services.get(d.digest_id or d.id)) in self._failing:
                found[d.id] = "breaker"
        return found


def left_out_by(d: Delivery) -> Iterator[Delivery]:
    """Yield a skipped delivery, which is not stored, for each channel in its `left_out`."""
    for channel, reason in d.left_out:
        draft = Delivery(d.id, d.tenant, d.event_id, channel, d.recipient, step=d.step)
        yield replace(lifecycle.preview(Change(draft, Cause.REFUSE, reason)), finished_at=None)
