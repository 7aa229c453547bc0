"""An outcome: how one attempt ended, and whose fault that was."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self, TypedDict, Unpack


class OutcomeKind(StrEnum):
    SENT = "sent"
    PARTLY_SENT = "partly_sent"
    CHANNEL_FAULT = "channel_fault"
    TRY_LATER = "try_later"
    THROTTLED = "throttled"
    REJECTED = "rejected"
    ADDRESS_GONE = "address_gone"
    SKIPPED = "skipped"


class Scope(StrEnum):
    """Who has to wait. A service is all the addresses that share a breaker key."""

    ADDRESS = "address"
    SERVICE = "service"
    CHANNEL = "channel"


class _Extras(TypedDict, total=False):
    hint: str
    wait: float | None
    scope: Scope
    new_address: str | None
    progress: str | None
    provider_id: str | None
    uncertain: bool


@dataclass(frozen=True, slots=True)
class Outcome:
    kind: OutcomeKind
    detail: str = ""
    """The provider's own answer, or the error. It is stored and shown, so it holds no secret."""
    hint: str = ""
    """For the operator: which setting to change."""
    wait: float | None = None
    """Seconds during which nothing more goes to `scope`. Any kind of outcome may carry one."""
    scope: Scope = Scope.ADDRESS
    new_address: str | None = None
    """The address has moved: from now on `send` is given this one in its place."""
    progress: str | None = None
    """Stored, and handed back as `Message.progress` on later attempts."""
    uncertain: bool = False
    """The message may have arrived all the same: the line was cut before the answer."""
    is_denial: bool = False
    """It is a channel fault only if other addresses fail too."""
    provider_id: str | None = None
    """The name under which the provider knows the message. History keeps it."""

    @property
    def may_have_arrived(self) -> bool:
        return self.uncertain or self.kind in (OutcomeKind.SENT, OutcomeKind.PARTLY_SENT)

    @classmethod
    def sent(cls, detail: str = "", **extras: Unpack[_Extras]) -> Self:
        """The provider has accepted the whole message."""
        return cls(OutcomeKind.SENT, detail, **extras)

    @classmethod
    def partly_sent(cls, detail: str = "", **extras: Unpack[_Extras]) -> Self:
        """One part was accepted. `progress` is committed, then `send` is called for the next."""
        return cls(OutcomeKind.PARTLY_SENT, detail, **extras)

    @classmethod
    def channel_fault(cls, detail: str, **extras: Unpack[_Extras]) -> Self:
        """The provider or our settings are at fault. Retried; counts towards the breaker."""
        return cls(OutcomeKind.CHANNEL_FAULT, detail, **extras)

    @classmethod
    def denied(cls, detail: str, **extras: Unpack[_Extras]) -> Self:
        """This address or the whole account is refused, and the answer does not say which.

        Retried. It counts towards the breaker only if other addresses are denied too.
        """
        return cls(OutcomeKind.CHANNEL_FAULT, detail, is_denial=True, **extras)

    @classmethod
    def try_later(cls, detail: str, **extras: Unpack[_Extras]) -> Self:
        """This message or address cannot be served now, though the channel works. Retried."""
        return cls(OutcomeKind.TRY_LATER, detail, **extras)

    @classmethod
    def throttled(cls, detail: str, **extras: Unpack[_Extras]) -> Self:
        """Too fast. Costs no attempt. Without `wait`, the pause grows until something succeeds."""
        return cls(OutcomeKind.THROTTLED, detail, **extras)

    @classmethod
    def rejected(cls, detail: str, **extras: Unpack[_Extras]) -> Self:
        """This message will never be accepted for this address. It becomes a dead letter."""
        return cls(OutcomeKind.REJECTED, detail, **extras)

    @classmethod
    def address_gone(cls, detail: str, **extras: Unpack[_Extras]) -> Self:
        """Nothing will reach this address again. It is switched off; a device is deleted."""
        return cls(OutcomeKind.ADDRESS_GONE, detail, **extras)

    @classmethod
    def skipped(cls, detail: str, **extras: Unpack[_Extras]) -> Self:
        """A silent update could not be shown silently, so nothing was sent."""
        return cls(OutcomeKind.SKIPPED, detail, **extras)
