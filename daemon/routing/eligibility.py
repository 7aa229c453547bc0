"""Whether an event may go to a person on a channel, and to which address."""

from typing import NamedTuple

from daemon.loading import Setup
from daemon.model.delivery import INBOX, Reason
from daemon.model.event import Event
from daemon.model.recipient import Recipient


class Skip(NamedTuple):
    reason: Reason
    detail: str = ""


class Eligibility:
    """Asked when an event is accepted, and again when a held delivery leaves."""

    def __init__(self, setup: Setup, event: Event) -> None:
        self._setup = setup
        self._event = event
        self._declared = setup.catalog.type_of(event)

    def of_channel(self, channel_id: str) -> Skip | None:
        if channel_id == INBOX:
            return None
        instance = self._setup.channels.get(channel_id)
        if instance is None:
            return Skip(Reason.CHANNEL_REMOVED)
        if not instance.settings.enabled:
            return Skip(Reason.CHANNEL_DISABLED)
        if self._event.priority.is_below(instance.settings.min_priority):
            return Skip(Reason.FILTER)
        return None

    def of_person(self, person: Recipient | None, channel_id: str) -> Skip | None:
        event, declared = self._event, self._declared
        if person is None:
            return Skip(Reason.UNKNOWN_RECIPIENT)
        if not person.active:
            return Skip(Reason.INACTIVE)
        if person.id == event.actor and not (declared and declared.definition.notify_actor):
            return Skip(Reason.ACTOR)
        if person.preferences and not (declared and declared.definition.mandatory):
            instance = self._setup.channels.get(channel_id)
            names = (channel_id, instance.type) if instance else (channel_id,)
            if not person.wants(event.type, declared.category.key if declared else None, names):
                return Skip(Reason.PREFERENCE)
        return self.of_channel(channel_id)

    def address_of(self, person: Recipient, channel_id: str) -> str | Skip:
        """For a channel that `of_person` has let through, and that does not go to devices."""
        if channel_id == INBOX:
            return person.id
        instance = self._setup.channels[channel_id]
        address = person.address_for(channel_id, instance.type)
        if address is None:
            return Skip(Reason.NO_ADDRESS)
        try:
            return instance.check_address(address)
        except ValueError as error:
            return Skip(Reason.INVALID_ADDRESS, str(error))
