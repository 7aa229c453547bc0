"""Reloads that the real process starts by itself."""

import signal

import pytest

from daemon.model.errors import Unavailable
from daemon.testing.process import write_config
from tests.support.site import bearer, eventually

WATCHING = {"auto_reload": True}


async def accepts(api, token):
    return (await api.http.get("/v1/events", headers=bearer(token))).is_success


async def problems(api):
    return (await api.get("/v1/status"))["reload"]["problems"]


async def test_sighup_reloads(site):
    async with site.spawn() as api:
        site.configure(keys={"shop": {"token": "shop-token"}})
        api.process.send_signal(signal.SIGHUP)
        assert await eventually(lambda: accepts(api, "shop-token"))


async def test_it_follows_a_rename_a_secret_a_swapped_symlink_and_a_new_type_file(site):
    for version in ("one", "two"):
        (site.folder / version).mkdir()
        (site.folder / version / "token").write_text(f"token-{version}\n")
    (site.folder / "current").symlink_to("one")
    (types := site.folder / "types").mkdir()
    async with site.run(server=WATCHING | {"types_dir": "types"}) as api:
        site.configure(keys={"shop": {"token": {"file": "current/token"}}})
        await eventually(lambda: accepts(api, "token-one"))

        (site.folder / "one/token").write_text("token-edited\n")
        await eventually(lambda: accepts(api, "token-edited"))

        (site.folder / "next").symlink_to("two")
        (site.folder / "next").replace(site.folder / "current")
        await eventually(lambda: accepts(api, "token-two"))
        assert not await accepts(api, "token-edited")

        async def declared():
            return [each["type"] for each in (await api.get("/v1/types"))["items"]]

        write_config(types / "shop.toml", {"types": {"shop.paid": {"label": "Paid"}}})
        assert await eventually(declared) == ["shop.paid"]


@pytest.mark.parametrize("how", ["missing", "cut where it is still valid"])
async def test_a_spoilt_file_shows_in_the_status_until_it_is_mended(site, how):
    site.configure(server=WATCHING)
    whole = site.path.read_text() + "# the shop\n[keys.shop]\ntoken = 'shop-token'\n"
    site.configure = lambda: site.path.write_text(whole)
    async with site.run() as api:
        if how == "missing":
            site.path.unlink()
        else:
            site.path.write_text(whole[: whole.index(" shop\n")])
        assert str(site.path) in (await eventually(lambda: problems(api)))[0]
        assert await accepts(api, "shop-token")

        site.path.write_text(whole)

        async def is_mended():
            return not await problems(api)

        await eventually(is_mended)


async def test_an_edit_made_while_the_database_is_away_comes_into_force_after(site, monkeypatch):
    async def refuse(group):
        raise Unavailable("disk full")

    async with site.run(server=WATCHING) as api:
        with monkeypatch.context() as outage:
            outage.setattr(api.services.store, "_commit", refuse)
            site.configure(keys={"shop": {"token": "shop-token"}})
            assert "disk full" in (await eventually(lambda: problems(api)))[0]
        await api.publish("There is room again")
        await eventually(lambda: accepts(api, "shop-token"), 10)


async def test_it_follows_included_files_as_they_come_change_and_go(site):
    (folder := site.folder / "conf.d").mkdir()
    async with site.run(server=WATCHING, include=["conf.d/*.conf"]) as api:
        for token in ("first-token", "second-token"):
            write_config(folder / "shop.conf", {"keys": {"shop": {"token": token}}})
            await eventually(lambda token=token: accepts(api, token))
        (folder / "shop.conf").unlink()

        async def is_gone():
            return not await accepts(api, "second-token")

        await eventually(is_gone)


async def test_a_new_file_that_is_saved_again_while_it_is_being_loaded(site, monkeypatch):
    (folder := site.folder / "conf.d").mkdir()
    async with site.run(server=WATCHING, include=["conf.d/*.conf"]) as api:
        reloader = api.services.reloader
        install = reloader._install

        async def save_and_install(*arguments):
            monkeypatch.undo()
            write_config(folder / "shop.conf", {"keys": {"shop": {"token": "second-token"}}})
            await install(*arguments)

        monkeypatch.setattr(reloader, "_install", save_and_install)
        write_config(folder / "shop.conf", {"keys": {"shop": {"token": "first-token"}}})
        assert await eventually(lambda: accepts(api, "second-token"))
