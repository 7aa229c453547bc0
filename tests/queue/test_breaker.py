"""The breaker: alone as a state machine, and in front of a queue."""

from hypothesis import given
from hypothesis import strategies as st

from daemon.breaker import Breaker, BreakerState, Verdict
from daemon.channels import Outcome
from daemon.config.channel import BreakerSettings
from tests.support.scripted import FAULT, scripted

BREAKER = {"threshold": 2, "cooldown": "60s", "max_cooldown": "200s"}

STEPS = st.lists(
    st.one_of(
        st.just("ask"),
        st.floats(0, 100),
        st.tuples(st.integers(0, 9), st.sampled_from(Verdict)),
    ),
    max_size=80,
)


@given(STEPS)
def test_under_any_history_it_lets_out_one_probe_after_a_bounded_cooldown(steps):
    policy = BreakerSettings(threshold=3, cooldown="10s", max_cooldown="35s")
    breaker, now, out = Breaker(policy), 0.0, []
    epoch, in_a_row, cooldown = 0, 0, None
    for step in steps:
        if step == "ask":
            permit = breaker.permit(now)
            probing = any(permit.is_probe for permit, _ in out)
            assert (permit is None) == (breaker.state(now) is BreakerState.OPEN or probing)
            out += [(permit, epoch)] if permit else []
        elif isinstance(step, float):
            now += step
        elif out:
            (permit, its_epoch), verdict = out.pop(step[0] % len(out)), step[1]
            before = breaker.retry_at
            breaker.record(permit, verdict, now)
            expected = before
            if its_epoch == epoch and verdict is Verdict.SUCCESS:
                in_a_row, cooldown, expected = 0, None, None
            elif (
                its_epoch == epoch
                and verdict is Verdict.FAILURE
                and (in_a_row := in_a_row + 1) >= 3
            ):
                cooldown = min(2 * cooldown, 35) if cooldown else 10
                expected = now + cooldown
            assert breaker.retry_at == expected
            epoch += expected != before


async def test_nothing_goes_while_it_is_open_and_the_backlog_leaves_oldest_first(run, provider):
    provider.answer = FAULT
    async with run(breaker=BREAKER, concurrency=1, retry={"first": "1s"}) as daemon:
        for title in "abcde":
            await daemon.send(title)
        assert (await daemon.stats("out"))["breaker"] == "open"
        provider.answer = None
        await daemon.advance(59)
        assert provider.tried_titles == ["a", "b"]
        await daemon.advance(1)
        assert provider.titles == list("abcde")
        assert (await daemon.stats("out"))["breaker"] == "closed"


async def test_closing_also_frees_what_has_a_long_backoff(run, provider):
    provider.next += [FAULT, FAULT]
    async with run(breaker=BREAKER, retry={"first": "1h", "max": "1h"}) as daemon:
        await daemon.send("a")
        await daemon.send("b")
        await daemon.advance(60)
        assert provider.titles == ["a", "b"]


async def test_the_retry_that_opened_it_keeps_the_cooldown_across_a_restart(run, provider):
    provider.next.append(FAULT)
    settings = {"breaker": BREAKER | {"threshold": 1}, "retry": {"first": "1s"}}
    async with run(**settings) as daemon:
        await daemon.send("a")
    async with run(**settings) as daemon:
        await daemon.advance(59)
        assert provider.titles == []
        await daemon.advance(1)
        assert provider.titles == ["a"]


async def test_failed_probes_cost_no_attempt_and_double_the_cooldown_up_to_the_cap(run, provider):
    provider.answer = FAULT
    async with run(breaker=BREAKER | {"threshold": 1}, retry={"attempts": 2}) as daemon:
        event = await daemon.send("a")
        for tries, cooldown in enumerate([60, 120, 200, 200], 1):
            await daemon.advance(cooldown - 1)
            assert len(provider.tries) == tries
            await daemon.advance(1)
        assert await daemon.fate(event) == ("queued", None)


async def test_only_one_probe_goes_and_a_neutral_one_frees_the_slot(run, provider):
    provider.next += [FAULT, FAULT]
    async with run(breaker=BREAKER) as daemon:
        for title in "abc":
            await daemon.send(title)
        provider.hanging = True
        await daemon.advance(60)
        assert len(provider.stalled) == 1
        provider.release(Outcome.rejected("bad message"))
        await daemon.settle()
        assert len(provider.stalled) == 1
        assert (await daemon.stats("out"))["breaker"] == "half_open"
        provider.release_all()
        await daemon.settle()
        assert provider.titles == ["b", "c", "Dead letters on out"]


async def test_a_poisonous_broadcast_cannot_keep_it_open(run, provider):
    provider.answer = lambda attempt: FAULT if attempt.message.title == "poison" else None
    async with run(breaker=BREAKER, to=[f"desk{n}" for n in range(30)]) as daemon:
        await daemon.send("poison")
        await daemon.send("healthy")
        await daemon.advance(60)
        await daemon.advance(120)
        assert "healthy" in provider.titles


async def test_a_poisonous_address_cannot_keep_it_open(run, provider):
    provider.answer = lambda attempt: FAULT if attempt.address == "bad" else None
    people = {name: {"addresses": {"out": name}} for name in ("bad", "good")}
    async with run({"recipients": people, "routes": []}, breaker=BREAKER) as daemon:
        for number in range(20):
            await daemon.send(f"doomed {number}", to=["bad"])
        await daemon.send("healthy", to=["good"])
        await daemon.advance(60)
        await daemon.advance(120)
        assert provider.titles == ["healthy"]


async def test_a_late_success_is_recorded_but_does_not_close_it(run, provider):
    provider.hanging = True
    async with run(breaker=BREAKER) as daemon:
        events = [await daemon.send(title) for title in "abc"]
        for outcome in (FAULT, FAULT, Outcome.sent()):
            provider.release(outcome)
            await daemon.settle()
        assert await daemon.fate(events[2]) == ("sent", "accepted")
        assert (await daemon.stats("out"))["breaker"] == "open"


async def test_a_success_ends_a_run_of_faults_and_a_neutral_outcome_does_not(run, provider):
    provider.next += [FAULT, Outcome.sent(), FAULT, Outcome.try_later("450"), FAULT]
    async with run(breaker=BREAKER) as daemon:
        states = []
        for title in "abcde":
            await daemon.send(title)
            states.append((await daemon.stats("out"))["breaker"])
    assert states == ["closed"] * 4 + ["open"]


async def test_a_reset_closes_it_at_once(run, provider):
    provider.next += [FAULT, FAULT]
    async with run(breaker=BREAKER) as daemon:
        await daemon.send("a")
        await daemon.send("b")
        await daemon.post("/v1/channels/out/reset")
        await daemon.settle()
        assert provider.titles == ["a", "b"]


async def test_a_dead_or_hanging_channel_holds_up_no_other(site, providers):
    providers["down"].answer, providers["slow"].hanging = FAULT, True
    channels = {name: scripted(to=[name]) for name in ("down", "slow", "fine")}
    async with site.run(channels=channels, routes=[{"types": ["job"]}]) as daemon:
        for number in range(20):
            await daemon.send(str(number), type="job")
        assert len(providers["fine"].sent) == 20
