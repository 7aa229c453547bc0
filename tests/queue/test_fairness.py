"""Tenants take turns wherever work waits."""

from collections import Counter

import pytest

from daemon.channels import Outcome, Scope
from tests.support.people import HOUR
from tests.support.scripted import FAULT, scripted_push


def tenant(name):
    return {"Tidings-Tenant": name}


async def flood(daemon, name, count, **fields):
    events = [{"title": name, "channels": ["out"]} | fields] * count
    await daemon.post("/v1/events/batch", events, headers=tenant(name))


async def test_one_message_does_not_wait_for_another_tenants_backlog(run, provider):
    async with run(concurrency=1) as daemon:
        await daemon.post("/v1/channels/out/pause")
        for name, count in [("loud", 40), ("a", 1), ("z", 20)]:
            await flood(daemon, name, count)
        await daemon.post("/v1/channels/out/resume")
        await daemon.settle()
    assert sorted(provider.titles[:3]) == ["a", "loud", "z"]
    assert Counter(provider.titles[:41]) == {"a": 1, "loud": 20, "z": 20}


async def test_each_tenants_own_messages_still_start_oldest_first(run, provider):
    async with run(concurrency=3) as daemon:
        await daemon.post("/v1/channels/out/pause")
        for name in "cab":
            events = [{"title": f"{name}{n}", "channels": ["out"]} for n in range(7)]
            await daemon.post("/v1/events/batch", events, headers=tenant(name))
        await daemon.post("/v1/channels/out/resume")
        await daemon.settle()
    assert sorted(provider.titles, key=lambda title: title[0]) == sorted(provider.titles)
    assert len(provider.titles) == 21


@pytest.mark.slow
async def test_a_push_does_not_wait_in_the_intake(site, providers):
    async with site.run(channels={"out": scripted_push(concurrency=1)}) as daemon:
        await daemon.post("/v1/channels/out/pause")
        for name, count in [("loud", 150), ("quiet", 1)]:
            await daemon.put("/v1/recipients/ana", {}, headers=tenant(name))
            device = {"endpoint": f"service/{name}", "keys": {}}
            await daemon.post("/v1/recipients/ana/push-subscriptions", device, headers=tenant(name))
            await flood(daemon, name, count, to="ana")
        await daemon.post("/v1/channels/out/resume")
        await daemon.settle()
    assert providers["out"].titles.index("quiet") < 2


async def test_a_scheduled_message_does_not_wait_for_anothers_release(site, monkeypatch):
    monkeypatch.setattr("daemon.routing.releaser._STEP", 10)
    async with site.run() as daemon:
        for seconds, name, count in [(60, "loud", 100), (61, "quiet", 1)]:
            await daemon.put("/v1/recipients/ana", {}, headers=tenant(name))
            later = daemon.clock.now() + seconds
            await flood(daemon, name, count, to="ana", channels=["inbox"], send_at=later)
        await daemon.advance(HOUR)
    assert site.query("SELECT tenant FROM inbox ORDER BY id").index(("quiet",)) <= 20


async def test_a_probe_finds_the_one_tenant_whose_message_works(run, provider):
    provider.answer = lambda attempt: FAULT if attempt.message.title == "loud" else None
    async with run(concurrency=1) as daemon:
        await flood(daemon, "loud", 6)
        await daemon.settle()
        await flood(daemon, "quiet", 1)
        for _ in range(8):
            await daemon.advance(300)
    assert "quiet" in provider.titles


async def test_an_expiring_backlog_holds_up_no_other_tenant(run, site, provider, monkeypatch):
    monkeypatch.setattr("daemon.queue.claiming._EXPIRED_A_STEP", 2)
    provider.next.append(Outcome.throttled("429", wait=HOUR, scope=Scope.CHANNEL))
    left = "SELECT count(*) FROM queue WHERE tenant = 'loud'"
    async with run(concurrency=1) as daemon:
        await flood(daemon, "loud", 60, expire_after="1m")
        await flood(daemon, "quiet", 1)
        await daemon.settle()
        seen = []
        provider.answer = lambda attempt: seen.append((attempt.message.title, site.query(left)))
        await daemon.advance(HOUR)
    assert (seen[0][0], seen[0][1] > [(40,)], "loud" in provider.titles) == ("quiet", True, False)
