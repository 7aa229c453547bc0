"""An event's actions, and the question that those which are answers ask."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

MOST_ACTIONS = 3
LONGEST_LABEL = 64
LONGEST_ANSWER_TIME = 3650 * 86400.0


class Action(NamedTuple):
    """A link if it has a `url`, and an answer if it has an `id`."""

    label: str
    url: str | None = None
    id: str | None = None


def answer_ids(actions: Iterable[Action]) -> list[str]:
    return [action.id for action in actions if action.id]


class QuestionState(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"
    """Its event was cancelled or resolved, or replaced by one that asks something else."""


class Question(NamedTuple):
    """It is known by the id of the event that asked it. That event's updates may share it."""

    id: int
    tenant: str
    expires_at: float | None = None
    state: QuestionState = QuestionState.OPEN
    answer: str | None = None
    answered_by: str | None = None
    """A recipient's id, `channel ID` for a channel's own address, or `None` once erased."""
    channel: str | None = None
    closed_at: float | None = None

    def as_of(self, now: float) -> "Question":
        """Return it as expired if its time is up, whether or not that has been stored yet."""
        if self.is_open and self.expires_at is not None and self.expires_at <= now:
            return self._replace(state=QuestionState.EXPIRED, closed_at=self.expires_at)
        return self

    @property
    def is_open(self) -> bool:
        return self.state is QuestionState.OPEN
