"""A backlog finishes on the settings that admitted it, but never silently or against the will."""

import pytest

from daemon.channels import Outcome
from daemon.config.problems import ConfigError
from tests.support.people import DAY, got, reload, run_with_people
from tests.support.scripted import FAULT, scripted


def relay(name, **settings):
    return {"mail": scripted(password=f"password of {name}", **settings)}


def used(provider):
    return [each.channel.settings.password.get_secret_value()[-1] for each in provider.tries]


def summary(backlog):
    return backlog["channel"], backlog["state"], backlog["deliveries"]


async def test_a_reload_and_the_status_count_what_is_on_earlier_settings(site, providers):
    mail = providers["mail"]
    async with run_with_people(site, channels=relay("A")) as daemon:
        mail.answer = Outcome.try_later("450")
        for title in ("One", "Two"):
            await daemon.send(title, to="ana")
        [backlog] = (await reload(site, daemon, channels=relay("B")))["backlog"]
        assert summary(backlog) == ("mail", "earlier_settings", 2)
        assert "tidings channels reset mail" in backlog["advice"]
        assert "tidings channels pause mail" in backlog["advice"]
        await daemon.send("Three", to="ana")
        assert (await daemon.get("/v1/status"))["channels"]["mail"]["backlog"] == backlog
        assert (await daemon.post("/v1/channels/mail/test", {"to": "ana"}))["backlog"] == backlog

        mail.answer, mail.tries = None, []
        await daemon.post("/v1/channels/mail/reset")
        await daemon.settle()
        assert used(mail) == ["B"] * 3
        assert (await daemon.stats("mail"))["backlog"] is None


async def test_a_backlog_that_was_paused_leaves_by_the_new_relay(site, providers):
    async with run_with_people(site, channels=relay("A")) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        await daemon.send("Rota", to="ana")
        assert summary((await daemon.stats("mail"))["backlog"]) == ("mail", "paused", 1)
        [backlog] = (await reload(site, daemon, channels=relay("B")))["backlog"]
        assert "tidings channels resume mail" in backlog["advice"]
        await daemon.post("/v1/channels/mail/resume")
        await daemon.settle()
    assert used(providers["mail"]) == ["B"]


async def test_an_old_password_is_tried_once_and_not_blamed_afterwards(site, providers):
    mail = providers["mail"]
    async with run_with_people(site, channels=relay("A", concurrency=1)) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        for number in range(6):
            await daemon.send(str(number), to="ana")
        await daemon.post("/v1/channels/mail/resume")
        await daemon.settle()
        mail.tries, mail.hanging = [], True
        for number in range(6):
            await daemon.send(str(number), to="ana")
        await reload(site, daemon, channels=relay("B", concurrency=1))
        mail.release_all(Outcome.channel_fault("535 wrong password"))
        await daemon.settle()
        assert used(mail) == ["A", *"B" * 6]
        assert (await daemon.stats("mail"))["last_error"] is None


async def test_mending_the_password_clears_the_last_error(site, providers):
    providers["mail"].next.append(FAULT)
    async with run_with_people(site, channels=relay("A")) as daemon:
        await daemon.send("Rota", to="ana")
        assert (await daemon.stats("mail"))["last_error"]
        await reload(site, daemon, channels=relay("B"))
        assert (await daemon.stats("mail"))["last_error"] is None
    assert used(providers["mail"]) == ["A", "B"]


@pytest.mark.parametrize(
    ("channels", "kind"), [(relay("A", enabled=False), "enabled"), ({}, "channel")]
)
async def test_a_channel_that_drains_says_so_and_can_be_stopped(site, providers, channels, kind):
    mail = providers["mail"]
    async with run_with_people(site, channels=relay("A")) as daemon:
        mail.answer = Outcome.try_later("450")
        for title in ("One", "Two"):
            await daemon.send(title, to="ana")
        mail.answer = None
        result = await reload(site, daemon, channels=channels)
        [removal], [backlog] = result["removed"], result["backlog"]
        assert (removal["kind"], removal["name"]) == (kind, "mail")
        assert "2 queued" in removal["in_words"]
        assert summary(backlog) == ("mail", "draining", 2)
        assert "pause mail`" in backlog["advice"]
        assert "move mail OTHER`" in backlog["advice"]
        await daemon.post("/v1/channels/mail/pause")
        await daemon.advance(DAY)
        assert got(mail) == []
    async with site.run() as daemon:
        assert summary((await daemon.stats("mail"))["backlog"]) == ("mail", "stranded", 2)


async def test_what_is_only_held_for_a_removed_channel_shows_after_a_restart(site):
    async with run_with_people(site) as daemon:
        await daemon.send("Later", to="ana", send_at=daemon.clock.now() + DAY)
    async with site.run(channels={}) as daemon:
        stats = await daemon.stats("mail")
        assert (stats["is_removed"], stats["backlog"]["state"]) == (True, "stranded")


@pytest.fixture
def installed(monkeypatch):
    """Entry points by name, which a test may uninstall."""

    class Point:
        value = "tests.support.scripted:Scripted"

        def __init__(self, name):
            self.name = name

    names = {"sms", "gmail"}
    monkeypatch.setattr("daemon.channels.registry.entry_points", lambda group: map(Point, names))
    return names


@pytest.mark.parametrize("kind", ["sms", "gmail"])
async def test_an_uninstalled_plugin_stops_only_its_channel(site, providers, installed, kind):
    channels = {"text": {"type": kind, "retry": {"attempts": 2}}, "mail": scripted()}
    people = {"ana": {"addresses": {kind: "+100", "mail": "ana@"}}}
    async with site.run(channels=channels, recipients=people) as daemon:
        await daemon.post("/v1/channels/text/pause")
        await daemon.send("Before", to="ana")
    installed.clear()
    async with site.run() as daemon:
        await daemon.post("/v1/channels/text/resume")
        await daemon.send("Meanwhile", to="ana")
        for _ in range(8):
            await daemon.advance(600)
        assert got(providers["mail"]) == [("ana@", "Before"), ("ana@", "Meanwhile")]
        stats = await daemon.stats("text")
        assert "install it" in stats["cannot_start"]
        assert summary(stats["backlog"]) == ("text", "stranded", 2)
        channels["text"]["name"] = "An edit does not fail the reload"
        assert "install it" in (await reload(site, daemon, channels=channels))["warnings"][0]
        installed.add(kind)
        await reload(site, daemon)
        await daemon.advance(600)
        assert sorted(got(providers["text"])) == [("+100", "Before"), ("+100", "Meanwhile")]


async def test_a_disabled_channel_needs_no_plugin(site):
    async with site.run(channels={"text": {"type": "sms", "enabled": False}}) as daemon:
        [warning] = (await daemon.get("/v1/status"))["reload"]["warnings"]
        assert 'unknown channel type "sms"' in warning


async def test_a_misspelt_type_still_keeps_a_new_channel_from_starting(site):
    with pytest.RaisesGroup(
        pytest.RaisesExc(ConfigError, match='"emial"; the nearest is "email"'),
        flatten_subgroups=True,
        allow_unwrapped=True,
    ):
        async with site.run(channels={"mail": {"type": "emial"}}):
            pass
