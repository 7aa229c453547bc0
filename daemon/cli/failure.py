"""Exit statuses, and the errors that end a command. docs/cli.md promises these statuses."""

from enum import IntEnum
from typing import Any


class ExitStatus(IntEnum):
    FAILED = 1
    USAGE = 2
    UNAVAILABLE = 3
    STILL_PENDING = 4
    TRY_AGAIN = 75  # EX_TEMPFAIL, on which a mail server keeps the mail
    BAD_CONFIG = 78  # EX_CONFIG, on which the unit does not restart
    INTERRUPTED = 130


class Failure(Exception):
    """Ends the command with one line on standard error. `--json` also shows the `details`."""

    def __init__(self, cause: str, status: ExitStatus = ExitStatus.FAILED, **details: Any) -> None:
        super().__init__(cause)
        self.status = status
        self.details = details


class UsageError(Failure):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, ExitStatus.USAGE)


class Unreachable(Failure):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, ExitStatus.UNAVAILABLE)


class NoDaemon(Unreachable):
    """There is no sign of one, as opposed to one that does not answer."""


class DaemonFault(Failure):
    """The daemon has failed at a request that may well be right."""
