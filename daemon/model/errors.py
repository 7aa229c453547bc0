"""Errors that cross layers. Their messages are written for the person who will read them."""

from collections.abc import Sequence
from typing import NamedTuple

MOST_MISTAKES = 1000


class Refusal(Exception):
    """A request that cannot be carried out. Nothing of it has been done."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Invalid(Refusal):
    pass


class Mistake(NamedTuple):
    """One thing that is wrong in a list of people."""

    field: str
    detail: str
    recipient: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        parts = (self.line and f"line {self.line}", self.recipient, self.field, self.detail)
        return ": ".join(str(part) for part in parts if part)


class Mistakes(Invalid):
    """All that is wrong in a list of people, up to `MOST_MISTAKES`."""

    def __init__(self, mistakes: Sequence[Mistake], warnings: Sequence[str]) -> None:
        super().__init__("; ".join(map(str, mistakes[:3])))
        self.mistakes = mistakes[:MOST_MISTAKES]
        self.warnings = list(warnings)
        if len(mistakes) >= MOST_MISTAKES:
            self.warnings.append(f"only the first {MOST_MISTAKES:,} mistakes are named")


class Forbidden(Refusal):
    pass


class NotFound(Refusal):
    pass


class Conflict(Refusal):
    pass


class Gone(Refusal):
    """Retention has deleted it."""


class TooLarge(Refusal):
    pass


class TooFrequent(Refusal):
    """The key is over its rate."""

    def __init__(self, message: str, wait: float) -> None:
        super().__init__(message)
        self.wait = wait


class Unavailable(Refusal):
    """It may work later: the disk is full, or the daemon is stopping."""


class CannotStart(Exception):
    pass
