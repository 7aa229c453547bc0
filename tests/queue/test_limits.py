"""Queue limits: ordinary channels evict the oldest, push channels drop the newest."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from daemon.channels import Outcome
from daemon.model.delivery import Reason
from tests.support.scripted import FAULT, scripted, scripted_push


async def test_the_oldest_event_is_evicted_with_its_retries_and_a_broadcast_takes_one_place(
    run, provider
):
    provider.answer = Outcome.try_later("later")
    async with run(queue_limit=2, to=["x", "y", "z"]) as daemon:
        first, *_ = [await daemon.send(title) for title in "abc"]
        assert {(d["status"], d["reason"]) for d in await daemon.deliveries(first)} == {
            ("dead", "evicted")
        }
        assert (await daemon.stats("out"))["queued"] == 6
        provider.answer = None
        await daemon.advance(5)
        assert sorted(provider.titles) == list("bbbccc")


@pytest.mark.parametrize(
    ("outcome", "fate"), [(Outcome.sent(), ("sent", "accepted")), (FAULT, ("dead", "evicted"))]
)
async def test_a_running_send_of_an_evicted_event_may_finish(run, provider, outcome, fate):
    provider.hanging = True
    async with run(queue_limit=1, concurrency=1) as daemon:
        running, evicted, last = [await daemon.send(title) for title in "abc"]
        provider.release(outcome)
        provider.hanging = False
        await daemon.advance(60)
        assert await daemon.fate(running) == fate
        assert await daemon.fate(evicted) == ("dead", "evicted")
        assert await daemon.fate(last) == ("sent", "accepted")


async def test_a_limit_of_zero_admits_nothing_while_the_rest_goes_on(site, providers):
    channels = {"shut": scripted(queue_limit=0), "open": scripted()}
    people = {"ana": {"addresses": {"shut": "a", "open": "b"}}}
    async with site.run(channels=channels, recipients=people) as daemon:
        event = await daemon.send("Hello", to=["ana"])
        assert {d["channel"]: d["reason"] for d in await daemon.deliveries(event)} == {
            "shut": "evicted",
            "open": "accepted",
            "inbox": "stored",
        }
        assert providers["shut"].tries == []


async def test_the_tenant_with_most_queued_events_loses_one(run, provider):
    async with run({"routes": []}, queue_limit=3) as daemon:
        await daemon.post("/v1/channels/out/pause")
        for tenant, title in [("quiet", "q"), ("loud", "1"), ("loud", "2"), ("loud", "3")]:
            await daemon.send(title, channels=["out"], headers={"Tidings-Tenant": tenant})
        await daemon.post("/v1/channels/out/resume")
        await daemon.settle()
        assert sorted(provider.titles) == ["2", "3", "q"]


async def test_a_replay_never_evicts(run, provider):
    async with run(queue_limit=2) as daemon:
        await daemon.post("/v1/channels/out/pause")
        for title in "abcde":
            await daemon.send(title)
        replay = await daemon.post("/v1/dead-letters/replay", {"channel": "out"})
        full = {"reason": "evicted", "explanation": Reason.EVICTED.words, "count": 3}
        assert replay == {"replayed": 0, "left": 3, "skipped": 0, "why_not": [full]}
        await daemon.post("/v1/channels/out/resume")
        await daemon.settle()
        replay = await daemon.post("/v1/dead-letters/replay", {"channel": "out"})
        await daemon.settle()
        assert replay == {"replayed": 2, "left": 1, "skipped": 0, "why_not": [full | {"count": 1}]}
        assert provider.titles == list("deab")


async def test_concurrent_publishers_never_overfill_it(run):
    async with run(queue_limit=5) as daemon:
        await daemon.post("/v1/channels/out/pause")
        await asyncio.gather(*(daemon.publish(str(number)) for number in range(60)))
        stats = await daemon.stats("out")
    assert (stats["queued"], stats["dead"]) == (5, 55)


async def test_a_held_event_takes_no_place_and_does_not_age(run, provider):
    async with run(queue_limit=1, retry={"expire_after": "1m"}) as daemon:
        await daemon.send("later", send_at=daemon.clock.now() + 3600)
        await daemon.send("now")
        await daemon.advance(3600)
        assert provider.titles == ["now", "later"]


@pytest.mark.slow
async def test_eviction_stops_an_expansion_on_that_channel_only(run, provider):
    people = [
        {"id": f"p{n}", "addresses": {"out": f"a{n}"}, "groups": ["all"]} for n in range(1100)
    ]
    async with run({"routes": []}, queue_limit=1) as daemon:
        await daemon.put("/v1/recipients", people)
        await daemon.post("/v1/channels/out/pause")
        broadcast = await daemon.publish("broadcast", to=["group:all"])
        await daemon.send("urgent", channels=["out"])
        await daemon.post("/v1/channels/out/resume")
        await daemon.settle()
        assert provider.titles == ["urgent"]
        assert (await daemon.get(f"/v1/events/{broadcast}"))["counts"] == {
            "dead": 1100,
            "sent": 1100,
        }


@pytest.fixture
def push(site):
    @asynccontextmanager
    async def start(*endpoints, **settings):
        channels = {"out": scripted_push(**settings)}
        routes = [{"types": ["job"], "to": ["ana"]}]
        async with site.run(channels=channels, recipients={"ana": {}}, routes=routes) as daemon:
            for endpoint in endpoints:
                subscription = {"endpoint": endpoint, "keys": {}}
                await daemon.post("/v1/recipients/ana/push-subscriptions", subscription)
            yield daemon

    return start


async def test_a_full_push_queue_drops_the_newest_at_every_priority(push, provider, capsys):
    provider.hanging = True
    async with push("fcm/1", queue_limit=2, concurrency=1) as daemon:
        events = [await daemon.send(t, type="job", priority="critical") for t in "abcde"]
        provider.release_all()
        await daemon.settle()
        assert provider.titles == list("abc")
        assert await daemon.fate(events[4], channel="out") == ("dropped", "queue_full")
        assert await daemon.fate(events[4], channel="inbox") == ("sent", "stored")
        assert (await daemon.get("/v1/stats"))["web_push_dropped"] == 2
        assert (await daemon.post("/v1/dead-letters/replay", {"all": True}))["replayed"] == 2
        await daemon.settle()
        assert provider.titles == list("abcde")
    assert capsys.readouterr().err.count("web push dropped") == 1


async def test_the_worker_takes_64_events_at_a_time(push, provider):
    provider.hanging = True
    async with push("fcm/1", queue_limit=100, concurrency=1) as daemon:
        for _ in range(2):
            await daemon.post("/v1/events/batch", [{"title": "x", "type": "job"}] * 100)
            await daemon.settle()
        assert (await daemon.get("/v1/stats"))["web_push_dropped"] == 100 - 64


async def test_what_waits_for_one_push_service_is_bounded_and_takes_no_place(push, provider):
    provider.answer = lambda attempt: FAULT if "down/" in attempt.address else None
    settings = {"queue_limit": 1, "service_queue_limit": 3, "breaker": {"threshold": 1}}
    async with push("down/1", "fine/1", **settings) as daemon:
        events = [await daemon.send(title, type="job") for title in "abcde"]
        stats = await daemon.get("/v1/stats")
        assert provider.titles == list("abcde")
        assert stats["web_push_dropped"] == 0
        assert stats["channels"]["out"]["services"] == {"down": "open", "fine": "closed"}
        assert await daemon.fate(events[0], channel="out", status="dead") == ("dead", "evicted")
        provider.answer = None
        await daemon.advance(15)
        assert provider.titles[5:] == list("cde")


async def test_a_push_waits_on_disk_while_its_worker_is_gone(push, provider):
    async with push("fcm/1") as daemon:
        daemon.services.dispatchers.by_channel["out"].drain(may_claim=False)
        event = await daemon.publish("Hello", type="job")
        assert await daemon.fate(event, channel="out") == ("queued", None)
    async with push():
        assert provider.titles == ["Hello"]


async def test_a_gone_subscription_is_deleted_and_only_that_one(push, provider):
    provider.answer = lambda a: Outcome.address_gone("HTTP 410") if "old" in a.address else None
    async with push("fcm/old", "fcm/new") as daemon:
        [dead] = await daemon.deliveries(await daemon.send("a", type="job"), status="dead")
        await daemon.send("b", type="job")
        assert dead["detail"] == "HTTP 410; the subscription was deleted"
        assert len((await daemon.get("/v1/recipients/ana/push-subscriptions"))["items"]) == 1
        assert provider.tried_titles == ["a", "a", "b"]
