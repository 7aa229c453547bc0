"""How long a delivery is tried, with the default settings."""

import pytest

from daemon.channels import Outcome
from daemon.queue.recording import MOST_CRASHES
from tests.catalog.support import declare, saying
from tests.support.people import DAY, HOUR, change, got, replay, run_with_people, start_quiet_hours
from tests.support.scripted import FAULT, scripted, scripted_chat, scripted_push
from tests.support.site import crash

FULL = Outcome.try_later("452 mailbox full")


@pytest.fixture
def mail(providers):
    return providers["mail"]


async def test_a_mailbox_that_is_full_for_twelve_hours_gets_it_afterwards(site, mail):
    mail.answer = FULL
    async with run_with_people(site) as daemon:
        await daemon.send("Hello", to="ana")
        for _ in range(24):
            await daemon.advance(HOUR / 2)
        mail.answer = None
        await daemon.advance(600)
        assert (len(mail.tries), got(mail)) == (26, [("ana@", "Hello")])


async def test_a_weekends_outage_loses_nothing(site, mail):
    mail.answer = FAULT
    async with run_with_people(site) as daemon:
        for number in range(20):
            await daemon.send(str(number), to="ana")
            await daemon.advance(3 * HOUR)
        mail.answer = None
        await daemon.advance(300)
        assert sorted(map(int, mail.titles)) == list(range(20))


async def test_it_is_tried_for_five_days_not_counting_the_daemons_downtime(site, mail):
    mail.answer = FULL
    async with run_with_people(site) as daemon:
        event = await daemon.send("Hello", to="ana", channels="mail")
        await daemon.advance(3 * DAY)
    for _ in range(2):
        site.clock.advance(30 * DAY)
        async with site.run() as daemon:
            await daemon.advance(DAY - 5)
            assert await daemon.fate(event) == ("queued", None)
    async with site.run() as daemon:
        await daemon.advance(10)
        assert await daemon.fate(event) == ("dead", "expired")


@pytest.mark.parametrize(
    ("event", "seconds"),
    [
        ({"title": "Code", "expire_after": "10m"}, 600),
        ({"type": "code"}, HOUR),
        ({"type": "code", "expire_after": "1d"}, HOUR),
        ({"title": "Code", "expire_after": "9d"}, 5 * DAY),
    ],
)
async def test_an_event_or_its_type_can_only_shorten_that(site, mail, event, seconds):
    declare(site, {"code": saying("Code", expire_after="1h")})
    mail.answer = FULL
    async with run_with_people(site) as daemon:
        await daemon.send("Older, and lasts longer", to="ana")
        await daemon.advance(1)
        event = await daemon.send(**event, to="ana", channels="mail")
        await daemon.advance(seconds - 2)
        assert await daemon.fate(event) == ("queued", None)
        assert (await daemon.stats("mail"))["oldest_seconds"] == seconds - 1
        await daemon.advance(2)
        assert await daemon.fate(event) == ("dead", "expired")


async def test_each_event_keeps_its_own_lifetime_among_those_that_waited_together(site, mail):
    mail.answer = FULL
    async with run_with_people(site) as daemon:
        await start_quiet_hours(daemon, "ana")
        for title, lifetime in [("Bill", None), ("Code", "10m")] * 2:
            await daemon.send(title, to="ana", expire_after=lifetime)
        await change(daemon, "ana", quiet_hours="off")
        await daemon.advance(DAY)
        mail.answer = None
        await daemon.advance(600)
        assert got(mail) == [("ana@", "Bill", "Bill")]


@pytest.mark.parametrize(("own_limit", "falls_back"), [("10m", False), (None, True)])
async def test_what_has_gone_stale_does_not_fall_back(site, providers, own_limit, falls_back):
    providers["chat"].answer = FULL
    channels = {"chat": scripted_chat(fallback="mail"), "mail": scripted()}
    async with run_with_people(site, channels=channels) as daemon:
        await change(daemon, "ana", addresses={"chat": "@ana", "mail": "ana@"})
        await daemon.send("Code", to="ana", channels="chat", expire_after=own_limit)
        await daemon.advance(5 * DAY)
        assert bool(got(providers["mail"])) == falls_back


async def test_a_replay_starts_a_whole_new_lifetime(site, mail):
    mail.answer = FULL
    async with run_with_people(site) as daemon:
        event = await daemon.send("Hello", to="ana", channels="mail")
        await daemon.advance(4 * DAY)
        await change(daemon, "ana", addresses={"mail": "new@"})
        for seconds in (600, DAY):
            await daemon.advance(seconds)
        assert (await replay(daemon))["replayed"] == 1
        await daemon.advance(4 * DAY)
        assert await daemon.fate(event) == ("queued", None)


@pytest.mark.parametrize("value", ["soon", "0", -5, "1e9"])
async def test_a_wrong_expire_after_is_refused_by_name(site, value):
    async with site.run() as daemon:
        response = await daemon.http.post("/v1/events", json={"title": "x", "expire_after": value})
        assert (response.status_code, "expire_after" in response.text) == (422, True)


@pytest.mark.sqlite_only
async def test_a_message_that_keeps_crashing_the_daemon_is_stopped(site, mail, monkeypatch):
    monkeypatch.setattr("daemon.queue.dispatchers._RECORDING_SECONDS", 0)
    mail.hanging = True
    async with run_with_people(site) as daemon:
        event = await daemon.send("Poison", to="ana", channels="mail")
        crash(daemon)
    for _ in range(MOST_CRASHES - 1):
        async with site.run() as daemon:
            await daemon.advance(2)
            assert await daemon.fate(event) == ("sending", None)
            crash(daemon)
    async with site.run() as daemon:
        assert await daemon.fate(event) == ("dead", "exhausted")


async def add_device(daemon):
    subscription = {"endpoint": "service/1", "keys": {}}
    await daemon.post("/v1/recipients/ana/push-subscriptions", subscription)


@pytest.mark.slow
@pytest.mark.sqlite_only
async def test_a_burst_of_pushes_during_a_pause_is_all_queued(site):
    async with run_with_people(site, channels={"push": scripted_push()}) as daemon:
        await add_device(daemon)
        await daemon.post("/v1/channels/push/pause")
        for _ in range(3):
            batch = [{"title": "x", "to": "ana", "channels": "push"}] * 1000
            await daemon.post("/v1/events/batch", batch)
        stats = await daemon.get("/v1/stats")
        assert (stats["web_push_dropped"], stats["channels"]["push"]["queued"]) == (0, 3000)


async def test_a_dropped_push_starts_the_fallback_and_is_a_dead_letter(site, providers):
    channels = {"push": scripted_push(queue_limit=0, fallback="mail"), "mail": scripted_chat()}
    async with run_with_people(site, channels=channels) as daemon:
        await add_device(daemon)
        event = await daemon.send("Hello", to="ana", channels="push")
        assert await daemon.fate(event, channel="push") == ("dropped", "queue_full")
        assert got(providers["mail"]) == [("ana@", "Hello")]
        [letter] = (await daemon.get("/v1/dead-letters"))["items"]
        assert (letter["status"], (await daemon.stats("push"))["dead"]) == ("dropped", 1)
