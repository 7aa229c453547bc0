"""The shape of an inbox item in replies."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from daemon.api.services import Services
from daemon.api.views import ActionView, AnswerView, AttachmentView, SubjectView
from daemon.catalog.links import LinkForm
from daemon.inbox.listing import Item, StoredPage
from daemon.model.clock import moment, moment_if
from daemon.model.event import Priority
from daemon.model.inbox import Awaited


class Links(BaseModel):
    web: str | None
    email: str | None
    mobile: str | None


class ActorView(BaseModel):
    id: str
    name: str


class InboxItem(BaseModel):
    id: str
    event_id: str
    type: str | None
    title: str
    title_is_derived: bool
    body: str
    body_html: str
    language: str
    priority: Priority
    links: Links
    actor: ActorView | None
    subject: SubjectView | None
    payload: dict[str, Any]
    payload_version: int | None
    open: bool
    archived: bool
    needs_action: bool
    """It is an open request, or has yet to be acknowledged or answered."""
    can_acknowledge: bool
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    acknowledged_by_name: str | None
    cancelled: bool
    attachments: list[AttachmentView]
    actions: list[ActionView]
    question: AnswerView | None
    question_status: str | None
    """How the question has ended, in the person's language."""
    read_at: datetime | None
    created_at: datetime


def item_view(item: Item, page: StoredPage, services: Services) -> InboxItem:
    row, event, event_text, links, actions, question, question_status = item
    is_asking = question is not None and question.is_open
    is_unacknowledged = Awaited.by(event) is Awaited.ACKNOWLEDGEMENT
    has_lapsed = is_unacknowledged and not row.is_awaited
    files = AttachmentView.all_of(
        event,
        services.current.renderer,
        services.clock.now(),
        is_stored=event.id in page.with_files,
    )
    actor_name = page.render_data.actor_names.get(event.actor or "")
    return InboxItem(
        id=str(row.id),
        event_id=str(event.id),
        type=event.type,
        title=event_text.title,
        title_is_derived=event_text.title_is_derived,
        body=event_text.body.plain,
        body_html=event_text.body.html,
        language=event_text.language,
        priority=event.priority,
        links=Links(
            web=links[LinkForm.RELATIVE], email=links[LinkForm.ABSOLUTE], mobile=links[LinkForm.APP]
        ),
        actor=ActorView(id=event.actor, name=actor_name) if event.actor and actor_name else None,
        subject=SubjectView.of(event.subject),
        payload=dict(event.payload),
        payload_version=event.payload_version,
        open=row.open,
        archived=row.archived,
        needs_action=row.open or row.is_awaited,
        can_acknowledge=is_unacknowledged and row.is_awaited and not is_asking,
        acknowledged_at=moment_if(event.acknowledged_at),
        acknowledged_by=event.acknowledged_by,
        acknowledged_by_name=page.names.get(event.acknowledged_by or ""),
        cancelled=bool(event.is_cancelled) or (has_lapsed and not event.alert),
        attachments=files,
        actions=list(map(ActionView.of, actions)),
        question=question and AnswerView.of(question),
        question_status=question_status or None,
        read_at=moment_if(row.read_at),
        created_at=moment(row.created_at),
    )
