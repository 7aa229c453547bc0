import pytest

from tests.support.scripted import scripted
from tests.timing.support import HOUR, MINUTE, NOON, got, inbox, person, seconds

ROUTE = {"to": "ana", "channels": ["chat", "inbox"], "throttle": "2/10m"}


@pytest.fixture(autouse=True)
def throttled(site, run):
    site.configure(routes=[ROUTE])


async def storm(daemon, titles, **fields):
    return [await daemon.send(title, **fields) for title in titles]


def batches(provider):
    return ["".join(titles) for _, titles in got(provider)]


async def test_the_first_go_at_once_and_the_rest_as_one_digest_across_a_restart(run, chat):
    async with run() as daemon:
        await storm(daemon, "A")
        await daemon.advance(5 * MINUTE)
        _, third = await storm(daemon, "BC")
    async with run() as daemon:
        await storm(daemon, "DE")
        await daemon.advance(5 * MINUTE - 1)
        [held] = await daemon.deliveries(third, channel="chat")
        assert (held["reason"], seconds(held["release_at"])) == ("storm", NOON + 10 * MINUTE)
        assert (batches(chat), len(await inbox(daemon, "ana"))) == (["A", "B"], 5)
        await daemon.advance(1)
        await storm(daemon, "FGH")
        assert batches(chat) == ["A", "B", "CDE", "F", "G"]


async def test_a_batch_is_counted_event_by_event_also_for_own_addresses(run, chat):
    routes = [{"channels": "chat", "throttle": "2/10m"}]
    async with run(channels={"chat": scripted(to=["room"])}, routes=routes) as daemon:
        await daemon.post("/v1/events/batch", [{"title": title} for title in "ABCDE"])
        await daemon.advance(10 * MINUTE)
        assert sorted(batches(chat)) == ["A", "B", "CDE"]


async def test_a_way_that_is_not_throttled_is_enough(run, chat, mail):
    async with run(routes=[ROUTE, {"to": "bob", "channels": "mail"}]) as daemon:
        await storm(daemon, "ABC")
        await storm(daemon, "D", to="ana", channels="chat")
        assert (batches(chat), batches(mail)) == (["A", "B", "D"], ["A", "B", "C", "D"])


async def test_moving_the_route_in_the_file_keeps_its_count(run, site, chat):
    async with run() as daemon:
        await storm(daemon, "AB")
        site.configure(routes=[{"types": "other", "to": "bob"}, ROUTE])
        await daemon.post("/v1/reload")
        await storm(daemon, "C")
        assert batches(chat) == ["A", "B"]


async def test_explain_sees_the_storm_and_adds_nothing_to_it(run):
    async with run() as daemon:
        for reason in (None, None, "storm"):
            explanation = await daemon.post("/v1/explain", {"title": "Hello"})
            assert [each["reason"] for each in explanation["deliveries"]] == [reason, None]
            await daemon.send("Hello")


async def test_a_digest_that_falls_due_in_quiet_hours_waits_for_their_end(run, chat):
    async with run(recipients={"ana": person("ana", quiet_hours="11:05-12:00")}) as daemon:
        await storm(daemon, "ABCD")
        await daemon.advance(10 * MINUTE)
        await storm(daemon, "E")
        await daemon.advance(HOUR)
        assert batches(chat) == ["A", "B", "CDE"]


async def test_the_steps_of_a_storm_count_from_its_digest_and_are_a_digest_too(run, mail):
    async with run(routes=[ROUTE | {"escalate": [{"after": "5m", "channels": "mail"}]}]) as daemon:
        events = await storm(daemon, "ABCDE")
        await daemon.post(f"/v1/events/{events[3]}/ack")
        await daemon.advance(15 * MINUTE - 1)
        assert sorted(batches(mail)) == ["A", "B"]
        await daemon.advance(1)
        await daemon.advance(10)
        assert batches(mail)[2:] == ["CE"]
