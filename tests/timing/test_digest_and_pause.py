"""A person's daily digest and pause."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest

from daemon.channels import Outcome
from daemon.queue.personal_waits import next_time_of_day
from tests.catalog.support import declare, saying
from tests.questions.support import YES_NO
from tests.support.consistency import broken_rules
from tests.support.people import (
    DAY,
    HOUR,
    change,
    got,
    opt_out,
    replay,
    run_with_people,
    start_quiet_hours,
)
from tests.support.site import bearer

BERLIN = "Europe/Berlin"


def at(text):
    return datetime.fromisoformat(text).timestamp()


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


@pytest.fixture
def run(site):
    """It is noon in Berlin, where ana lives. `daemon.choose` changes her settings."""

    @asynccontextmanager
    async def start(**choices):
        declare(site, {"reset": saying("Reset", mandatory=True)})
        async with run_with_people(site, "ana", "ben") as daemon:
            ana = bearer((await daemon.post("/v1/recipients/ana/sessions"))["token"])

            async def choose(**given):
                me = await daemon.put("/v1/me", given, headers=ana)
                await daemon.settle()
                return me

            daemon.ana, daemon.choose, now = ana, choose, daemon.clock.now()
            await daemon.advance(next_time_of_day("12:00", BERLIN, now) - now)
            await choose(timezone=BERLIN, **choices)
            yield daemon
        assert broken_rules(site) == []

    return start


@pytest.mark.parametrize(
    ("clock", "zone", "after", "expected"),
    [
        ("08:00", BERLIN, "2027-03-27T08:00+01:00", "2027-03-28T08:00+02:00"),
        ("08:00", BERLIN, "2027-10-30T08:00+02:00", "2027-10-31T08:00+01:00"),
        ("02:30", BERLIN, "2027-03-27T12:00+01:00", "2027-03-28T03:30+02:00"),
        ("02:30", BERLIN, "2027-10-30T12:00+02:00", "2027-10-31T02:30+02:00"),
        ("02:30", BERLIN, "2027-10-31T02:10+01:00", "2027-11-01T02:30+01:00"),
        ("23:30", "America/Nuuk", "2027-03-28T00:10-01:00", "2027-03-28T00:30-01:00"),
        ("00:00", "Asia/Kathmandu", "2027-01-01T23:59+05:45", "2027-01-02T00:00+05:45"),
    ],
)
def test_the_hour_comes_once_a_day_across_clock_changes(clock, zone, after, expected):
    assert next_time_of_day(clock, zone, at(after)) == at(expected)


async def test_chosen_types_leave_as_one_digest_at_her_hour(run, providers):
    async with run(daily_digest=["shop.*"], digest_time="18:30") as daemon:
        first = await daemon.send("One", type="shop.paid", to=["ana", "ben"])
        await daemon.send("Other", type="backup", to="ana")
        await daemon.advance(6 * HOUR)
        await daemon.send("Two", type="shop.sent", to="ana")
        [held] = await daemon.deliveries(first, recipient="ana", channel="mail")
        assert (held["reason"], at(held["release_at"])) == (
            "daily_digest",
            daemon.clock.now() + 1800,
        )
        assert (await daemon.get("/v1/inbox/count", headers=daemon.ana))["unread"] == 3
        await daemon.advance(1800)
        await daemon.send("Tomorrow", type="shop.paid", to="ana")
        assert got(providers["mail"]) == [
            ("ben@", "One"),
            ("ana@", "Other"),
            ("ana@", "One", "Two"),
        ]
        await daemon.advance(DAY)
        assert got(providers["mail"])[3:] == [("ana@", "Tomorrow")]


async def test_what_cannot_wait_is_in_no_digest(run, providers):
    async with run(daily_digest=["*"]) as daemon:
        await daemon.send("Fire", to="ana", priority="critical")
        await daemon.send(type="reset", to="ana")
        await daemon.send("Deploy?", to="ana", actions=YES_NO)
        await daemon.send("Later", to="ana", priority="high")
    assert providers["mail"].titles == ["Fire", "Reset", "Deploy?"]


@pytest.mark.parametrize(
    ("change", "hours"),
    [({"daily_digest": []}, 0), ({"digest_time": "14:00"}, 2), ({"timezone": "Asia/Tokyo"}, 12)],
)
async def test_what_waits_follows_a_change(run, providers, change, hours):
    async with run(daily_digest=["*"]) as daemon:
        await daemon.send("One", to="ana")
        await daemon.send("Two", to="ana")
        await daemon.choose(**change)
        if hours:
            await daemon.advance((hours - 1) * HOUR - 1)
            assert providers["mail"].sent == []
            await daemon.advance(2 * HOUR + 1)
    assert got(providers["mail"]) == [("ana@", "One", "Two")]


async def test_a_digest_meets_a_schedule_quiet_hours_a_retry_and_an_opt_out(run, providers):
    async with run(daily_digest=["*"], digest_time="13:00", quiet_hours="13:00-15:00") as daemon:
        await daemon.send("Scheduled", to="ana", send_at=iso(daemon.clock.now() + 2 * HOUR))
        for kind in ("kept", "also", "unwanted"):
            await daemon.send(kind, type=kind, to="ana")
        await opt_out(daemon, "ana", {"unwanted": False})
        providers["mail"].next.append(Outcome.try_later("451"))
        await daemon.advance(2 * HOUR)
        assert providers["mail"].tries == []
        await daemon.advance(HOUR)
        await daemon.advance(HOUR)
        assert got(providers["mail"]) == [("ana@", "kept", "also")]
        await daemon.advance(DAY)
    assert got(providers["mail"])[1:] == [("ana@", "Scheduled")]


async def test_a_pause_holds_all_but_the_urgent_until_that_day_begins_for_her(run, providers):
    async with run() as daemon:
        await daemon.post("/v1/channels/mail/pause")
        await daemon.send("Queued", to="ana")
        day = iso(daemon.clock.now() + 10 * DAY)[:10]
        until = at((await daemon.choose(paused_until=day))["paused_until"])
        assert until == next_time_of_day("00:00", BERLIN, daemon.clock.now() + 9 * DAY)
        await daemon.post("/v1/channels/mail/resume")
        event = await daemon.send("Later", to="ana", priority="high")
        await daemon.send("Fire", to="ana", priority="critical")
        await daemon.send(type="reset", to="ana")
        assert await daemon.fate(event, channel="mail") == ("held", "paused")
        await daemon.advance(until - daemon.clock.now() - 1)
        assert providers["mail"].titles == ["Fire", "Reset"]
        await daemon.advance(1)
        assert sorted(got(providers["mail"])[2]) == ["Later", "Queued", "ana@"]
        assert (await daemon.choose())["paused_until"] is None


async def test_ending_a_pause_lets_go_at_once_and_a_bad_date_is_refused(run, providers):
    async with run() as daemon:
        await daemon.choose(paused_until=iso(daemon.clock.now() + DAY))
        await daemon.send("One", to="ana")
        for bad in ("2020-01-01", "9999-12-31", "0001-01-01", "soon", "2027-01-01T10:00"):
            reply = await daemon.http.put("/v1/me", json={"paused_until": bad}, headers=daemon.ana)
            assert (reply.status_code, reply.json()["field"]) == (422, "paused_until")
        assert providers["mail"].sent == []
        await daemon.choose(paused_until=None)
    assert providers["mail"].titles == ["One"]


async def test_quiet_hours_are_remembered_while_they_are_off(run):
    async with run(quiet_hours="22:00-06:30") as daemon:
        await daemon.choose(quiet_hours="off")
        me = await daemon.choose(quiet_hours="off")
    assert (me["quiet_hours"], me["last_quiet_hours"]) == (None, "22:00-06:30")


@pytest.mark.parametrize("is_ended_early", [False, True])
async def test_a_digest_that_falls_due_in_a_mute_goes_after_it(run, providers, is_ended_early):
    async with run(daily_digest=["*"], digest_time="13:00") as daemon:
        for title in ("One", "Two"):
            await daemon.send(title, to="ana")
        duration = "30d" if is_ended_early else "90m"
        mute = await daemon.post("/v1/mutes", {"channels": "mail", "duration": duration})
        await daemon.send("Muted", to="ana")
        await daemon.advance(HOUR)
        assert providers["mail"].sent == []
        if is_ended_early:
            await daemon.call("DELETE", f"/v1/mutes/{mute['id']}")
        await daemon.advance(HOUR)
    assert got(providers["mail"]) == [("ana@", "One", "Two")]


@pytest.mark.parametrize("pauses_first", [True, False])
async def test_her_pause_holds_nothing_for_one_who_shares_her_address(run, providers, pauses_first):
    async with run() as daemon:
        await change(daemon, "ben", addresses={"mail": "ana@"})
        until = iso(daemon.clock.now() + 30 * DAY)
        if pauses_first:
            await daemon.choose(paused_until=until)
            await start_quiet_hours(daemon, "ben")
        await daemon.send("Hello", to=["ana", "ben"], send_at=daemon.clock.now() + 60)
        await daemon.choose(paused_until=until)
        await daemon.advance(4 * HOUR)
        assert [each.message.recipient for each in providers["mail"].sent] == ["ben"]
        await daemon.advance(30 * DAY)
    assert len(providers["mail"].sent) == 1


async def test_the_end_of_an_alarm_that_got_through_gets_through(run, providers):
    async with run(daily_digest=["*"]) as daemon:
        await daemon.choose(paused_until=iso(daemon.clock.now() + 30 * DAY))
        for priority in ("critical", "normal"):
            await daemon.send(priority, to="ana", priority=priority, alert={"key": priority})
            await daemon.advance(60)
            await daemon.send(alert={"key": priority, "status": "resolved"})
            await daemon.advance(60)
        assert [each.message.events[0].is_resolution for each in providers["mail"].sent] == [
            False,
            True,
        ]


async def test_a_replay_stays_in_the_timeline_of_a_digest_that_is_held_again(run, providers):
    async with run(daily_digest=["*"]) as daemon:
        event, _ = [await daemon.send(title, to="ana") for title in ("One", "Two")]
        providers["mail"].answer = Outcome.rejected("550")
        await daemon.advance(DAY)
        await daemon.choose(paused_until=iso(daemon.clock.now() + DAY))
        await replay(daemon)
        [held] = await daemon.deliveries(event, channel="mail")
    assert (held["reason"], [each["detail"] for each in held["replays"]]) == ("paused", ["550"])
