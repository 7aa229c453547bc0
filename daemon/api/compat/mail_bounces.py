"""Tells bounces from other mail that is handed in, and has them recorded."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from daemon.api.compat.mail_reports import SIGNED_TAG, parse_report
from daemon.api.services import Services
from daemon.model.bounce import REPORT_BYTES, BounceResult, StatusReport
from daemon.model.computing import compute
from daemon.model.mailbox import parse_mailbox
from daemon.queue.bounces import take_report

NULL_SENDER = "<>"
_WORK_A_BYTE = 2


async def take_bounce(services: Services, raw: bytes, addressed_to: Sequence[str]) -> BounceResult:
    """Record a mail if it is a report on one of ours. Raises `Unavailable`."""
    return await _record(services, await _parse(services, raw, addressed_to))


async def take_if_bounce(
    services: Services, raw: bytes, sender: str, addressed_to: Sequence[str]
) -> bool:
    """Return whether a mail must not become an event, having recorded it if it is a report.

    A bounce may quote the whole of our mail, reset links included.
    """
    start = raw[:REPORT_BYTES]
    report = await _parse(services, start, addressed_to)
    is_bounce = bool(
        any(is_return_path(services, address) for address in addressed_to)
        or (report and report.references)
        or ((report or sender == NULL_SENDER) and has_own_id(services, start.decode("latin-1")))
    )
    if is_bounce:
        await _record(services, report)
    return is_bounce


def has_own_id(services: Services, text: str) -> bool:
    """Return whether a text holds one of this installation's `Message-ID`s, signed or not."""
    return any(f"-{services.current.identity.id}{after}" in text for after in ".@")


def is_return_path(services: Services, address: str) -> bool:
    """Return whether an address is a channel's `return_path`, plain or signed."""
    paths = {path for path, _ in _mail_channels(services) if path}
    return bool(paths) and _plain(SIGNED_TAG.sub("", address)) in paths


async def gets_bounces(services: Services, address: str) -> bool:
    """Return whether the daemon's mail has this envelope sender. Raises `Unavailable`."""
    if is_return_path(services, address):
        return True
    senders = {sender for path, sender in _mail_channels(services) if not path}
    if not (senders and (plain := _plain(address))):
        return False
    if plain in senders:
        return True
    # Without the domain, which a tenant's setting may have in another alphabet.
    start = plain[: plain.index("@") + 1]
    return plain in map(
        _plain, await services.store.read(lambda tx: tx.tenants.senders_naming(start))
    )


def _mail_channels(services: Services) -> Iterator[tuple[str, str]]:
    """Yield each one's `return_path` and `from`. A disabled one may still get bounces."""
    for instance in services.current.setup.channels.values():
        if instance.sends_mail:
            path, sender = (getattr(instance.settings, n, None) for n in ("return_path", "sender"))
            yield _plain(str(path or "")), _plain(str(sender or ""))


def _plain(mailbox: str) -> str:
    """Return the address in lower case, or nothing if it is none."""
    with suppress(ValueError):
        return parse_mailbox(mailbox).address.lower()
    return ""


async def _parse(services: Services, raw: bytes, to: Sequence[str]) -> StatusReport | None:
    installation = services.current.identity.id
    return await compute(parse_report, raw, to, installation, size=_WORK_A_BYTE * len(raw))


async def _record(services: Services, report: StatusReport | None) -> BounceResult:
    if not (report and report.references):
        return BounceResult.IGNORED
    signer = services.current.identity.signer
    return await take_report(services.store, signer, services.clock, report)
