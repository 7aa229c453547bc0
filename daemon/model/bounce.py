"""What a delivery status report (RFC 3464) says, without any of the mail that it quotes."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

REPORT_BYTES = 256 * 1024
"""How much of a report is read. What follows is the rest of the mail that it quotes."""


class Reference(NamedTuple):
    """The delivery that a report claims to be about."""

    delivery_id: int
    signature: str
    is_return_path: bool
    """It was in the address that the report came to, and not in a quoted `Message-ID`."""


class RecipientStatus(NamedTuple):
    final_recipient: str
    original_recipient: str
    """As it was before aliases and forwarding. Empty if the report does not say."""
    action: str
    """In lower case, such as `failed` or `delayed`."""
    status: str
    """Such as `5.1.1`."""
    diagnostic: str


class StatusReport(NamedTuple):
    references: Sequence[Reference]
    recipients: Sequence[RecipientStatus]


class BounceResult(StrEnum):
    BLOCKED = "blocked"
    """The delivery has bounced, and its address gets no more mail."""
    BOUNCED = "bounced"
    DELAYED = "delayed"
    IGNORED = "ignored"
    """It is forged, a repeat, no failure, or about a delivery that has left history."""
