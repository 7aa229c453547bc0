"""Ways in which any stand-in can be told to misbehave."""

from enum import StrEnum


class Fault(StrEnum):
    FAIL = "fail"
    """Answer that the service is in trouble: HTTP 503, or SMTP 421."""
    THROTTLE = "throttle"
    """Answer 429 with a wait of one second, or SMTP 450."""
    HANG = "hang"
    """Take nothing and never answer."""
    CUT = "cut"
    """Take the message, then cut the line before the answer."""
