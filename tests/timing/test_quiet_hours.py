import pytest

from daemon.channels import Outcome
from tests.timing.support import HOUR, go_to, got, inbox, person, seconds, session

NIGHT, MORNING = "2027-01-12T23:00+01:00", "2027-01-13T07:00+01:00"
PARIS = {"timezone": "Europe/Paris", "quiet_hours": "22:00-07:00"}
TO_ANA = {"to": "ana", "channels": "chat"}


@pytest.fixture(autouse=True)
def ana_sleeps(site, run):
    site.configure(recipients={"ana": person("ana", **PARIS), "bob": person("bob")})


async def test_the_nights_messages_arrive_as_one_digest_across_midnight_and_a_restart(run, chat):
    async with run() as daemon:
        await go_to(daemon, "2027-01-12T21:59:59+01:00")
        await daemon.send("Evening", **TO_ANA)
        await daemon.advance(1)
        first = await daemon.send("Late", to=["ana", "bob"], channels="chat")
        await daemon.advance(4 * HOUR)
        await daemon.send("Early", **TO_ANA)
    async with run() as daemon:
        await go_to(daemon, "2027-01-13T06:59:59+01:00")
        assert got(chat) == [("@ana", ["Evening"]), ("@bob", ["Late"])]
        [held] = await daemon.deliveries(first, recipient="ana")
        assert (held["status"], held["reason"]) == ("held", "quiet_hours")
        assert seconds(held["release_at"]) == seconds(MORNING)
        await daemon.advance(1)
        assert got(chat)[2:] == [("@ana", ["Late", "Early"])]
        [sent] = await daemon.deliveries(first, recipient="ana")
        assert (sent["status"], bool(sent["digest"]), sent["release_at"]) == ("sent", True, None)


@pytest.mark.parametrize(
    ("evening", "hours"), [("2027-03-27T22:00+01:00", 8), ("2027-10-30T22:00+02:00", 10)]
)
async def test_the_night_the_clocks_change_ends_at_seven_too(run, chat, evening, hours):
    async with run() as daemon:
        await go_to(daemon, evening)
        await daemon.send("Late", **TO_ANA)
        await daemon.advance(hours * HOUR - 1)
        assert chat.titles == []
        await daemon.advance(1)
        assert chat.titles == ["Late"]


async def test_the_inbox_never_waits_and_critical_only_if_the_person_says_so(run, chat):
    async with run() as daemon:
        await go_to(daemon, NIGHT)
        await daemon.send("High", to="ana", priority="high")
        await daemon.send("Fire", to="ana", priority="critical")
        ana = await session(daemon, "ana")
        await daemon.put("/v1/me", {"critical_breaks_quiet": False}, headers=ana)
        await daemon.send("Flood", to="ana", priority="critical")
        assert chat.titles == ["Fire"]
        assert [row["title"] for row in await inbox(daemon, "ana")] == ["Flood", "Fire", "High"]
        await go_to(daemon, MORNING)
        assert got(chat)[1:] == [("@ana", ["High", "Flood"])]


async def test_a_persons_own_hours_win_and_apply_to_what_already_waits(run, chat):
    async with run() as daemon:
        await go_to(daemon, NIGHT)
        await daemon.send("Late", **TO_ANA)
        ana = await session(daemon, "ana")
        await daemon.put("/v1/me", {"quiet_hours": "22:00-09:00"}, headers=ana)
        await go_to(daemon, MORNING)
        assert chat.titles == []
        await daemon.put("/v1/me", {"quiet_hours": "off"}, headers=ana)
        await daemon.settle()
        assert chat.titles == ["Late"]


async def test_someone_without_a_time_zone_sleeps_by_the_servers(run, chat):
    async with run(server={"timezone": "Asia/Tokyo"}) as daemon:
        await daemon.put("/v1/recipients/eve", person("eve", quiet_hours="19:00-21:00"))
        await daemon.send("Hello", to="eve", channels="chat")
        assert chat.titles == []
        await go_to(daemon, "2027-01-12T21:00+09:00")
        assert chat.titles == ["Hello"]


@pytest.mark.parametrize("hours", ["22-7", "25:00-07:00", "07:00-7:00"])
async def test_hours_that_make_no_sense_are_refused(run, hours):
    async with run() as daemon:
        response = await daemon.http.put("/v1/recipients/eve", json={"quiet_hours": hours})
        assert response.is_client_error
        assert "quiet_hours" in response.text


async def test_a_retry_that_falls_into_quiet_hours_waits_too(run, chat):
    async with run() as daemon:
        await go_to(daemon, "2027-01-12T21:59:59+01:00")
        chat.next.append(Outcome.try_later("busy"))
        event = await daemon.send("Retried", **TO_ANA)
        await daemon.advance(10)
        assert await daemon.fate(event) == ("held", "quiet_hours")
        await daemon.send("Late", **TO_ANA)
        await go_to(daemon, MORNING)
        assert got(chat) == [("@ana", ["Retried", "Late"])]


async def test_a_digest_that_is_still_queued_at_night_joins_the_next(run, chat):
    async with run() as daemon:
        await go_to(daemon, NIGHT)
        first = await daemon.send("One", **TO_ANA)
        await daemon.send("Two", **TO_ANA)
        chat.next.append(Outcome.throttled("slow down", wait=16 * HOUR))
        await go_to(daemon, MORNING)
        await daemon.advance(16 * HOUR)
        await daemon.send("Three", **TO_ANA)
        assert await daemon.fate(first) == ("held", "quiet_hours")
        await daemon.advance(8 * HOUR)
        assert got(chat) == [("@ana", ["One", "Two", "Three"])]


async def test_what_was_cancelled_in_the_night_is_not_in_the_digest(run, chat):
    async with run() as daemon:
        await go_to(daemon, NIGHT)
        events = [await daemon.send(title, **TO_ANA) for title in "ABC"]
        await daemon.post("/v1/events/cancel", {"ids": [events[1]]})
        await go_to(daemon, MORNING)
        assert got(chat) == [("@ana", ["A", "C"])]


@pytest.mark.parametrize("is_scheduled", [False, True])
async def test_explain_foretells_the_end_of_the_wait(run, chat, is_scheduled):
    async with run() as daemon:
        event = {"title": "Late", "to": "ana"} | ({"send_at": NIGHT} if is_scheduled else {})
        if not is_scheduled:
            await go_to(daemon, NIGHT)
        forecast = {
            d["channel"]: d for d in (await daemon.post("/v1/explain", event))["deliveries"]
        }
        assert forecast["chat"]["reason"] == "quiet_hours"
        assert seconds(forecast["chat"]["release_at"]) == seconds(MORNING)
        assert forecast["inbox"]["reason"] == ("schedule" if is_scheduled else None)
        await daemon.send(**event)
        await go_to(daemon, "2027-01-13T06:59+01:00")
        assert chat.titles == []
        await go_to(daemon, MORNING)
        assert chat.titles == ["Late"]
