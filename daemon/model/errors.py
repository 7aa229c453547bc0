"""Errors that cross layers. Their messages are written for the person who will read them."""


class Refusal(Exception):
    """A request that cannot be carried out. Nothing of it has been done."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Invalid(Refusal):
    pass


class Forbidden(Refusal):
    pass


class NotFound(Refusal):
    pass


class Conflict(Refusal):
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
