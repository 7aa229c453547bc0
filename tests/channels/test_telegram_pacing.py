"""Each chat's rates, on a clock that the tests move."""

import asyncio

import pytest

from daemon.channels import OutcomeKind, Scope
from daemon.channels.telegram import TelegramChannel
from daemon.channels.telegram.pacing import MOST_CHATS, Pacer
from daemon.config.values import Pace
from daemon.testing.faults import Fault
from daemon.testing.harness import make_message, open_channel
from daemon.testing.telegram import TelegramStandIn


class HandClock:
    now = 1000.1

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return HandClock()


@pytest.fixture
async def telegram():
    async with TelegramStandIn() as stand_in:
        yield stand_in


@pytest.fixture
async def send(telegram, clock):
    default_rates = {"token": telegram.token, "api_url": telegram.url}
    async with open_channel(TelegramChannel, default_rates) as channel:
        channel.pacer.clock = clock
        yield lambda address, body="Hello": channel.send(make_message(body=body), address)


@pytest.mark.parametrize(("body", "kind"), [("short", "sent"), ("long " * 1000, "partly_sent")])
async def test_a_chat_is_told_to_wait_a_second_after_each_part(send, body, kind):
    outcome = await send("1001", body)
    assert (outcome.kind, outcome.wait, outcome.scope) == (kind, pytest.approx(1), Scope.ADDRESS)


@pytest.mark.parametrize("rounding", [0, 0.001])
async def test_a_send_that_comes_when_the_wait_is_over_goes_through(send, clock, rounding):
    for _ in range(25):
        outcome = await send("-1001")
        assert outcome.kind is OutcomeKind.SENT
        clock.now += outcome.wait - rounding


@pytest.mark.parametrize(("chat", "last_wait"), [("-1001", 41), ("@ops_news", 41), ("1001", 1)])
async def test_a_group_gets_twenty_messages_a_minute(send, clock, chat, last_wait):
    waits = []
    for _ in range(20):
        waits.append((await send(chat)).wait)
        clock.now += waits[-1]
    assert waits == pytest.approx([1] * 19 + [last_wait])


async def test_topics_share_their_chats_rate_and_other_chats_do_not(send, telegram, clock):
    await send("-1001:7")
    clock.now += 0.25
    early = await send("-1001:8")
    assert (early.kind, early.wait) == (OutcomeKind.THROTTLED, pytest.approx(0.75))
    assert len(telegram.calls) == 1
    assert (await send("-1002:8")).kind is OutcomeKind.SENT


async def test_of_simultaneous_sends_to_one_chat_only_one_is_made(send, telegram):
    outcomes = await asyncio.gather(*(send("1001") for _ in range(4)))
    assert [outcome.kind for outcome in outcomes] == ["sent"] + ["throttled"] * 3
    assert len(telegram.calls) == 1


async def test_retry_after_covers_the_chats_other_topics(send, telegram, clock):
    telegram.answer_next(429, "Too Many Requests: retry after 30", retry_after=30)
    assert (await send("-1001:7")).wait == 30
    clock.now += 10
    assert (await send("-1001:8")).wait == pytest.approx(20)
    assert len(telegram.calls) == 1
    clock.now += 20
    assert (await send("-1001:8")).kind is OutcomeKind.SENT


@pytest.mark.parametrize(("fault", "then"), [(Fault.FAIL, "sent"), (Fault.CUT, "throttled")])
async def test_a_failure_counts_only_if_it_may_have_arrived(send, telegram, fault, then):
    telegram.fault = fault
    await send("1001")
    telegram.fault = None
    assert (await send("1001")).kind == then


async def test_a_cancelled_send_does_not_hold_the_chat_for_ever(send, telegram, clock):
    telegram.fault = Fault.HANG
    hanging = asyncio.create_task(send("1001"))
    await telegram.wait_for(calls=1)
    hanging.cancel()
    await asyncio.wait([hanging])
    telegram.fault = None
    clock.now += 1
    assert (await send("1001")).kind is OutcomeKind.SENT


def test_only_the_most_recent_chats_are_remembered():
    pacer = Pacer(Pace(1, 1), Pace(20, 60))
    for chat in range(MOST_CHATS + 1):
        pacer.pause(str(chat), 100)
    assert pacer.is_early("1")
    assert not pacer.is_early("0")
