"""The start that migrates a SQLite database backs it up first."""

import os
import sqlite3
import time
from contextlib import closing

import pytest

from daemon.config.settings import ServerSettings
from daemon.model.errors import CannotStart
from daemon.ops.backup_archive import unpack
from daemon.ops.restore import restore
from daemon.ops.state_dir import DATABASE, UPGRADE_BACKUP
from daemon.ops.upgrade_backup import back_up_if_outdated
from daemon.store.file_contents import FOLDER
from daemon.store.schema import migration_scripts
from tests.support.files import inline

pytestmark = pytest.mark.sqlite_only


def contents(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump())


async def test_the_backup_has_the_old_database_and_can_be_restored(site, old, tmp_path_factory):
    before, archive = contents(site.state_dir / DATABASE), site.state_dir / UPGRADE_BACKUP
    async with site.run():
        pass
    unpack(archive, folder := tmp_path_factory.mktemp("unpacked"))
    assert contents(folder / DATABASE) == before
    assert archive.stat().st_mode & 0o777 == 0o600
    assert (await restore(archive, ServerSettings(state_dir=folder), overwrite=True)).waiting

    written = archive.read_bytes()
    async with site.run():
        assert archive.read_bytes() == written


async def test_a_current_database_is_not_backed_up(site):
    async with site.run():
        assert not (site.state_dir / UPGRADE_BACKUP).exists()


async def test_without_a_backup_nothing_is_migrated(site, old):
    (site.state_dir / UPGRADE_BACKUP).mkdir()
    with pytest.raises(CannotStart, match="was not migrated, since its backup"):
        async with site.run():
            pass
    assert contents(site.state_dir / DATABASE)[0] == 1


async def test_the_backup_has_the_attachments(site, monkeypatch, tmp_path_factory):
    async with site.run() as daemon:
        await daemon.publish(title="Report", attachments=[inline("report.txt", b"figures")])
    scripts = [*migration_scripts(), "SELECT 1"]
    monkeypatch.setattr("daemon.store.sqlite_outdated.migration_scripts", lambda: scripts)
    back_up_if_outdated(ServerSettings(state_dir=site.state_dir))
    unpack(site.state_dir / UPGRADE_BACKUP, folder := tmp_path_factory.mktemp("unpacked"))
    assert [file.read_bytes() for file in (folder / FOLDER).iterdir()] == [b"figures"]


@pytest.mark.parametrize(("days", "is_kept"), [(29, True), (31, False)])
async def test_it_is_deleted_after_a_month(site, old, days, is_kept):
    async with site.run() as daemon:
        os.utime(archive := site.state_dir / UPGRADE_BACKUP, (time.time() - days * 86400,) * 2)
        await daemon.advance(3600)
        assert archive.exists() == is_kept
