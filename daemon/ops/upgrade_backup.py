"""Backs up a SQLite database of an earlier release, before the start that migrates it."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

import structlog

from daemon.config.settings import ServerSettings
from daemon.model.errors import CannotStart
from daemon.ops import backup_archive
from daemon.ops.backup_archive import BadArchive
from daemon.ops.state_dir import ADMIN_TOKEN, BACKUP_SCRATCH, DATABASE, UPGRADE_BACKUP
from daemon.store.file_contents import FOLDER, sync
from daemon.store.sqlite_outdated import copy_outdated, is_outdated

log = structlog.get_logger()

_KEPT_SECONDS = 30 * 86400


def back_up_if_outdated(server: ServerSettings) -> None:
    """Write the backup, in place of the last upgrade's. Raises `CannotStart`."""
    folder = server.state_dir
    if server.database or not is_outdated(folder / DATABASE):
        return
    scratch, archive = folder / BACKUP_SCRATCH, folder / UPGRADE_BACKUP
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        scratch.mkdir(0o700)
        _pack(folder, scratch).replace(archive)
        sync(folder)
    except (OSError, BadArchive) as error:
        raise CannotStart(
            f"the database was not migrated, since its backup {archive} could not be written: "
            f"{error}. That needs room for the attachments, and twice the database"
        ) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    log.info("backed up the database before migrating it", file=str(archive))


def delete_old_backup(server: ServerSettings) -> None:
    """Delete it after a month: nobody has asked for it, and it holds people who were erased."""
    archive = server.state_dir / UPGRADE_BACKUP
    with suppress(FileNotFoundError):
        if time.time() - archive.stat().st_mtime > _KEPT_SECONDS:
            archive.unlink()


def _pack(folder: Path, scratch: Path) -> Path:
    """Return an archive in `scratch` that has been read back, and is on disk."""
    copy, packed = scratch / DATABASE, scratch / UPGRADE_BACKUP
    copy.touch(0o600)
    packed.touch(0o600)
    names = [f"{FOLDER}/{file_id}" for file_id in copy_outdated(folder / DATABASE, copy)]
    files = {DATABASE: copy} | {name: folder / name for name in (ADMIN_TOKEN, *names)}
    backup_archive.pack({name: path for name, path in files.items() if path.exists()}, packed)
    copy.unlink()
    backup_archive.unpack(packed, scratch, with_attachments=False)
    sync(packed)
    return packed
