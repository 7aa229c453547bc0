"""The daemon's own events, its metrics, and pruning."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from daemon.channels import Outcome
from tests.support.scripted import FAULT, scripted

DAY = 86400


@pytest.fixture
def run(site):
    channels = {name: scripted(to=[name], breaker={"threshold": 1}) for name in ("out", "other")}
    routes = [{"types": ["job"], "channels": ["out"]}, {"types": ["tidings.*"]}]
    return lambda **tables: site.run(**{"channels": channels, "routes": routes} | tables)


def types_sent(provider):
    return [each.message.events[0].type for each in provider.sent]


async def test_an_outage_is_told_over_another_channel(run, providers):
    providers["out"].next.append(FAULT)
    async with run() as daemon:
        await daemon.send("Hello", type="job")
        await daemon.advance(15)
    assert types_sent(providers["other"]) == ["tidings.breaker.opened", "tidings.breaker.closed"]
    assert "the provider is down" in providers["other"].sent[0].message.body.text
    assert providers["out"].titles == ["Hello"]


async def test_dead_letters_are_told_once_and_then_summed(run, providers):
    providers["out"].answer = Outcome.rejected("550")
    async with run() as daemon:
        for _ in range(10):
            await daemon.send("Hello", type="job")
        assert providers["other"].titles == ["Dead letters on out"]
        await daemon.advance(300)
        assert providers["other"].titles[1:] == ["Dead letters on out (9)"]


async def test_a_notice_that_dies_causes_no_other(run, providers):
    providers["out"].answer = providers["other"].answer = Outcome.rejected("550")
    async with run() as daemon:
        await daemon.send("Hello", type="job")
        for _ in range(3):
            await daemon.advance(300)
        assert len((await daemon.get("/v1/events"))["items"]) == 2


async def test_a_gone_address_and_a_failed_reload_are_told(run, site, providers):
    providers["out"].next.append(Outcome.address_gone("blocked"))
    async with run() as daemon:
        await daemon.send("Hello", type="job")
        site.configure(colour="red")
        await daemon.http.post("/v1/reload")
        await daemon.settle()
    assert {"tidings.address.off", "tidings.reload.failed"} <= set(types_sent(providers["other"]))


async def test_metrics_tell_depth_age_outcomes_latency_and_breakers(run, providers):
    providers["out"].next += [Outcome.sent(), FAULT]
    async with run() as daemon:
        for title in "abc":
            await daemon.send(title, type="job")
        await daemon.advance(7)
        text = (await daemon.http.get("/metrics")).text
    values = {
        (sample.name, sample.labels.get("outcome")): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels.get("channel", "out") == "out"
    }
    assert values["tidings_queue_depth", None] == 2
    assert values["tidings_queue_oldest_seconds", None] == 7
    assert values["tidings_attempts_total", "sent"] == 1
    assert values["tidings_attempts_total", "channel_fault"] == 1
    assert values["tidings_delivery_latency_seconds_count", None] == 1
    assert values["tidings_breaker_state", None] == 2
    assert values["tidings_web_push_dropped_total", None] == 0
    assert values["tidings_last_reload_success", None] == 1


async def test_dead_letters_go_after_14_days_and_history_after_30(run, providers):
    providers["out"].next.append(Outcome.rejected("550"))
    async with run(routes=[{"types": ["job"], "channels": ["out"]}]) as daemon:
        dead = await daemon.send("dead", type="job")
        scheduled = await daemon.send("later", type="job", send_at=daemon.clock.now() + 99 * DAY)
        await daemon.advance(12.01 * DAY)
        await daemon.advance(1.9 * DAY)
        assert len((await daemon.get("/v1/dead-letters"))["items"]) == 1
        await daemon.advance(0.2 * DAY)
        assert (await daemon.get("/v1/dead-letters"))["items"] == []
        assert await daemon.fate(dead) == ("dead", "rejected")
        await daemon.advance(16 * DAY)
        events = (await daemon.get("/v1/events?type=job"))["items"]
        assert [event["id"] for event in events] == [scheduled]


async def test_a_dead_letter_outlives_a_shorter_history(run, providers):
    providers["out"].next.append(Outcome.rejected("550"))
    async with run(retention={"history": "1h"}) as daemon:
        await daemon.send("Hello", type="job")
        await daemon.advance(DAY)
        await daemon.post("/v1/dead-letters/replay", {"channel": "out"})
        await daemon.settle()
        assert providers["out"].titles == ["Hello"]


@pytest.mark.sqlite_only
async def test_the_file_stops_growing_at_a_steady_load(run, site):
    sizes = []
    for _ in range(6):
        async with run(retention={"history": "1d"}) as daemon:
            batch = [{"type": "job", "body": "x" * 500}] * 400
            await daemon.post(
                "/v1/events/batch", batch, headers={"Idempotency-Key": str(len(sizes))}
            )
            await daemon.advance(1.1 * DAY)
        sizes.append((site.state_dir / "tidings.db").stat().st_size)
    assert sizes[-1] <= sizes[1] * 1.02
