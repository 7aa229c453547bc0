"""Keeps what attempts, of deliveries and tests alike, say of their channel and their addresses."""

import re
from collections.abc import Sequence

from daemon.model.bus import AddressSwitchedOff
from daemon.model.delivery import INTERRUPTED, Attempt, Delivery, device_id
from daemon.model.feedback import Feedback, FeedbackKind
from daemon.model.outcome import OutcomeKind
from daemon.model.text import cut_middle
from daemon.store import Transaction
from daemon.store.activity import Totals

_LONGEST_DETAIL = 1000
_NEUTRAL = (OutcomeKind.PARTLY_SENT, OutcomeKind.THROTTLED, OutcomeKind.SKIPPED, INTERRUPTED)


def note_outcomes(
    tx: Transaction, channel: str, attempts: Sequence[tuple[Attempt, str | None]], now: float
) -> None:
    """Count attempts and keep how the last ended. Each has its address, if a person's."""
    if not (counted := [each for each in attempts if each[0].outcome not in _NEUTRAL]):
        return
    sent = [address for attempt, address in counted if attempt.outcome == OutcomeKind.SENT]
    tx.activity.add(channel, Totals(len(sent), len(counted) - len(sent)), now)
    if sent:
        tx.activity.note_success(channel, now)
    if devices := set(filter(None, map(device_id, sent))):
        tx.devices.note_use(devices, now)
    last, address = counted[-1]
    # Browsers drop their subscriptions all the time, and nothing is left to mend.
    is_routine = last.outcome == OutcomeKind.ADDRESS_GONE and device_id(address)
    if last.outcome != OutcomeKind.SENT and not is_routine:
        detail = cut_middle(without_address(last.in_words, address), _LONGEST_DETAIL)
        tx.activity.note_failure(channel, last, detail)


def without_address(detail: str, address: str | None) -> str:
    """Return a provider's words without a person's address, for records that outlast the person."""
    return re.sub(rf"(?i)(?<!\w){re.escape(address)}(?!\w)", "…", detail) if address else detail


def stop_using_address(
    tx: Transaction, delivery: Delivery, address: str, detail: str, now: float
) -> None:
    """Delete a device, or switch an address off."""
    if device := device_id(address):
        is_news = tx.devices.delete(delivery.tenant, delivery.recipient, device)
    elif is_news := tx.addresses.switch_off(delivery.channel, address, detail, now):
        tx.report(AddressSwitchedOff(delivery.channel, address, detail))
    if is_news:
        log_address_gone(tx, delivery, address, detail, now)


def log_address_gone(
    tx: Transaction, delivery: Delivery, address: str, detail: str, now: float
) -> None:
    entry = Feedback(delivery.tenant, FeedbackKind.ADDRESS_GONE, now, delivery.recipient)
    facts = {"detail": detail}
    tx.feedback.add([entry._replace(channel=delivery.channel, address=address, facts=facts)])
