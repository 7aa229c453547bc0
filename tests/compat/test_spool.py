"""Mail that `sendmail` leaves for a daemon that is away."""

import asyncio
import os
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from daemon.api.compat.mail_pickup import MailPickup
from daemon.model.errors import CannotStart
from daemon.ops.mail_spool import IN_STATE_DIR, Envelope, new_mail_id, open_spool, write_mail
from tests.compat.support import KEYS, TOKEN, events, free_port
from tests.compat.test_commands import FROM_CRON, SCRIPT
from tests.support.people import reload
from tests.support.site import eventually

ANA, BEN, DAEMON = 61001, 61002, 61003


@pytest.fixture
def spool(site):
    folder = site.folder / "spool"
    site.configure(server=site.config.get("server", {}) | {"spool_dir": str(folder)})
    return open_spool(folder, site.state_dir)


@pytest.fixture
def sendmail(site, spool, execute):
    async def sendmail(url=None, token=TOKEN, folder=spool):
        url = url or f"http://127.0.0.1:{free_port()}"
        settings = site.folder / "sendmail.toml"
        settings.write_text(f'url = "{url}"\ntoken = "{token}"\nspool_dir = "{folder}"\n')
        return await execute(*SCRIPT, "-i", "-C", settings, "root", stdin=FROM_CRON)

    return sendmail


async def until_empty(spool):
    async def is_empty():
        return not any(spool.iterdir())

    await eventually(is_empty)


async def test_each_mail_is_taken_in_once_as_its_key(run, site, spool, sendmail):
    assert [await sendmail() for _ in range(2)] == [(0, "")] * 2
    left = {path: path.read_bytes() for path in spool.iterdir()}
    assert {stat.S_IMODE(path.stat().st_mode) for path in left} == {0o640}
    assert not any(TOKEN.encode() in content for content in left.values())
    async with run() as daemon:
        await until_empty(spool)
        await daemon.advance(3 * 86400)
        # As if the daemon had been killed between its commit and the deletion, days ago.
        for path, content in left.items():
            path.write_bytes(content)
        await until_empty(spool)
        taken = await events(daemon)
    assert [(e["publisher"], e["body"], e["payload"]["to"]) for e in taken] == [
        ("nas", "Café\n.\nafter", "root")
    ] * 2
    assert "left it in the spool" in taken[0]["note"]


async def test_mail_in_the_private_spool_is_taken_in_beside_a_named_one(run, site, sendmail):
    private = site.state_dir / IN_STATE_DIR
    private.mkdir(0o700, parents=True)
    assert await sendmail(folder=private) == (0, "")
    async with run() as daemon:
        await until_empty(private)
        assert [each["publisher"] for each in await events(daemon)] == ["nas"]


async def test_a_mail_whose_answer_was_lost_is_one_event(run, spool, sendmail):
    async def pass_on_and_hang_up(reader, writer):
        request = await reader.readuntil(FROM_CRON)
        answers, requests = await asyncio.open_connection("127.0.0.1", daemon.http.base_url.port)
        requests.write(request)
        accepted.append(await answers.readline())
        for each in (requests, writer):
            each.close()

    accepted = []
    async with (
        run() as daemon,
        await asyncio.start_server(pass_on_and_hang_up, "127.0.0.1") as proxy,
    ):
        assert await sendmail(f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}") == (0, "")
        await until_empty(spool)
        assert (accepted, len(await events(daemon))) == ([b"HTTP/1.1 200 OK\r\n"], 1)


async def test_a_key_over_its_rate_loses_no_mail(run, spool, sendmail):
    async with run(keys={"nas": KEYS["nas"] | {"rate": "1/1m"}}) as daemon:
        assert [await sendmail(daemon.url) for _ in range(2)] == [(0, "")] * 2
        assert len(await events(daemon)) == 1
        await daemon.advance(61)
        await until_empty(spool)
        assert len(await events(daemon)) == 2


async def test_a_refused_mail_waits_for_the_config_to_be_mended(run, site, spool, sendmail):
    await sendmail(token="Anew01234567890")
    async with run() as daemon:
        [told] = await eventually(lambda: events(daemon))
        [file] = spool.iterdir()
        assert (told["type"], str(file) in told["body"]) == ("tidings.spool.refused", True)
        await reload(site, daemon, keys=KEYS | {"new": {"token": "Anew01234567890"}})
        await until_empty(spool)
        assert [each["type"] for each in await events(daemon)][1:] == ["new"]


async def test_without_a_spool_the_status_is_75(sendmail, tmp_path):
    status, output = await sendmail(folder=tmp_path / "absent")
    assert (status, "absent cannot take the mail" in output) == (75, True)


async def test_the_control_socket_has_a_spool_without_any_setting(run, site, execute):
    async with run():
        pass
    for option in (["--config", site.path], ["--socket", site.state_dir / "control.sock"]):
        assert await execute(*SCRIPT, *option, stdin=FROM_CRON) == (0, "")
    async with run() as daemon:
        await until_empty(site.state_dir / "spool")
        assert [each["type"] for each in await events(daemon)] == ["local"] * 2


async def test_odd_files_hold_up_nothing(run, site, spool):
    def place():
        return spool / f"{new_mail_id()}.mail"

    mail_id = new_mail_id()
    write_mail(site.folder, mail_id, Envelope("", []), b"Subject: Elsewhere\n\n")
    place().symlink_to(site.folder / f"{mail_id}.mail")
    place().hardlink_to(site.folder / f"{mail_id}.mail")
    os.mkfifo(place())
    place().mkdir()
    place().write_bytes(b"[" * 100_000)
    with place().open("wb") as sparse:
        sparse.truncate(2**36)
    (spool / f"{new_mail_id()}.tmp").write_bytes(b'{"sender": "", "recipients": []}\nHalf')
    write_mail(spool, new_mail_id(), Envelope("", []), b"Subject: Good\n\n")
    async with run() as daemon:
        await MailPickup(daemon.services, spool).step()
        assert [each["title"] for each in await events(daemon) if each["publisher"]] == ["Good"]
        await daemon.get("/healthz")


async def test_a_folder_with_other_files_is_not_opened_to_everyone(run, site):
    server = site.config.get("server", {}) | {"spool_dir": str(site.folder)}
    with pytest.raises(CannotStart, match=r"server\.spool_dir: .* a folder of its own"):
        async with run(server=server):
            pass


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
async def test_users_cannot_see_or_touch_each_others_mail_or_pick_a_tenant(run):
    def is_allowed(user, *command):
        ended = subprocess.run(command, user=user, group=user, extra_groups=[], capture_output=True)
        return ended.returncode == 0

    def leave(user, envelope):
        mail_id = new_mail_id()
        os.seteuid(user)
        try:
            write_mail(folder, mail_id, envelope, b"Subject: Hers\n\n")
        finally:
            os.seteuid(0)
        return folder / f"{mail_id}.mail"

    with tempfile.TemporaryDirectory() as name:
        os.chown(name, DAEMON, DAEMON)
        folder = open_spool(Path(name), Path())
        hers, _ = leave(ANA, Envelope("", [])), leave(ANA, Envelope("", [], tenant="acme"))
        tries = [("ls", folder), ("cat", hers), ("truncate", "-s0", hers), ("rm", "-f", hers)]
        assert not any(is_allowed(BEN, *each) for each in tries)
        assert all(is_allowed(DAEMON, *each) for each in tries[:2])
        async with run() as daemon:
            await MailPickup(daemon.services, folder).step()
            [event] = [each for each in await events(daemon) if each["publisher"]]
    assert (event["type"], event["publisher"], event["tenant"]) == ("local", "(spool)", "default")
