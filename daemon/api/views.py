"""The shapes of replies that several routes share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel, BeforeValidator

from daemon.catalog.renderer import Renderer
from daemon.model.bare_address import BareAddress, is_bare
from daemon.model.clock import moment, moment_if
from daemon.model.escalation import Step, StepState
from daemon.model.event import AlertStatus, Event, Priority, Subject, UpdateKind
from daemon.model.question import Action, Question, QuestionState
from daemon.store.events import NotedEvent

T = TypeVar("T")
ItemT = TypeVar("ItemT")

Id = Annotated[str, BeforeValidator(str)]
OptionalId = Annotated[str | None, BeforeValidator(lambda number: number and str(number))]
Limit = Annotated[int, Query(ge=1)]
LARGEST_PAGE = 1000
SearchText = Annotated[str | None, Query(max_length=1000)]


class Page(BaseModel, Generic[ItemT]):
    items: list[ItemT]
    next_cursor: str | None = None


def split_page(
    found: Sequence[T], limit: int, cursor_of: Callable[[T], object]
) -> tuple[Sequence[T], str | None]:
    """Return the page and the next cursor, from up to `limit + 1` rows."""
    return found[:limit], str(cursor_of(found[limit - 1])) if len(found) > limit else None


def parse_id(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 18 else None


def parse_ids(texts: Iterable[str]) -> list[int]:
    return sorted(set(filter(None, map(parse_id, texts))))


class SubjectView(BaseModel):
    type: str
    id: str

    @classmethod
    def of(cls, subject: Subject | None) -> "SubjectView | None":
        return cls(type=subject.type, id=subject.id) if subject else None


class AddressView(BaseModel):
    """A bare address in an audience. It is empty for a key that may not read addresses."""

    email: str
    language: str | None


def audience_view(names: Iterable[str], *, with_content: bool) -> list[str | AddressView]:
    def view(address: BareAddress) -> AddressView:
        return AddressView(email=address.email if with_content else "", language=address.language)

    return [view(BareAddress.of(name)) if is_bare(name) else name for name in names]


class StepView(BaseModel):
    step: int
    due_at: datetime
    to: list[str | AddressView]
    channels: list[str] | None
    if_unread: bool
    state: StepState

    @classmethod
    def of(cls, step: Step, *, with_content: bool = True) -> "StepView":
        names = dict.fromkeys(name for target in step.targets for name in target.to or ())
        channels = [channel for target in step.targets for channel in target.channels or ()]
        return cls(
            step=step.number,
            due_at=moment(step.due_at),
            to=audience_view(names, with_content=with_content),
            channels=list(dict.fromkeys(channels)) or None,
            if_unread=step.if_unread,
            state=step.state,
        )


class AttachmentView(BaseModel):
    name: str
    content_type: str
    size: int
    sha256: str
    is_image: bool
    """Whether `url` may be shown in an `<img>`."""
    url: str | None
    """Signed; it expires. Like `path`, it is `null` once the file has been deleted."""
    path: str | None
    """The same, relative to the daemon's root."""

    @classmethod
    def all_of(
        cls, event: Event, renderer: Renderer, now: float, *, is_stored: bool = True
    ) -> "list[AttachmentView]":
        paths = renderer.links.files.paths(event, now)
        return [
            cls(
                **file._asdict(),
                is_image=bool(file.image_type),
                url=renderer.public_url + path if is_stored else None,
                path=path.removeprefix("/") if is_stored else None,
            )
            for file, path in zip(event.attachments, paths, strict=True)
        ]


class ActionView(BaseModel):
    label: str
    url: str | None
    id: str | None

    @classmethod
    def of(cls, action: Action) -> "ActionView":
        return cls(**action._asdict())


class AnswerView(BaseModel):
    state: QuestionState
    answer: str | None
    by: str | None
    at: datetime | None
    channel: str | None
    expires_at: datetime | None

    @classmethod
    def of(cls, question: Question) -> "AnswerView":
        return cls(
            state=question.state,
            answer=question.answer,
            by=question.answered_by,
            at=moment_if(question.closed_at) if question.answer else None,
            channel=question.channel,
            expires_at=moment_if(question.expires_at),
        )


class EventAlert(BaseModel):
    status: AlertStatus
    key: str
    """The first, if it is about several."""
    count: int
    lasted_seconds: float | None


class EventView(BaseModel):
    id: Id
    tenant: str
    publisher: str
    created_at: datetime
    type: str | None
    title: str
    body: str
    format: str
    priority: Priority
    url: str | None
    tags: list[str]
    to: list[str | AddressView] | None
    channels: list[str] | None
    immediate: bool
    sensitive: bool
    """If so, its title, body, url, tags, payload and actions are shown empty."""
    payload: dict[str, Any]
    payload_version: int | None
    actor: str | None
    subject: SubjectView | None
    send_at: datetime | None
    expire_after_seconds: float | None
    unknown: list[str]
    wants_acknowledgement: bool
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    alert: EventAlert | None
    thread: OptionalId
    """The id of the first of the events that update each other."""
    replaces: OptionalId
    update_kind: UpdateKind | None
    attachments: list[AttachmentView]
    actions: list[ActionView]
    question: AnswerView | None
    cancelled: bool
    sent_title: str | None
    """A title with which it went out, if that was not its own."""
    note: str | None
    counts: dict[str, int]

    @staticmethod
    def fields_of(
        noted: NotedEvent,
        question: Question | None,
        renderer: Renderer,
        now: float,
        *,
        with_content: bool,
    ) -> dict[str, Any]:
        """Return the fields that the event has. Without content, what its sender wrote is empty."""
        event, note = noted
        if not with_content:
            event = replace(event, attachments=(), actions=())
            event = replace(
                event, title="", body="", url=None, tags=(), payload={}, actor=None, subject=None
            )
            note = None  # It may quote the parts of a request that were left out.
        shared = {
            name: getattr(event, name) for name in EventView.model_fields if hasattr(event, name)
        }
        times = {
            name: moment_if(shared[name]) for name in ("created_at", "send_at", "acknowledged_at")
        }
        return (
            shared
            | times
            | {
                "to": event.to and audience_view(event.to, with_content=with_content),
                "expire_after_seconds": event.expire_after,
                "subject": SubjectView.of(event.subject),
                "attachments": AttachmentView.all_of(event, renderer, now),
                "actions": list(map(ActionView.of, event.actions)),
                "question": question and AnswerView.of(question),
                "note": note,
                "cancelled": bool(event.is_cancelled),
                "alert": event.alert
                and EventAlert(
                    status=event.alert.status,
                    key=event.alert.alerts[0].key if with_content else "",
                    count=len(event.alert.alerts),
                    lasted_seconds=event.alert.lasted,
                ),
            }
        )
