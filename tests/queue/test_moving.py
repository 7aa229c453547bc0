"""Moving a backlog to another channel."""

import pytest

from daemon.channels import Outcome
from tests.catalog.support import declare, saying
from tests.support.consistency import broken_rules
from tests.support.people import DAY, HOUR, change, got, opt_out, reload
from tests.support.scripted import scripted, scripted_chat, scripted_push

CHANNELS = {"old": scripted(), "new": scripted_chat(concurrency=1)}


@pytest.fixture
async def daemon(site):
    declare(site, {"edit": saying("Edit", debounce="60s")})
    async with site.run(channels=CHANNELS) as daemon:
        for name in ("ana", "ben"):
            await change(daemon, name, addresses={"old": f"{name}@", "new": f"@{name}"})
        await daemon.post("/v1/channels/old/pause")
        yield daemon
        assert broken_rules(site) == []


@pytest.fixture
def new(providers):
    return providers["new"]


async def move(daemon, source="old", to="new", **more):
    result = await daemon.post(f"/v1/channels/{source}/move", {"to": to, **more})
    await daemon.settle()
    left = {each["reason"]: each["deliveries"] for each in result["why_left"]}
    assert sum(left.values()) == result["left"]
    return result["moved"], result["skipped"], left


async def send(daemon, title, to="ana", channels="old", **fields):
    return await daemon.send(title, to=to, channels=channels, **fields)


async def test_a_removed_channels_backlog_moves_in_order_in_steps(site, daemon, new, monkeypatch):
    monkeypatch.setattr("daemon.queue.moving._STEP", 5)
    events = [await send(daemon, str(number)) for number in range(12)]
    [before] = await daemon.deliveries(events[0])
    await reload(site, daemon, channels={"new": CHANNELS["new"]})
    assert await move(daemon) == (12, 0, {})
    assert got(new) == [("@ana", str(number)) for number in range(12)]
    [after] = await daemon.deliveries(events[0])
    assert (after["id"], after["channel"], after["moved_from"]) == (before["id"], "new", "old")
    assert list((await daemon.get("/v1/stats"))["channels"]) == ["new"]


async def test_dead_letters_move_only_if_asked(site, daemon, new, providers):
    providers["old"].answer = Outcome.rejected("550")
    await daemon.post("/v1/channels/old/resume")
    await send(daemon, "Died")
    await reload(site, daemon, channels={"new": CHANNELS["new"]})
    assert await move(daemon) == (0, 0, {})
    assert await move(daemon, dead_letters=True) == (1, 0, {})
    assert got(new) == [("@ana", "Died")]
    assert (await daemon.get("/v1/stats"))["dead_letters"] == 0


async def test_what_is_held_keeps_its_time(daemon, new):
    await send(daemon, "Reminder", send_at=daemon.clock.now() + HOUR)
    assert await move(daemon) == (1, 0, {})
    assert got(new) == []
    await daemon.advance(HOUR)
    assert got(new) == [("@ana", "Reminder")]


async def test_what_was_waiting_for_a_removed_channel_goes_at_once(site, daemon, new):
    await send(daemon, "Reminder", send_at=daemon.clock.now() + HOUR)
    await reload(site, daemon, channels={"new": CHANNELS["new"]})
    await daemon.advance(HOUR)
    assert await move(daemon) == (1, 0, {})
    assert got(new) == [("@ana", "Reminder")]


async def test_a_digest_stays_one_message(daemon, new):
    for title in ("One", "Two"):
        await send(daemon, title, type="edit")
    await daemon.advance(60)
    assert await move(daemon) == (2, 0, {})
    assert got(new) == [("@ana", "One", "Two")]


async def test_who_cannot_be_reached_there_or_has_opted_out_stays(daemon, new, providers):
    await change(daemon, "cleo", addresses={"old": "cleo@"})
    await send(daemon, "Rota", to=["ana", "ben", "cleo"])
    await opt_out(daemon, "ben", {"*": {"new": False}})
    assert await move(daemon) == (1, 0, {"no_address": 1, "preference": 1})
    await daemon.post("/v1/channels/old/resume")
    await daemon.settle()
    assert got(new) == [("@ana", "Rota")]
    assert sorted(got(providers["old"])) == [("ben@", "Rota"), ("cleo@", "Rota")]


async def test_an_opt_out_of_the_first_channel_still_counts_after_the_move(daemon, new):
    event = await send(daemon, "Later", send_at=daemon.clock.now() + HOUR)
    await move(daemon)
    await opt_out(daemon, "ana", {"*": {"old": False}})
    await daemon.advance(HOUR)
    assert await daemon.fate(event) == ("skipped", "preference")


async def test_an_opt_out_of_a_removed_channels_type_counts_too(site, daemon):
    await send(daemon, "Rota")
    await opt_out(daemon, "ana", {"*": {scripted()["type"].lower(): False}})
    await reload(site, daemon, channels={"new": CHANNELS["new"]})
    assert await move(daemon) == (0, 0, {"preference": 1})
    [warning] = [
        w for w in (await reload(site, daemon, channels=CHANNELS))["warnings"] if "paus" in w
    ]
    assert warning == "old is still paused from before it was removed"


async def test_nobody_gets_twice_what_the_other_channel_has_sent(daemon, new):
    event = await send(daemon, "Rota", channels=["old", "new"])
    assert await move(daemon) == (0, 1, {})
    assert got(new) == [("@ana", "Rota")]
    assert await daemon.fate(event, moved_from="old") == ("skipped", "already_used")


async def test_what_has_failed_on_the_other_channel_is_not_given_up(daemon, new):
    new.answer = Outcome.rejected("400")
    await send(daemon, "Rota", channels=["old", "new"])
    assert await move(daemon) == (0, 0, {"failed_there": 1})


@pytest.mark.parametrize("bens", ["@ben", "@ana"])
async def test_people_who_shared_an_address_each_get_it_once(daemon, new, bens):
    await change(daemon, "ben", addresses={"old": "ana@", "new": bens})
    await send(daemon, "Rota", to=["ana", "ben"])
    await move(daemon)
    assert sorted(got(new)) == [(address, "Rota") for address in sorted({"@ana", bens})]
    assert (await daemon.stats("old"))["queued"] == 0


async def test_it_can_be_moved_back(daemon, providers):
    await daemon.post("/v1/channels/new/pause")
    event = await send(daemon, "Rota")
    await move(daemon)
    assert await move(daemon, "new", "old") == (1, 0, {})
    await daemon.post("/v1/channels/old/resume")
    await daemon.settle()
    assert got(providers["old"]) == [("ana@", "Rota")]
    assert await daemon.deliveries(event, moved_from=None)


async def test_it_evicts_nothing(site, daemon):
    await reload(site, daemon, channels=CHANNELS | {"new": scripted_chat(queue_limit=2)})
    await daemon.post("/v1/channels/new/pause")
    for number in range(3):
        await send(daemon, str(number))
    assert await move(daemon) == (2, 0, {"queue_full": 1})
    assert (await daemon.get("/v1/stats"))["dead_letters"] == 0


async def test_a_lifetime_is_neither_renewed_nor_used_up_by_the_pause(daemon, providers, new):
    providers["old"].answer = new.answer = Outcome.try_later("450")
    await daemon.post("/v1/channels/old/resume")
    event = await send(daemon, "Code", expire_after="10m")
    await daemon.advance(500)
    await daemon.post("/v1/channels/old/pause")
    await daemon.advance(DAY)
    await move(daemon)
    await daemon.advance(90)
    assert await daemon.fate(event) == ("queued", None)
    await daemon.advance(20)
    assert await daemon.fate(event) == ("dead", "expired")


async def test_a_running_send_is_left_alone(daemon, providers, new):
    providers["old"].hanging = True
    await daemon.post("/v1/channels/old/resume")
    await send(daemon, "Rota")
    assert await move(daemon) == (0, 0, {"sending": 1})
    providers["old"].release_all()
    await daemon.settle()
    assert got(new) == []


async def test_own_addresses_go_to_the_other_channels_own(site, daemon, new):
    channels = {"old": scripted(to=["a", "b"]), "new": scripted_chat(to=["c", "b"])}
    await reload(site, daemon, channels=channels)
    await daemon.send("Disk", channels="old")
    assert await move(daemon) == (2, 0, {})
    assert sorted(got(new)) == [("b", "Disk"), ("c", "Disk")]


async def test_a_persons_devices_become_one_message(site, daemon, new):
    await reload(site, daemon, channels=CHANNELS | {"push": scripted_push()})
    await daemon.post("/v1/channels/push/pause")
    for endpoint in ("a/1", "a/2"):
        await daemon.post(
            "/v1/recipients/ana/push-subscriptions", {"endpoint": endpoint, "keys": {}}
        )
    await send(daemon, "Rota", channels="push")
    assert await move(daemon, "push") == (1, 1, {})
    assert got(new) == [("@ana", "Rota")]


@pytest.mark.parametrize(
    ("source", "to", "status", "words"),
    [
        ("olde", "new", 404, 'the nearest is "old"'),
        ("inbox", "new", 404, "unknown channel"),
        ("old", "knew", 422, 'the nearest is "new"'),
        ("old", "old", 422, "the same channel"),
        ("old", "off", 422, "disabled"),
        ("old", "push", 422, "sends to browsers"),
    ],
)
async def test_a_move_that_makes_no_sense_is_refused(site, daemon, source, to, status, words):
    more = {"off": scripted(enabled=False), "push": scripted_push()}
    await reload(site, daemon, channels=CHANNELS | more)
    reply = await daemon.http.post(f"/v1/channels/{source}/move", json={"to": to})
    assert (reply.status_code, words in reply.json()["detail"]) == (status, True)
