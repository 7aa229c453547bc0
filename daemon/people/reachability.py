"""Whether a channel reaches a person, and what is wrong if it has stopped doing so."""

from typing import NamedTuple

from daemon.channels.instance import ChannelInstance
from daemon.loading import Setup
from daemon.model.delivery import Reason
from daemon.model.recipient import Recipient
from daemon.store import Transaction


class AddressProblem(NamedTuple):
    reason: Reason
    since: float | None
    detail: str


def address_problem(
    tx: Transaction, instance: ChannelInstance, person: Recipient
) -> AddressProblem | None:
    if instance.to_devices or not (address := person.address_for(instance.id, instance.type)):
        return None
    try:
        address = instance.check_address(address)
    except ValueError as error:
        return AddressProblem(Reason.INVALID_ADDRESS, None, str(error))
    state = tx.addresses.states([address]).get((instance.id, address))
    if state and state.off_since is not None:
        return AddressProblem(Reason.ADDRESS_OFF, state.off_since, state.off_detail or "")
    if instance.sends_mail and (block := tx.blocked_addresses.among(person.tenant, [address])):
        return AddressProblem(Reason.ADDRESS_OFF, block[address].since, block[address].detail)
    last = tx.deliveries.last_ended(person.tenant, person.id, instance.id)
    if last is None or (last.reason, last.address) != (Reason.REJECTED, address):
        return None
    has_worked_since = (person.tested_at or {}).get(instance.id, 0) >= (last.finished_at or 0)
    return (
        None if has_worked_since else AddressProblem(Reason.REJECTED, last.finished_at, last.detail)
    )


def note_working(tx: Transaction, instance: ChannelInstance, person: Recipient, now: float) -> None:
    """Note that the person's address has been tested or connected anew, if it was in doubt."""
    if address_problem(tx, instance, person):
        tested_at = {**(person.tested_at or {}), instance.id: now}
        tx.recipients.choose(person.tenant, person.id, {"tested_at": tested_at})


def disconnect(tx: Transaction, setup: Setup, person: Recipient, channel_id: str) -> None:
    """Stop a chat's messages, also if the config or the application has named that chat."""
    tenant, name = person.tenant, person.id
    own = tx.recipients.chosen(tenant, name).get("addresses", {})
    own.pop(channel_id, None)
    tx.recipients.choose(tenant, name, {"addresses": own or None})
    instance, left = setup.channels.get(channel_id), tx.recipients.get(tenant, name)
    if left and instance and instance.channel.can_connect:
        for each in setup.channels.values():
            is_standby = each.type == instance.type and channel_id in setup.primaries_of(each.id)
            if (each is instance or is_standby) and left.address_for(each.id, each.type):
                own[each.id] = ""
        tx.recipients.choose(tenant, name, {"addresses": own or None})
