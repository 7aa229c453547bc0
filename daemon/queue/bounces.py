"""Records delivery status reports, and blocks the addresses that they call bad."""

import hmac
import re
from functools import partial
from itertools import takewhile

import anyio

from daemon.catalog.signing import Signer, bounce_signature
from daemon.loading import Setup
from daemon.model.bounce import BounceResult, RecipientStatus, Reference, StatusReport
from daemon.model.clock import Clock
from daemon.model.delivery import BOUNCED, DELAYED, Attempt, Delivery, Reason, Status
from daemon.model.errors import Unavailable
from daemon.model.text import cut_middle, without_controls
from daemon.queue import lifecycle
from daemon.queue.outcomes import log_address_gone
from daemon.queue.transitions import Cause, Change
from daemon.store import Store, Transaction
from daemon.store.blocked_addresses import Block

# No such mailbox, domain or syntax; moved without a trace; a domain without mail; disabled.
_BAD_ADDRESS = ("5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.2.1")
# Some servers give one of these codes when it is the sender that they refuse, or the amount.
_NOT_ABOUT_THE_ADDRESS = re.compile(
    r"(?i)\bsender (?:address|verify|rejected)|\bat a rate\b|\bover quota|\bquota exceeded"
    r"|\bmailbox (?:is )?full"
)
_LONGEST_DIAGNOSTIC = 300
_LOOKS, _SECONDS_BETWEEN_LOOKS = 40, 0.05


async def take_report(
    store: Store, signer: Signer, clock: Clock, report: StatusReport
) -> BounceResult:
    """Record a report, and return once that is on disk. Raises `Unavailable`."""
    # A forged one must not even cost a write.
    if not await store.read(lambda tx: _signed_for(tx, signer, report)):
        return BounceResult.IGNORED
    # A relay nearby may bounce a mail before its own 250 has been recorded.
    for _ in range(_LOOKS):
        if result := await store.write(partial(_record, signer, report, clock.now())):
            return result
        await anyio.sleep(_SECONDS_BETWEEN_LOOKS)
    raise Unavailable("that mail is still being sent")


def unblock(tx: Transaction, setup: Setup, tenant: str, address: str) -> bool:
    """Let mail go to an address again, and return whether it was blocked."""
    if block := tx.blocked_addresses.among(tenant, [address]).get(address):
        tx.blocked_addresses.remove(tenant, [address])
        mail = (each.id for each in setup.channels.values() if each.sends_mail)
        tx.addresses.make_up_for(dict.fromkeys(mail, block.since))
    return block is not None


def _signed_for(
    tx: Transaction, signer: Signer, report: StatusReport
) -> tuple[Delivery, Reference] | None:
    stored = tx.deliveries.get_many({each.delivery_id for each in report.references})
    signatures = {delivery.id: bounce_signature(signer, delivery) for delivery in stored}
    for reference in sorted(report.references, key=lambda each: not each.is_return_path):
        wanted = signatures.get(reference.delivery_id)
        if wanted and hmac.compare_digest(wanted.encode(), reference.signature.lower().encode()):
            return next(each for each in stored if each.id == reference.delivery_id), reference
    return None


def _record(
    signer: Signer, report: StatusReport, now: float, tx: Transaction
) -> BounceResult | None:
    """Return `None` while the delivery is being sent."""
    if (found := _signed_for(tx, signer, report)) is None:
        return BounceResult.IGNORED
    delivery, reference = found
    state = tx.deliveries.states([delivery.id]).get(delivery.id)
    if state and state.status is Status.SENDING:
        return None
    entry = _entry_for(delivery, reference, report)
    if entry is None or delivery.reason is Reason.BOUNCED:
        return BounceResult.IGNORED
    detail = _detail(tx, delivery, entry)
    attempt = Attempt(now, 0, DELAYED if entry.action == "delayed" else BOUNCED, detail)
    reports = takewhile(lambda each: each.outcome in (DELAYED, BOUNCED), delivery.attempts[::-1])
    if attempt[2:] in (each[2:] for each in reports):
        return BounceResult.IGNORED
    delivery.log_attempt(attempt)
    if attempt.outcome == BOUNCED:
        return _note_failure(tx, delivery, entry, attempt)
    tx.deliveries.save_attempts(delivery)
    return BounceResult.DELAYED


def _entry_for(
    delivery: Delivery, reference: Reference, report: StatusReport
) -> RecipientStatus | None:
    """Return the worst that the report says of the delivery's address."""
    address = (delivery.address or "").lower()
    entries = [
        each
        for each in report.recipients
        if each.action in ("failed", "delayed")
        # A reader who passes the mail on keeps its Message-ID, but not its return path.
        and (
            reference.is_return_path
            or address in (each.final_recipient.lower(), each.original_recipient.lower())
        )
    ]
    return max(entries, key=lambda e: (e.action == "failed", _is_bad(delivery, e)), default=None)


def _is_bad(delivery: Delivery, entry: RecipientStatus) -> bool:
    """Return whether the address itself is bad, and not one to which it forwards."""
    is_own = entry.final_recipient.lower() == (delivery.address or "").lower()
    has_bad_code = entry.action == "failed" and entry.status in _BAD_ADDRESS
    return is_own and has_bad_code and not _NOT_ABOUT_THE_ADDRESS.search(entry.diagnostic)


def _detail(tx: Transaction, delivery: Delivery, entry: RecipientStatus) -> str:
    # A filter may quote the link that it objects to.
    is_sensitive = tx.events.to_show([delivery.event_id])[delivery.event_id].sensitive
    words = "" if is_sensitive else " ".join(without_controls(entry.diagnostic).split())
    words = words if entry.status in words else f"{entry.status} {words}".strip()
    return cut_middle(words, _LONGEST_DIAGNOSTIC)


def _note_failure(
    tx: Transaction, delivery: Delivery, entry: RecipientStatus, attempt: Attempt
) -> BounceResult:
    """End a delivery that was sent. One that awaits a retry meets the block, if there is one."""
    address, now, is_bad = delivery.address or "", attempt.at, _is_bad(delivery, entry)
    delivery.may_have_arrived = False
    change = Change(delivery, Cause.BOUNCE, Reason.BOUNCED, attempt.detail)
    if not lifecycle.apply(tx, [change], now):
        tx.deliveries.save_attempts(delivery)
    block = Block(address, now, f"it has bounced: {attempt.detail}")
    if is_bad and tx.blocked_addresses.add(delivery.tenant, block):
        log_address_gone(tx, delivery, address, attempt.detail, now)
    return BounceResult.BLOCKED if is_bad else BounceResult.BOUNCED
