"""An entry of the feedback log as an application gets it, whether it polls or is posted to."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict

from daemon.model.bare_address import is_bare, name_in_words, person_id
from daemon.model.clock import moment
from daemon.model.delivery import INBOX
from daemon.model.feedback import Feedback, FeedbackKind


class PreferenceChange(BaseModel):
    type: str
    channel: str


class FeedbackData(BaseModel):
    """What does not apply to its type is `null`."""

    model_config = ConfigDict(coerce_numbers_to_str=True, use_attribute_docstrings=True)

    tenant: str
    event_id: str | None
    event_type: str | None
    delivery_id: str | None
    recipient: str | None
    """`null` for a bare address, or one of a channel's own."""
    channel: str | None
    address: str | None
    status: str | None = None
    reason: str | None = None
    detail: str | None = None
    by: str | None = None
    answer: str | None = None
    changes: list[PreferenceChange] | None = None


class FeedbackView(BaseModel):
    id: str
    """It rises with each entry, and serves as a cursor."""
    type: FeedbackKind
    timestamp: datetime
    data: FeedbackData

    @classmethod
    def of(cls, entry: Feedback) -> "FeedbackView":
        address = name_in_words(entry.recipient) if is_bare(entry.recipient) else entry.address
        data = entry._asdict() | {
            **(entry.facts or {}),
            "recipient": person_id(entry.recipient),
            "address": None if entry.channel == INBOX else address,
        }
        return cls(
            id=str(entry.id),
            type=entry.kind,
            timestamp=moment(entry.at),
            data=FeedbackData.model_validate(data),
        )
