"""Puts a backup in place of a stopped daemon's state, marked so that its channels start paused."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from daemon.config.settings import ServerSettings
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, Status
from daemon.model.errors import Conflict
from daemon.ops import backup_archive
from daemon.ops.state_dir import ADMIN_TOKEN, DATABASE, own_state_dir
from daemon.ops.storage import open_store
from daemon.store import Transaction
from daemon.store.file_contents import FOLDER, sync
from daemon.store.installation import RESTORED

_EVENTS_SHOWN = 20
_REPLACED = (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", ADMIN_TOKEN, FOLDER)


class WaitingEvent(BaseModel):
    id: str
    created_at: datetime
    type: str | None
    title: str
    body: str


class Restored(BaseModel):
    waiting: dict[str, dict[str, int]]
    """By channel, the deliveries that are queued or held."""
    events: list[WaitingEvent]
    """The oldest that have any."""
    taken_at: datetime | None = None
    state_dir: Path | None = None
    replaced: Path | None = None
    """The folder that now has the state which was there before."""


async def restore(archive: Path, server: ServerSettings, *, overwrite: bool) -> Restored:
    """Restore a SQLite installation. Raises `Conflict`, `BadArchive` or `CannotStart`."""
    folder = server.state_dir
    with own_state_dir(folder, "stop it first"), _scratch(folder / "restore.tmp") as scratch:
        if (folder / DATABASE).exists() and not overwrite:
            raise Conflict(f"{folder} has a database; to set it aside and restore, add --force")
        taken_at = backup_archive.unpack(archive, scratch)
        result = await mark_restored(server.model_copy(update={"state_dir": scratch}))
        result.taken_at, result.state_dir = datetime.fromtimestamp(taken_at, UTC), folder
        result.replaced = _set_aside(folder)
        for path in scratch.rglob("*"):
            sync(path)
        for name in (FOLDER, *reversed(backup_archive.MEMBERS)):
            if (scratch / name).exists():
                (scratch / name).replace(folder / name)
        sync(folder)
    _give_to_owner(folder)
    return result


async def mark_restored(server: ServerSettings) -> Restored:
    """Have the next start pause every channel, and return what is waiting."""
    async with open_store(server, Clock()) as store:
        return await store.write(_mark, alone=True)


def _mark(tx: Transaction) -> Restored:
    if tx.nodes.is_any_alive():
        raise Conflict("a node is running, or was within server.lease; stop them all, and wait")
    tx.installation.setdefault(RESTORED, "")
    waiting = {
        channel: {status: counts.get(status, 0) for status in (Status.QUEUED, Status.HELD)}
        for channel, counts in sorted(tx.deliveries.counts_by_status().items())
        if channel != INBOX and counts.keys() & {Status.QUEUED, Status.HELD}
    }
    events = tx.events.to_show(tx.deliveries.oldest_waiting_events(_EVENTS_SHOWN))
    return Restored(
        waiting=waiting,
        events=[
            WaitingEvent(
                id=str(event.id),
                created_at=datetime.fromtimestamp(event.created_at, UTC),
                type=event.type,
                title=event.title,
                body=event.body,
            )
            for _, event in sorted(events.items())
        ],
    )


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _set_aside(folder: Path) -> Path | None:
    if not (found := [folder / name for name in _REPLACED if (folder / name).exists()]):
        return None
    aside = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-"), dir=folder))
    for path in found:
        path.replace(aside / path.name)
    return aside


def _give_to_owner(folder: Path) -> None:
    """Leave no file of root's in a folder of the daemon's own user, who could not open it."""
    if os.geteuid() == 0:
        owner = folder.stat()
        for path in (*folder.iterdir(), *folder.glob(f"{FOLDER}/*")):
            os.lchown(path, owner.st_uid, owner.st_gid)
