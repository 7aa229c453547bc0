"""Reload: what is swapped, what is kept, and who finishes what was admitted."""

import asyncio
import sys

import pytest

from daemon.channels import Outcome
from tests.support.people import reload
from tests.support.scripted import FAULT, scripted
from tests.support.site import bearer, eventually

ROUTES = [{"types": ["job"]}]
LATER = Outcome.try_later("450")


async def closed(provider):
    """An instance closes in a task of its own, which `settle` does not wait for."""
    return await eventually(lambda: provider.closed)


@pytest.fixture
def provider(providers):
    return providers["out"]


def out(**settings):
    return {"out": scripted(**{"to": ["desk"], "password": "old-password"} | settings)}


def passwords(tries):
    return [each.channel.settings.password.get_secret_value() for each in tries]


async def test_channels_routes_keys_and_recipients_change_in_one_step(site, providers):
    async with site.run(keys={"old": {"token": "old-token"}}) as daemon:
        await reload(
            site,
            daemon,
            keys={"new": {"token": "new-token"}},
            channels={"out": scripted()},
            recipients={"ana": {"addresses": {"out": "a"}, "groups": ["ops"]}},
            routes=[{"to": ["group:ops"]}],
        )
        await daemon.send("Hello", headers=bearer("new-token"))
        assert providers["out"].titles == ["Hello"]
        assert (await daemon.http.get("/v1/events", headers=bearer("old-token"))).status_code == 401


async def test_any_failure_leaves_everything_and_shows_until_it_is_mended(site, provider):
    async with site.run(channels=out(), routes=ROUTES) as daemon:
        site.configure(channels=out(to=["elsewhere"]), recipients={"ana": {}, "ben": {"nmae": "B"}})
        response = await daemon.http.post("/v1/reload")
        assert response.status_code == 422
        assert response.json()["problems"] == [
            f'{site.path}: recipients.ben.nmae: unknown key; the nearest is "name"'
        ]
        await daemon.send("Hello", type="job")
        assert [each.address for each in provider.sent] == ["desk"]
        assert (await daemon.http.get("/v1/recipients/ana")).status_code == 404
        assert not (await daemon.get("/v1/status"))["reload"]["ok"]
        await reload(site, daemon, recipients={})
        assert (await daemon.get("/v1/status"))["reload"]["ok"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_text(""), "is empty"),
        (lambda path: path.write_text("# nothing\n"), "is empty"),
        (lambda path: path.write_text('[server]\nlisten = "127.'), "is not valid TOML"),
        (lambda path: path.unlink(), "No such file"),
        (lambda path: (path.unlink(), path.mkdir()), "cannot be read"),
    ],
)
async def test_a_spoilt_file_changes_nothing(site, provider, spoil, cause):
    async with site.run(channels=out(), routes=ROUTES) as daemon:
        spoil(site.path)
        assert (await daemon.http.post("/v1/reload")).status_code == 422
        await daemon.send("Hello", type="job")
        assert provider.titles == ["Hello"]
        assert cause in (await daemon.get("/v1/status"))["reload"]["problems"][0]


async def test_settings_that_need_a_restart_are_named(site):
    async with site.run() as daemon:
        result = await reload(site, daemon, server={"listen": "127.0.0.1:1", "state_dir": "other"})
        assert result["restart_required"] == ["server.listen", "server.state_dir"]
        assert (await daemon.get("/v1/status"))["reload"]["restart_required"]


async def test_reloading_an_unchanged_file_under_load_changes_nothing(site, provider):
    async with site.run(channels=out(), routes=ROUTES) as daemon:

        async def publish():
            for number in range(100):
                await daemon.publish(str(number), type="job")

        async def keep_reloading():
            for _ in range(20):
                await daemon.post("/v1/reload")

        await asyncio.gather(publish(), keep_reloading())
        await daemon.settle()
        assert sorted(map(int, provider.titles)) == list(range(100))
        assert (len(provider.started), len(provider.closed)) == (1, 0)


async def test_an_edit_keeps_the_breaker_and_its_count(site, provider):
    provider.answer = FAULT
    breaker = {"threshold": 2}
    async with site.run(channels=out(breaker=breaker), routes=ROUTES) as daemon:
        await daemon.send("a", type="job")
        await reload(site, daemon, channels=out(breaker=breaker, password="new-password"))
        await daemon.send("b", type="job")
        assert (await daemon.stats("out"))["breaker"] == "open"
        await reload(site, daemon, channels=out(breaker={"threshold": 9}, name="Renamed"))
        assert (await daemon.stats("out"))["breaker"] == "open"


@pytest.mark.parametrize("away", [{}, out(enabled=False)], ids=["removed", "disabled"])
async def test_a_channel_that_comes_back_has_a_fresh_breaker(site, provider, away):
    provider.next.append(FAULT)
    channels = out(breaker={"threshold": 1, "cooldown": "1h"})
    async with site.run(channels=channels, routes=ROUTES) as daemon:
        await daemon.send("a", type="job")
        await reload(site, daemon, channels=away)
        await reload(site, daemon, channels=channels)
        await daemon.send("b", type="job")
        assert (await daemon.stats("out"))["breaker"] == "closed"
        assert provider.titles == ["a", "b"]


async def test_admitted_deliveries_finish_on_their_instance_which_then_closes(site, provider):
    provider.next.append(LATER)
    async with site.run(channels=out(), routes=ROUTES) as daemon:
        await daemon.send("old", type="job")
        await reload(site, daemon, channels=out(password="new-password"))
        await daemon.send("new", type="job")
        assert provider.closed == []
        await daemon.advance(5)
        assert provider.titles == ["new", "old"]
        assert passwords(provider.sent) == ["new-password", "old-password"]
        assert await closed(provider) == provider.started[:1]


async def test_an_idle_instance_is_closed_at_once(site, provider):
    async with site.run(channels=out()) as daemon:
        await reload(site, daemon, channels=out(password="new-password"))
        assert (len(provider.started), await closed(provider)) == (2, provider.started[:1])


async def test_a_removed_channel_finishes_its_backlog(site, provider):
    provider.next.append(LATER)
    async with site.run(channels=out(), routes=ROUTES) as daemon:
        await daemon.send("a", type="job")
        await reload(site, daemon, channels={})
        await daemon.send("b", type="job")
        await daemon.advance(5)
        assert provider.titles == ["a"]
        assert len(await closed(provider)) == 1
        assert (await daemon.get("/v1/stats"))["channels"] == {}


@pytest.mark.parametrize("failed_before_the_edit", [2, 1])
async def test_mending_a_password_frees_the_backlog(site, provider, failed_before_the_edit):
    provider.answer = lambda each: FAULT if passwords([each]) == ["old-password"] else None
    settings = {"breaker": {"threshold": 2}, "concurrency": 1}
    titles = list("ab"[:failed_before_the_edit])
    async with site.run(channels=out(**settings), routes=ROUTES) as daemon:
        for title in titles:
            await daemon.send(title, type="job")
        await reload(site, daemon, channels=out(password="new-password", **settings))
        await daemon.advance(5)
        await daemon.advance(15)
        assert provider.titles == titles
        assert await closed(provider) == provider.started[:1]


async def test_a_restart_and_a_replay_move_deliveries_to_the_current_instance(site, provider):
    provider.next += [Outcome.rejected("550"), LATER]
    async with site.run(channels=out(), routes=ROUTES) as daemon:
        await daemon.send("replayed", type="job")
        await daemon.send("restarted", type="job")
        await reload(site, daemon, channels=out(password="new-password"))
        await daemon.post("/v1/dead-letters/replay", {"all": True})
        await daemon.settle()
    async with site.run() as daemon:
        await daemon.advance(5)
    assert provider.titles == ["replayed", "restarted"]
    assert passwords(provider.sent) == ["new-password"] * 2


async def test_a_removed_channel_that_fails_waits_for_its_return_until_it_expires(site, provider):
    provider.next += [LATER, FAULT]
    async with site.run(channels=out(), routes=ROUTES) as daemon:
        event = await daemon.send("a", type="job")
        await reload(site, daemon, channels={})
        await daemon.advance(5)
        await daemon.advance(5 * 86400 - 10)
        assert (await daemon.fate(event), len(provider.tries)) == (("queued", None), 2)
        assert await closed(provider) == provider.started
        await daemon.advance(10)
        assert await daemon.fate(event) == ("dead", "channel_removed")


async def test_after_a_restart_without_its_channel_a_backlog_waits_for_its_return(site, provider):
    provider.next.append(LATER)
    async with site.run(channels=out(), routes=ROUTES) as daemon:
        event = await daemon.send("a", type="job")
    async with site.run(channels={}) as daemon:
        await daemon.advance(3600)
        assert await daemon.fate(event) == ("queued", None)
        await reload(site, daemon, channels=out())
        assert provider.titles == ["a"]


@pytest.mark.parametrize("limit", [{"concurrency": 1}, {"ordered": True}, {"rate": "1/m"}])
async def test_rate_concurrency_and_order_span_the_instances(site, provider, limit):
    provider.hanging = True
    async with site.run(channels=out(**limit), routes=ROUTES) as daemon:
        await daemon.send("old", type="job")
        await reload(site, daemon, channels=out(password="new-password", **limit))
        await daemon.send("new", type="job")
        assert provider.tried_titles == ["old"]
        provider.release_all()
        await daemon.advance(60)
        assert provider.titles == ["old", "new"]


async def test_a_plugin_that_does_not_import_harms_no_other_and_loses_nothing(
    site, providers, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mended_later", raising=False)
    (tmp_path / "mended_later.py").write_text("raise SystemExit('no licence')")
    channels = out() | {"late": {"type": "mended_later:Scripted", "to": ["x"], "password": "pass"}}
    async with site.run(channels=channels, routes=ROUTES, breaker={"threshold": 1}) as daemon:
        await daemon.send("Hello", type="job")
        assert providers["out"].titles == ["Hello"]
        assert "no licence" in (await daemon.stats("late"))["last_error"]
        assert "no licence" in (await reload(site, daemon))["warnings"][0]

        (tmp_path / "mended_later.py").write_text("from tests.support.scripted import Scripted")
        await reload(site, daemon)
        await daemon.advance(15)
        assert providers["late"].titles == ["Hello"]

        site.configure(channels=channels | {"new": {"type": "no_such_module:Channel"}})
        assert (await daemon.http.post("/v1/reload")).status_code == 422


async def test_renaming_the_push_channel_keeps_the_key_that_browsers_subscribed_with(site):
    push = {"type": "webpush", "subject": "mailto:ops@example.org"}
    async with site.run(channels={"push": push}) as daemon:
        key = await daemon.get("/v1/push-key")
        await reload(site, daemon, channels={"browsers": push})
        assert await daemon.get("/v1/push-key") == key
