"""The part of eligibility that finds each delivery's address, and uses no address twice."""

from collections import defaultdict
from collections.abc import Iterable

from daemon.channels.instance import ChannelInstance
from daemon.model.bare_address import person_id
from daemon.model.delivery import Delivery, Reason, Status, device_id
from daemon.queue.decisions import ADMITTED, Candidate, Decision, Refuse, Send, Wait
from daemon.store import Transaction

_Batch = tuple[int, int, str]
"""An event, a step of its escalation and a channel: within these an address is used once."""


class AddressFinder:
    """Finds each candidate's address as it is now, and keeps an address from being used twice."""

    def __init__(self, tx: Transaction, *, is_first: bool, is_move: bool) -> None:
        self._tx = tx
        self._is_move = is_move
        self._is_first = is_first
        self._reassigned: dict[_Batch, set[str]] = {}

    def find(self, candidate: Candidate) -> Send | Refuse:
        delivery, _, person, instance = candidate
        address: str | None
        if instance is None:
            address = person_id(delivery.recipient)
        elif instance.is_broken and delivery.address:
            address = delivery.address
        elif instance.to_devices:
            address = delivery.address if device_id(delivery.address) else None
        elif person is None:
            address = self._own_address(delivery, instance)
        elif (address := person.address_for(instance.id, instance.type)) != delivery.address:
            try:
                address = address and instance.check_address(address)
            except ValueError as error:
                return Refuse(candidate, None, Reason.INVALID_ADDRESS, str(error))
        if not address:
            return Refuse(candidate, None, Reason.NO_ADDRESS)
        return Send(candidate, address, address)

    def once_each(self, decisions: list[Decision]) -> list[Decision]:
        """Refuse those that would newly take an address which another delivery has."""
        wanted: defaultdict[_Batch, list[int]] = defaultdict(list)
        for index, decision in enumerate(decisions):
            delivery = decision.candidate.delivery
            is_new = self._is_move or delivery.status in (Status.NEW, Status.SKIPPED)
            takes = is_new or decision.address not in (None, delivery.address)
            if takes and not isinstance(decision, Refuse):
                wanted[_batch_of(delivery)].append(index)
        for batch, indexes in wanted.items():
            used = self._used(batch, (decisions[index].address or "" for index in indexes))
            # It goes to whoever can have it first.
            for index in sorted(indexes, key=lambda index: _due_at(decisions[index])):
                candidate, address, *_ = decisions[index]
                if address in used:
                    decisions[index] = Refuse(candidate, address, Reason.SHARED_ADDRESS)
                used.add(address or "")
        return decisions

    def _own_address(self, delivery: Delivery, instance: ChannelInstance) -> str | None:
        """Keep the address if the channel still has it, or else take one that has replaced it."""
        if delivery.status is Status.NEW or delivery.address in instance.own_addresses:
            return delivery.address
        taken = self._reassigned.setdefault(batch := _batch_of(delivery), set())
        used = taken | self._used(batch, instance.own_addresses)
        free = next((address for address in instance.own_addresses if address not in used), None)
        taken.add(free or "")
        return free

    def _used(self, batch: _Batch, addresses: Iterable[str]) -> set[str]:
        if self._is_first:
            return set()
        return self._tx.deliveries.addresses_used(*batch, set(addresses))


def _due_at(decision: Decision) -> float:
    return decision.hold.release_at if isinstance(decision, Wait) else 0


def _batch_of(delivery: Delivery) -> _Batch:
    return delivery.event_id, delivery.step, delivery.channel


def with_endpoints(
    tx: Transaction, decisions: list[Decision], *, even_if_off: bool
) -> list[Decision]:
    """Look up subscriptions and moved addresses, and refuse what is gone or switched off."""
    devices: dict[int, int | None] = {}
    for index, decision in enumerate(decisions):
        if isinstance(decision, Send) and (instance := decision.candidate.instance):
            devices[index] = device_id(decision.address) if instance.to_devices else None
    subscriptions = tx.devices.subscriptions({device for device in devices.values() if device})
    states = tx.addresses.states({decisions[i].address or "" for i in devices if not devices[i]})
    for index, device in devices.items():
        candidate, address = decisions[index].candidate, decisions[index].address or ""
        if device and device in subscriptions:
            decisions[index] = Send(candidate, address, subscriptions[device])
        elif device:
            was_admitted = candidate.delivery.status in ADMITTED
            reason = Reason.ADDRESS_GONE if was_admitted else Reason.NO_ADDRESS
            decisions[index] = Refuse(candidate, None, reason, "the device was removed")
        elif state := states.get((candidate.delivery.channel, address)):
            if state.off_since is None or even_if_off:
                decisions[index] = Send(candidate, address, state.moved_to or address)
            else:
                decisions[index] = _switched_off(candidate, state.off_detail or "", address)
    return decisions


def unless_blocked(tx: Transaction, decisions: list[Decision]) -> list[Decision]:
    """Refuse mail to an address that has bounced, on whichever of the mail channels."""
    by_tenant: defaultdict[str, list[int]] = defaultdict(list)
    for index, decision in enumerate(decisions):
        delivery, _, _, instance = decision.candidate
        if isinstance(decision, Send) and instance and instance.sends_mail:
            by_tenant[delivery.tenant].append(index)
    for tenant, indexes in by_tenant.items():
        blocks = tx.blocked_addresses.among(tenant, {decisions[i].address or "" for i in indexes})
        for index in indexes if blocks else ():
            candidate, address, *_ = decisions[index]
            if block := blocks.get(address or ""):
                decisions[index] = _switched_off(candidate, block.detail, address)
    return decisions


def _switched_off(candidate: Candidate, detail: str, address: str | None) -> Refuse:
    # What was admitted dies, so that it falls back and can be replayed.
    was_admitted = candidate.delivery.status in ADMITTED
    return Refuse(
        candidate, address, Reason.ADDRESS_GONE if was_admitted else Reason.ADDRESS_OFF, detail
    )
