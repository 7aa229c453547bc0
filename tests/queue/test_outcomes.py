"""What each outcome does to its delivery, and the schedule of retries."""

import asyncio

import pytest

from daemon.channels import Outcome, Scope
from tests.support.scripted import FAULT
from tests.support.site import eventually

NO_BREAKER = {"threshold": 1000}


async def test_a_sent_delivery_is_recorded_with_the_providers_answer(run, provider):
    provider.answer = Outcome.sent("250 queued as 7")
    async with run() as daemon:
        [delivery] = await daemon.deliveries(await daemon.send("Hello"))
        assert (delivery["status"], delivery["reason"]) == ("sent", "accepted")
        assert [(a["outcome"], a["detail"]) for a in delivery["attempts"]] == [
            ("sent", "250 queued as 7")
        ]
        assert (await daemon.stats("out"))["sent"] == 1


@pytest.mark.parametrize("outcome", [FAULT, Outcome.try_later("greylisted")])
async def test_retries_back_off_exponentially_up_to_the_cap(run, provider, outcome):
    provider.answer = outcome
    async with run(retry={"first": "10s", "max": "40s"}, breaker=NO_BREAKER) as daemon:
        await daemon.send("Hello")
        for tries, delay in enumerate([10, 20, 40, 40], 1):
            await daemon.advance(delay * 0.74)
            assert len(provider.tries) == tries
            await daemon.advance(delay * 0.26 + 0.001)
            assert len(provider.tries) == tries + 1
    assert len({each.message.id for each in provider.tries}) == 1


async def test_the_schedule_outlasts_a_restart(run, provider):
    provider.next.append(FAULT)
    async with run(retry={"first": "100s"}) as daemon:
        await daemon.send("Hello")
    async with run(retry={"first": "100s"}) as daemon:
        await daemon.advance(70)
        assert provider.titles == []
        await daemon.advance(31)
        assert provider.titles == ["Hello"]


async def test_exhausted_then_replayed_with_fresh_attempts(run, provider):
    provider.answer = FAULT
    async with run({"routes": []}, retry={"attempts": 2}, breaker=NO_BREAKER) as daemon:
        event = await daemon.send("Hello", channels=["out"])
        await daemon.advance(5)
        assert await daemon.fate(event) == ("dead", "exhausted")
        [letter] = (await daemon.get("/v1/dead-letters"))["items"]
        assert letter["detail"] == "the provider is down"

        replay = await daemon.post("/v1/dead-letters/replay", {"ids": [letter["id"]]})
        await daemon.settle()
        assert replay["replayed"] == 1
        assert await daemon.fate(event) == ("queued", None)
        provider.answer = None
        await daemon.advance(5)
        assert await daemon.fate(event) == ("sent", "accepted")
        assert (await daemon.stats("out"))["dead"] == 0


async def test_a_delivery_expires_also_behind_an_open_breaker_and_a_replay_resets_that(
    run, provider
):
    provider.answer = FAULT
    breaker = {"threshold": 1, "cooldown": "1h"}
    async with run(retry={"expire_after": "10m"}, breaker=breaker) as daemon:
        event = await daemon.send("Hello")
        await daemon.advance(599)
        assert await daemon.fate(event) == ("queued", None)
        await daemon.advance(1)
        assert await daemon.fate(event) == ("dead", "expired")
        await daemon.post("/v1/dead-letters/replay", {"channel": "out"})
        await daemon.advance(599)
        assert await daemon.fate(event) == ("queued", None)


async def test_a_pause_does_not_age_a_delivery_and_outlasts_a_restart(run, provider):
    provider.answer = Outcome.throttled("slow down", wait=10_000)
    async with run(retry={"expire_after": "100s"}) as daemon:
        before = await daemon.send("before")
        await daemon.advance(60)
        await daemon.post("/v1/channels/out/pause")
        await daemon.advance(500)
        during = await daemon.send("during")
    async with run(retry={"expire_after": "100s"}) as daemon:
        await daemon.advance(500)
        assert provider.tried_titles == ["before"]
        await daemon.post("/v1/channels/out/resume")
        await daemon.advance(39)
        assert await daemon.fate(before) == ("queued", None)
        await daemon.advance(1)
        assert await daemon.fate(before) == ("dead", "expired")
        assert await daemon.fate(during) == ("queued", None)
        await daemon.advance(60)
        assert await daemon.fate(during) == ("dead", "expired")


async def test_pauses_add_up_and_spare_only_what_they_held(run, provider):
    provider.answer = Outcome.throttled("slow down", wait=10_000)
    async with run(retry={"expire_after": "100s"}) as daemon:
        before = await daemon.send("before")
        for _ in range(2):
            for change in ("pause", "pause", "resume", "resume"):
                await daemon.post(f"/v1/channels/out/{change}")
                await daemon.advance(20)
        after = await daemon.send("after")
        await daemon.advance(19)
        assert await daemon.fate(before) == ("queued", None)
        await daemon.advance(1)
        assert await daemon.fate(before) == ("dead", "expired")
        await daemon.advance(79)
        assert await daemon.fate(after) == ("queued", None)
        await daemon.advance(1)
        assert await daemon.fate(after) == ("dead", "expired")


async def test_setting_the_clock_forward_expires_nothing(run, provider):
    provider.next.append(FAULT)
    async with run() as daemon:
        await daemon.send("Hello")
        daemon.clock.set_wall(daemon.clock.now() + 7 * 86400)
        await daemon.advance(5)
        assert provider.titles == ["Hello"]


async def test_a_throttle_waits_as_told_and_costs_no_attempt(run, provider):
    provider.next += [Outcome.throttled("429", wait=30)] * 3
    async with run(retry={"attempts": 1}, breaker={"threshold": 1}) as daemon:
        await daemon.send("Hello")
        for tries in (1, 2, 3):
            await daemon.advance(29)
            assert len(provider.tries) == tries
            await daemon.advance(1)
        assert provider.titles == ["Hello"]


@pytest.mark.parametrize(
    ("scope", "goes"), [(Scope.ADDRESS, ["other"]), (Scope.SERVICE, []), (Scope.CHANNEL, [])]
)
async def test_a_wait_covers_its_scope_also_after_a_restart(run, provider, scope, goes):
    provider.next.append(Outcome.throttled("429", wait=60, scope=scope))
    tables = {"recipients": {n: {"addresses": {"out": n}} for n in ("ana", "ben")}, "routes": []}
    async with run(tables) as daemon:
        await daemon.send("first", to=["ana"])
    async with run(tables) as daemon:
        await daemon.send("same", to=["ana"])
        await daemon.send("other", to=["ben"])
        assert provider.titles == goes
        await daemon.advance(60)
        assert sorted(provider.titles) == ["first", "other", "same"]


async def test_a_throttle_without_a_wait_grows_until_any_success_clears_it(run, provider):
    throttled = Outcome.throttled("429", scope=Scope.SERVICE)
    provider.next += [throttled] * 3
    async with run(retry={"first": "10s"}) as daemon:
        await daemon.send("one")
        for tries, delay in enumerate([10, 20, 40], 1):
            await daemon.advance(delay * 0.74)
            assert len(provider.tries) == tries
            await daemon.advance(delay * 0.26 + 0.001)
        provider.next.append(throttled)
        await daemon.send("two")
        await daemon.advance(10)
        assert provider.titles == ["one", "two"]


async def test_a_success_on_a_first_attempt_clears_a_running_throttle(run, provider):
    provider.hanging = True
    async with run() as daemon:
        await daemon.send("throttled")
        await daemon.send("succeeds")
        provider.release(Outcome.throttled("429", wait=3600, scope=Scope.SERVICE))
        await daemon.settle()
        provider.release_all()
        await daemon.send("later")
        assert provider.titles == ["succeeds", "later"]


async def test_a_rejection_is_dead_at_once_and_leaves_the_address_on(run, provider):
    provider.next.append(Outcome.rejected("550 no such user"))
    async with run(breaker={"threshold": 1}) as daemon:
        assert await daemon.fate(await daemon.send("one")) == ("dead", "rejected")
        assert await daemon.fate(await daemon.send("two")) == ("sent", "accepted")


@pytest.mark.parametrize("remedy", ["save", "replay", "test"])
async def test_a_gone_address_is_switched_off_until_it_is_mended(run, provider, remedy):
    provider.next.append(Outcome.address_gone("bot was blocked"))
    async with run({"routes": []}) as daemon:
        ana = {"addresses": {"out": "1001"}}
        await daemon.put("/v1/recipients/ana", ana)
        first = await daemon.send("one", to=["ana"], channels=["out"])
        second = await daemon.send("two", to=["ana"], channels=["out"])
        assert await daemon.fate(first) == ("dead", "address_gone")
        assert await daemon.fate(second) == ("skipped", "address_off")
        [off] = (await daemon.get("/v1/status"))["addresses_off"]
        assert (off["address"], off["detail"]) == ("1001", "bot was blocked")

        await {
            "save": lambda: daemon.put("/v1/recipients/ana", ana),
            "replay": lambda: daemon.post("/v1/dead-letters/replay", {"channel": "out"}),
            "test": lambda: daemon.post("/v1/channels/out/test", {"to": "ana"}),
        }[remedy]()
        await daemon.send("three", to=["ana"], channels=["out"])
        assert provider.titles[-1] == "three"
        assert (await daemon.get("/v1/status"))["addresses_off"] == []


async def test_a_replay_goes_to_the_mended_address(run, provider):
    provider.next.append(Outcome.rejected("550 no such user"))
    async with run({"routes": []}) as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"out": "typo"}})
        await daemon.send("Hello", to=["ana"])
        await daemon.put("/v1/recipients/ana", {"addresses": {"out": "right"}})
        await daemon.post("/v1/dead-letters/replay", {"all": True})
        await daemon.settle()
        assert [each.address for each in provider.sent] == ["right"]


async def test_a_moved_address_is_remembered(run, provider):
    provider.next.append(Outcome.sent(new_address="new desk"))
    async with run() as daemon:
        await daemon.send("one")
    async with run() as daemon:
        await daemon.send("two")
    assert [each.address for each in provider.sent] == ["desk", "new desk"]


async def test_progress_is_handed_back_after_a_fault_and_parts_cost_no_attempt(run, provider):
    provider.next += [Outcome.partly_sent(progress="1"), Outcome.partly_sent(progress="2"), FAULT]
    async with run(retry={"attempts": 2}) as daemon:
        await daemon.send("long")
    async with run(retry={"attempts": 2}) as daemon:
        await daemon.advance(5)
    assert [each.message.progress for each in provider.tries] == [None, "1", "2", "2"]
    assert provider.titles == ["long"]


@pytest.mark.parametrize(
    ("misdeed", "detail"),
    [
        (KeyError("host"), "KeyError: 'host'"),
        (SystemExit(3), "SystemExit: 3"),
        (asyncio.CancelledError(), "CancelledError"),
        ("done", "send returned str, not an Outcome"),
        (OSError("https://hook.example/T0/s3cret?x=1 \udc80"), "OSError: https://hook.example ?"),
    ],
)
async def test_whatever_goes_wrong_in_a_channel_is_a_channel_fault(run, provider, misdeed, detail):
    provider.next.append(misdeed)
    async with run() as daemon:
        event = await daemon.send("Hello")
        await daemon.advance(5)
        [delivery] = await daemon.deliveries(event)
    assert [(a["outcome"], a["detail"]) for a in delivery["attempts"]] == [
        ("channel_fault", detail),
        ("sent", ""),
    ]


async def test_a_hang_is_cut_at_the_timeout(run, provider):
    provider.hanging = True
    async with run(timeout="50ms", retry={"attempts": 1}) as daemon:
        event = await daemon.publish("Hello")
        await eventually(lambda: provider.tries and not provider.stalled)
        await daemon.settle()
        [delivery] = await daemon.deliveries(event)
    assert delivery["reason"] == "exhausted"
    assert "channels.out.timeout" in delivery["attempts"][0]["hint"]


async def test_a_secret_that_a_provider_quotes_is_not_stored(run, provider, site):
    provider.next.append(Outcome.rejected("535 hunter2-pass is wrong"))
    async with run(password="hunter2-pass") as daemon:
        [delivery] = await daemon.deliveries(await daemon.send("Hello"))
    assert delivery["detail"] == "535 [secret] is wrong"
    assert "hunter2-pass" not in str(site.query("SELECT * FROM deliveries"))
