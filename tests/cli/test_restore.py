"""Backups are verified, and a restored copy sends nothing unasked."""

import io
import tarfile

import pytest

from daemon.channels import Outcome
from tests.support.files import files_of, inline, noise, stored_ids
from tests.support.people import DAY, got
from tests.support.scripted import scripted
from tests.support.site import Site

TABLES = {"channels": {"chat": scripted()}, "recipients": {"ana": {"addresses": {"chat": "@"}}}}


@pytest.fixture(autouse=True)
def quiet(site, monkeypatch):
    monkeypatch.setenv("TIDINGS_CONFIG", str(site.path))
    monkeypatch.setattr("daemon.ops.logs._handler.emit", lambda record: None)


@pytest.fixture
async def backup(site, tidings, chat, tmp_path):
    """It has a mail in the queue and a reminder. Afterwards one went, and one was cancelled."""
    file = tmp_path / "backup.tar.gz"
    async with site.run(**TABLES) as daemon:
        chat.next.append(Outcome.try_later("450"))
        await daemon.send("Queued", to="ana")
        reminder = await daemon.send("Reminder", to="ana", send_at=daemon.clock.now() + DAY)
        assert "verified" in (await tidings("backup", file)).out
        await tidings("events", "cancel", reminder)
        await daemon.advance(600)
    assert got(chat) == [("@", "Queued")]
    chat.sent.clear()
    return file


async def test_nothing_goes_until_the_operator_says_so(site, tidings, backup, chat):
    assert "add --force" in (await tidings("restore", backup)).complaint(1)
    restored = await tidings("restore", backup, "--force")
    assert "CHANNEL QUEUED HELD chat 1 1" in restored.words
    assert "Reminder" in restored.out
    [aside] = site.state_dir.glob("replaced-*")
    assert (aside / "tidings.db").exists()

    channels = {"chat": scripted(), "added": scripted(to=["desk"])}
    async with site.run(channels=channels) as daemon:
        assert (await daemon.stats("added"))["paused"]
    async with site.run() as daemon:
        assert "chat is paused, with 2 deliveries waiting" in (await tidings("status")).out
        assert got(chat) == []
        assert "Cancelled 3" in (await tidings("events", "cancel", "--waiting")).out
        assert (await tidings("channels", "resume", "--all")).out == "Resumed chat, added.\n"
        await daemon.send("New", to="ana")
        await daemon.advance(2 * DAY)
    async with site.run() as daemon:
        assert not (await daemon.stats("chat"))["paused"]
    assert got(chat) == [("@", "New")]


async def test_it_restores_into_a_new_folder_but_not_under_a_running_daemon(
    site, tidings, backup, tmp_path
):
    async with site.run():
        assert "already using" in (await tidings("restore", backup, "--force")).complaint(1)
    result = (await tidings("restore", backup, "--state-dir", tmp_path / "new", "--json")).json
    assert (result["waiting"], result["replaced"]) == ({"chat": {"queued": 1, "held": 1}}, None)
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == ["lock", "tidings.db"]
    assert (tmp_path / "new/tidings.db").stat().st_mode & 0o777 == 0o600


def repacked(backup, change, name="tidings.db"):
    with tarfile.open(backup) as tar:
        content = change(tar.extractfile("tidings.db").read())
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        (member := tarfile.TarInfo(name)).size = len(content)
        tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


DAMAGE = {
    "cut short": (lambda file: file.read_bytes()[:-4], "cut short"),
    "another file": (lambda file: b"id,name\n", "no backup at all"),
    "a path that leads out": (lambda f: repacked(f, bytes, "../tidings.db"), "has no tidings.db"),
    "bad pages": (lambda f: repacked(f, lambda db: db[:8192] + bytes(len(db) - 8192)), "damaged"),
    "an empty database": (lambda f: repacked(f, lambda db: b""), "not a Tidings database"),
    "a newer release": (
        lambda f: repacked(f, lambda db: db[:63] + b"c" + db[64:]),
        "newer release",
    ),
}


@pytest.mark.parametrize("how", DAMAGE)
async def test_a_bad_file_is_refused_and_nothing_changes(site, tidings, backup, how):
    spoil, words = DAMAGE[how]
    backup.write_bytes(spoil(backup))
    before = {path: path.read_bytes() for path in site.state_dir.rglob("*") if path.is_file()}
    assert words in (await tidings("restore", backup, "--force")).complaint(1)
    assert {
        path: path.read_bytes() for path in site.state_dir.rglob("*") if path.is_file()
    } == before


async def test_a_backup_that_does_not_verify_replaces_no_earlier_one(
    site, tidings, backup, monkeypatch
):
    earlier = backup.read_bytes()
    monkeypatch.setattr("daemon.cli.connection.Response.chunks", lambda _: [earlier[:-100]])
    async with site.run():
        assert "did not verify" in (await tidings("backup", backup)).complaint(1)
    assert backup.read_bytes() == earlier
    assert list(backup.parent.glob(".tidings-*")) == []


async def test_a_database_that_pg_restore_has_filled_is_marked_too(
    tmp_path, postgres, tidings, chat
):
    site = Site(tmp_path, postgres.new_url())
    async with site.run(**TABLES) as daemon:
        await daemon.send("Reminder", to="ana", send_at=daemon.clock.now() + DAY)
        assert "a node is running" in (await tidings("restore")).complaint(1)
    site.execute("UPDATE nodes SET alive_until = 0")
    assert "pg_restore" in (await tidings("restore", site.path)).complaint(2)
    assert "chat 0 1" in (await tidings("restore")).words
    async with site.run() as daemon:
        await daemon.advance(DAY)
        assert (await daemon.stats("chat"))["queued"] == 1


async def test_a_backup_has_the_files_even_if_they_are_erased_meanwhile(
    site, tidings, tmp_path, monkeypatch
):
    files, archive = {"a.bin": noise(300_000)}, tmp_path / "backup.tar.gz"
    async with site.run() as daemon:
        await daemon.put("/v1/recipients/ben", {})
        event = await daemon.send(
            "T", to="ben", attachments=[inline(*each) for each in files.items()]
        )
        store = daemon.services.store
        copy = store.backup

        async def copy_then_erase(target):
            await copy(target)
            await daemon.call("DELETE", "/v1/recipients/ben")

        monkeypatch.setattr(store, "backup", copy_then_erase)
        assert "verified" in (await tidings("backup", archive)).out
        await daemon.advance(600)
        assert stored_ids(site) == set()
    assert (await tidings("restore", archive, "--force")).status == 0
    async with site.run() as daemon:
        assert await files_of(daemon, event) == files
