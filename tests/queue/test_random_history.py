"""On one full, ordered queue, outcomes in any order keep its limit and its order."""

import random
from collections import Counter

import pytest

from daemon.channels import Outcome, Scope
from tests.support.consistency import broken_rules
from tests.support.scripted import FAULT

OUTCOMES = [
    *[Outcome.sent()] * 4,
    FAULT,
    FAULT,
    Outcome.try_later("450"),
    Outcome.throttled("429", wait=20, scope=Scope.ADDRESS),
    Outcome.throttled("429", scope=Scope.SERVICE),
    Outcome.rejected("550"),
]
LIMIT = 6


def check_counts(site):
    assert broken_rules(site) == []
    assert site.query("SELECT count(*) FROM queued_events")[0][0] <= LIMIT


@pytest.mark.parametrize("seed", range(2))
async def test_a_random_history_keeps_counts_order_and_exactly_one_ending(
    run, site, provider, seed
):
    chance = random.Random(seed)
    provider.hanging = True
    names = ["ana", "ben", "cy"]
    tables = {"recipients": {n: {"addresses": {"out": n}} for n in names}, "routes": []}
    retry = {"attempts": 3, "expire_after": "200s", "max": "30s"}
    events = []
    async with run(tables, queue_limit=LIMIT, ordered=True, concurrency=2, retry=retry) as daemon:
        for number in range(120):
            action = chance.random()
            if action < 0.35:
                to = chance.sample(names, chance.randint(1, 3))
                events.append(await daemon.publish(str(number), to=to, channels=["out"]))
            elif action < 0.75 and provider.stalled:
                provider.release(chance.choice(OUTCOMES), chance.randrange(len(provider.stalled)))
            elif action < 0.82 and events:
                await daemon.post("/v1/events/cancel", {"ids": [chance.choice(events[-5:])]})
            else:
                await daemon.advance(chance.uniform(0, 30))
            await daemon.settle()
            check_counts(site)
        provider.release_all()
        await daemon.advance(1000)
        check_counts(site)
        deliveries = [each for event in events for each in await daemon.deliveries(event)]

    assert {each["status"] for each in deliveries} <= {"sent", "dead", "cancelled"}
    assert all(each["reason"] for each in deliveries)
    assert Counter(each.message.id.partition("-")[0] for each in provider.sent) == Counter(
        each["id"] for each in deliveries if each["status"] == "sent"
    )
    for name in names:
        arrived = [int(each.message.title) for each in provider.sent if each.address == name]
        assert arrived == sorted(arrived)
