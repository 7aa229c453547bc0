import pytest

from daemon.config.problems import ConfigError, Diagnostics
from daemon.loading import load_setup
from tests.applications.support import TYPES, letters, run_application
from tests.catalog.support import declare, saying
from tests.support.people import HOUR, opt_out, start_quiet_hours
from tests.support.scripted import scripted_push
from tests.support.site import bearer


async def test_it_passes_preferences_quiet_hours_a_pause_and_a_throttle(site, providers):
    routes = [{"to": "ana", "throttle": "1/1h"}]
    async with run_application(
        site, routes=routes, server={"types_dir": "types", "public_url": "http://n.test"}
    ) as daemon:
        session = bearer((await daemon.post("/v1/recipients/ana/sessions"))["token"])
        await daemon.put("/v1/me", {"daily_digest": ["*"], "digest_time": "03:17"}, headers=session)
        await start_quiet_hours(daemon, "ana")
        await opt_out(daemon, "ana")
        for _ in range(3):
            await daemon.send(type="receipt")
        later = await daemon.send(type="receipt", to="ana", send_at=daemon.clock.now() + HOUR)
        assert providers["mail"].titles == ["Receipt"] * 3
        assert [each.message.unsubscribe_url for each in providers["mail"].sent] == [None] * 3
        assert await daemon.fate(later, channel="mail") == ("held", "schedule")


async def backlog_then(daemon, channel, *kinds):
    await daemon.post(f"/v1/channels/{channel}/pause")
    await daemon.post("/v1/events/batch", [{"type": kind, "to": "ana"} for kind in kinds])
    await daemon.post(f"/v1/channels/{channel}/resume")
    await daemon.settle()


async def test_it_goes_before_single_events_and_broadcasts(site, providers):
    names = [f"p{number}" for number in range(120)]
    async with run_application(site, channels={"mail": letters(concurrency=1)}) as daemon:
        await daemon.put("/v1/recipients", [{"id": n, "addresses": {"mail": n}} for n in names])
        await daemon.post("/v1/channels/mail/pause")
        await daemon.send("Broadcast", to=names, channels="mail")
        await daemon.send(type="receipt", title="Outage", to=names, channels="mail")
        await backlog_then(daemon, "mail", "news", "news", "receipt")
    titles = providers["mail"].titles
    assert titles[0] == "Receipt"
    assert titles[:100].count("Outage") > 3 * titles[:100].count("Broadcast") > 0


async def test_a_flood_of_them_starves_nothing(site, providers):
    async with run_application(site, channels={"mail": letters(concurrency=1)}) as daemon:
        await backlog_then(daemon, "mail", "news", "news", *["receipt"] * 25)
    assert [n for n, title in enumerate(providers["mail"].titles) if title == "News"] == [10, 21]


async def test_on_an_ordered_channel_it_takes_its_own_address_along(site, providers):
    channels = {"mail": letters(concurrency=1, ordered=True)}
    async with run_application(site, "ana", "ben", channels=channels) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        await daemon.send("For Ben", to="ben")
        await backlog_then(daemon, "mail", "news", "receipt")
    assert providers["mail"].titles == ["News", "Receipt", "For Ben"]


async def test_a_push_does_not_wait_for_its_turn_in_the_intake(site, providers):
    async with run_application(site, channels={"push": scripted_push(concurrency=1)}) as daemon:
        device = {"endpoint": "service/1", "keys": {}}
        await daemon.post("/v1/recipients/ana/push-subscriptions", device)
        await backlog_then(daemon, "push", *["news"] * 70, "receipt")
    assert providers["push"].titles.index("Receipt") == 0


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"immediate": True, "mandatory": False}, "mandatory"),
        ({"immediate": True, "debounce": "1m"}, "debounce"),
        ({"sensitive": True, "debounce": "1m"}, "debounce"),
        ({"sensitive": True, "channels": ["inbox"]}, "channels"),
        ({"sensitive": True, "actionable": True}, "actionable"),
        ({"sensitive": True, "actions": [{"id": "yes", "label": "Yes"}]}, "actions"),
        ({"to": "{{ recipient.id }}"}, r"to\[0\]"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(site, settings, key):
    declare(site, TYPES | {"odd": saying("Odd", **settings)})
    with pytest.raises(ConfigError, match=f'"odd".{key}'):
        load_setup(site.path, Diagnostics())
