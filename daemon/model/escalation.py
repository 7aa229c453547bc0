"""A step of an escalation: who else is told, and when, unless somebody has reacted."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from daemon.model.recipient import Target


class StepState(StrEnum):
    WAITING = "waiting"
    TAKEN = "taken"
    ACKNOWLEDGED = "acknowledged"
    CANCELLED = "cancelled"
    RESOLVED = "resolved"
    PASSED_ON = "passed_on"
    """An update of the event has it now."""


class Step(NamedTuple):
    event_id: int
    number: int
    """From 1. The deliveries that an event starts with are step 0."""
    due_at: float
    targets: Sequence[Target]
    if_unread: bool
    """It goes to each person who has not read the event, whoever else has acknowledged it."""
    state: StepState = StepState.WAITING
