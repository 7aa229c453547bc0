"""The limits on files. Each refusal names its setting."""

from daemon.config.settings import AttachmentSettings
from daemon.model.errors import TooLarge, Unavailable
from daemon.model.event import Event
from daemon.model.file import File
from daemon.store import Transaction

FIELD = "attachments"
MOST_FILES = 50
_UNITS = {"GB": 10**9, "GiB": 2**30, "MB": 10**6, "MiB": 2**20, "kB": 10**3, "KiB": 2**10}
# Base64 in lines of 64 or more, with their breaks and any escapes of JSON.
_ENCODING_GROWTH = 1.45


def describe_limit(settings: AttachmentSettings, name: str) -> str:
    size = getattr(settings, name)
    unit = next((unit for unit, factor in _UNITS.items() if size % factor == 0), None)
    amount = f"{size // _UNITS[unit]} {unit}" if unit else f"{size:,} bytes"
    return f"the limit of {amount} (attachments.{name})"


def check_sizes(settings: AttachmentSettings, name: str, size: int, of_event: int) -> None:
    """Raise `TooLarge` if a file, or all of its event's together, have grown past a limit."""
    if size > settings.max_file_size:
        which = f'"{name}"' if name else "the file"
        raise TooLarge(f"{which} is larger than {describe_limit(settings, 'max_file_size')}", FIELD)
    if of_event > settings.max_event_size:
        limit = describe_limit(settings, "max_event_size")
        raise TooLarge(f"together they are larger than {limit}", FIELD)


def largest_with_files(settings: AttachmentSettings, without_files: int) -> int:
    """Return the most bytes of a request or mail whose files are encoded in it."""
    return without_files + int(settings.max_event_size * _ENCODING_GROWTH)


def too_large_with_files(settings: AttachmentSettings, what: str) -> TooLarge:
    return TooLarge(
        f"{what} is too large: a file may be up to {describe_limit(settings, 'max_file_size')}, "
        f"and all together up to {describe_limit(settings, 'max_event_size')}"
    )


def within_quota(tx: Transaction, settings: AttachmentSettings, event: Event) -> tuple[File, ...]:
    """Return an event's uploads, with the id of any that its tenant has stored already.

    Raises `TooLarge` if the others do not fit.
    """
    ids: dict[str, str] = {}
    added = 0
    for file in event.attachments:
        if file.sha256 in ids:
            continue
        stored = tx.files.in_use_with(event.tenant, file.sha256)
        if not (stored or tx.files.may_be_taken(file.id)):
            if event.keeps_attachments:
                continue  # The event that it replaces has lost this one to retention.
            raise Unavailable("the upload took too long to be stored; send it again", FIELD)
        ids[file.sha256] = stored or file.id
        added += 0 if stored else file.size
    if added and tx.files.total(event.tenant) + added > settings.max_tenant_size:
        limit = describe_limit(settings, "max_tenant_size")
        raise TooLarge(f"with these, the tenant's stored files would pass {limit}", FIELD)
    return tuple(
        file._replace(id=ids[file.sha256]) for file in event.attachments if file.sha256 in ids
    )
