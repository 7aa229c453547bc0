"""Routes for the current state of subjects."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from daemon.api.authorization import MayManagePeople
from daemon.api.bodies import JsonRoute
from daemon.api.services import WithServices
from daemon.config.names import Name, RecipientId, SubjectType
from daemon.inbox.subjects import delete_subject, update_subject
from daemon.model.errors import NotFound
from daemon.model.event import Subject
from daemon.routing.submission import Data, Request, at_most_bytes
from daemon.store.subjects import SubjectState

router = APIRouter(prefix="/v1/subjects", tags=["inbox"], route_class=JsonRoute)

_ONE = "/{subject_type}/{subject_id:path}"
LARGEST_DATA = 64 * 1024


class SubjectChange(Request):
    """A partial update. `hidden` and `visible_to` are set as a pair."""

    data: Annotated[Data, at_most_bytes(LARGEST_DATA)] | None = None
    hidden: bool | None = None
    visible_to: list[RecipientId] | None = Field(None, max_length=10_000)
    resolved: bool | None = None


class SubjectStateView(BaseModel):
    data: dict[str, Any] | None
    hidden: bool
    visible_to: list[str]
    resolved: bool

    @classmethod
    def of(cls, state: SubjectState) -> "SubjectStateView":
        return cls(
            data=None if state.data is None else dict(state.data),
            hidden=state.hidden,
            visible_to=sorted(state.visible_to),
            resolved=bool(state.resolved_up_to),
        )


@router.put(_ONE)
async def save_subject(
    subject_type: SubjectType,
    subject_id: Name,
    change: SubjectChange,
    grant: MayManagePeople,
    services: WithServices,
) -> SubjectStateView:
    """Update a subject's current state."""
    subject, given = Subject(subject_type, subject_id), change.model_dump(exclude_unset=True)
    state = await update_subject(services.store, grant.tenant, subject, given)
    return SubjectStateView.of(state)


@router.get(_ONE)
async def show_subject(
    subject_type: SubjectType, subject_id: Name, grant: MayManagePeople, services: WithServices
) -> SubjectStateView:
    """Return a subject's stored state."""
    subject = Subject(subject_type, subject_id)
    if state := await services.store.read(lambda tx: tx.subjects.get(grant.tenant, subject)):
        return SubjectStateView.of(state)
    raise NotFound("this subject has no stored state")


@router.delete(_ONE, status_code=204)
async def forget_subject(
    subject_type: SubjectType, subject_id: Name, grant: MayManagePeople, services: WithServices
) -> None:
    """Delete a subject's stored state."""
    subject = Subject(subject_type, subject_id)
    await delete_subject(services.store, grant.tenant, subject)
