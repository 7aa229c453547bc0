"""In which order deliveries start, and how fast."""

import pytest

from daemon.channels import Outcome
from tests.support.scripted import FAULT

PEOPLE = {"recipients": {n: {"addresses": {"out": n}} for n in ("ana", "ben")}, "routes": []}


async def crowd(daemon, size):
    people = [
        {"id": f"p{n}", "addresses": {"out": f"a{n}"}, "groups": ["all"]} for n in range(size)
    ]
    await daemon.put("/v1/recipients", people)


async def test_an_ordered_address_keeps_its_order_across_retries_and_holds_up_no_other(
    run, provider
):
    provider.next += [FAULT]
    async with run(PEOPLE, ordered=True) as daemon:
        for title in ("a1", "a2", "a3"):
            await daemon.send(title, to=["ana"])
        await daemon.send("b1", to=["ben"])
        assert provider.titles == ["b1"]
        await daemon.advance(5)
        assert provider.titles == ["b1", "a1", "a2", "a3"]


async def test_without_ordered_a_retry_is_overtaken(run, provider):
    provider.next += [FAULT]
    async with run() as daemon:
        await daemon.send("a")
        await daemon.send("b")
        assert provider.titles == ["b"]


async def test_cancelling_the_first_of_an_ordered_address_lets_the_next_go(run, provider):
    provider.next += [FAULT]
    async with run(ordered=True) as daemon:
        first = await daemon.send("a")
        await daemon.send("b")
        await daemon.post("/v1/events/cancel", {"ids": [first]})
        await daemon.settle()
        assert provider.titles == ["b"]


@pytest.mark.slow
async def test_a_large_audience_gives_way_without_starving(run, provider):
    async with run({"routes": []}, concurrency=1) as daemon:
        await crowd(daemon, 150)
        await daemon.post("/v1/channels/out/pause")
        await daemon.send("large", to=["group:all"])
        await daemon.post("/v1/events/batch", [{"title": "small", "channels": ["out"]}] * 40)
        await daemon.post("/v1/channels/out/resume")
        await daemon.settle()
    assert provider.titles[:50].count("small") == 40
    assert provider.titles[:10].count("large") == 2
    assert provider.titles.count("large") == 150


async def test_on_an_ordered_channel_a_small_message_pulls_its_address_forward(run, provider):
    async with run({"routes": []}, concurrency=1, ordered=True) as daemon:
        await crowd(daemon, 150)
        await daemon.post("/v1/channels/out/pause")
        await daemon.send("large", to=["group:all"])
        await daemon.send("small", to=["p99"])
        await daemon.post("/v1/channels/out/resume")
        await daemon.settle()
    assert [(each.message.title, each.address) for each in provider.sent[:2]] == [
        ("large", "a99"),
        ("small", "a99"),
    ]


async def test_no_more_than_concurrency_run_at_once(run, provider):
    provider.hanging = True
    async with run(concurrency=3) as daemon:
        await daemon.post("/v1/events/batch", [{"title": str(n)} for n in range(10)])
        await daemon.settle()
        assert provider.tried_titles == ["0", "1", "2"]
        assert (await daemon.stats("out"))["sending"] == 3


async def test_the_rate_is_kept(run, provider):
    async with run(rate="3/m") as daemon:
        await daemon.post("/v1/events/batch", [{"title": str(n)} for n in range(7)])
        for seconds, sent in [(0, 3), (59, 3), (1, 6), (60, 7)]:
            await daemon.advance(seconds)
            assert len(provider.sent) == sent


async def test_a_wait_that_comes_with_a_success_paces_that_address(run, provider):
    provider.answer = Outcome.sent(wait=1)
    async with run(PEOPLE, ordered=True) as daemon:
        for title, name in [("a1", "ana"), ("a2", "ana"), ("b1", "ben")]:
            await daemon.send(title, to=[name])
        assert provider.titles == ["a1", "b1"]
        await daemon.advance(1)
        assert provider.titles == ["a1", "b1", "a2"]


async def test_shutdown_sends_what_it_can(run, provider):
    provider.hanging = True
    async with run({"server": {"shutdown_timeout": "30s"}}, concurrency=1) as daemon:
        for title in "abc":
            await daemon.send(title)
        provider.release_all()
    assert provider.titles == list("abc")
    assert len(provider.closed) == 1


async def test_shutdown_leaves_the_rest_queued_and_uses_up_no_attempt(run, provider):
    provider.hanging = True
    settings = {"concurrency": 1, "retry": {"attempts": 1}}
    async with run({"server": {"shutdown_timeout": "50ms"}}, **settings) as daemon:
        cut = await daemon.send("a")
        await daemon.send("b")
    provider.hanging = False
    async with run(**settings) as daemon:
        [delivery] = await daemon.deliveries(cut)
    assert provider.titles == ["a", "b"]
    assert [attempt["outcome"] for attempt in delivery["attempts"]] == ["interrupted", "sent"]
