"""Each chat's rates, on a clock that the tests move."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from daemon.channels import ChannelContext, OutcomeKind, Scope
from daemon.channels.context import MemoryState
from daemon.channels.telegram import TelegramChannel
from daemon.channels.telegram.pacing import MOST_CHATS, Pacer, RateLimited
from daemon.channels.telegram.settings import TelegramSettings
from daemon.model.errors import Unavailable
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


@pytest.mark.parametrize("chat", ["1001", "-1001"])
async def test_only_the_daemon_keeps_the_wait_of_retry_after(site, telegram, chat):
    table = {"type": "telegram", "token": telegram.token, "api_url": telegram.url, "to": [chat]}
    telegram.answer_next(429, "Too Many Requests: retry after 7200", retry_after=7200)
    async with site.run(channels={"tg": table}, routes=[{"channels": ["tg"]}]) as daemon:
        await daemon.send("Hello")
        await daemon.advance(3600)
        assert len(telegram.calls) == 1
        await daemon.advance(3601)  # the channel's own clock has hardly moved
        assert [received.chat_id for received in telegram.received] == [chat]


async def test_a_send_after_a_429_is_really_made(send, telegram):
    telegram.answer_next(429, "Too Many Requests: retry after 30", retry_after=30)
    assert (await send("-1001")).wait == 30
    assert (await send("-1001")).kind is OutcomeKind.SENT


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


async def test_only_the_most_recent_chats_are_remembered():
    pacer = Pacer(TelegramSettings(token="1:token"), MemoryState())
    pacer.clock = HandClock()
    for chat in range(MOST_CHATS + 1):
        await pacer.end(str(chat), arrived=True)
    with pytest.raises(RateLimited):
        await pacer.begin("1")
    await pacer.begin("0")


@pytest.fixture
def state():
    return MemoryState()


@pytest.fixture
async def node(telegram, clock, state):
    """Opens one more instance on the same state, as a reload or another daemon does."""
    async with AsyncExitStack() as stack:

        async def open_node(**more):
            settings = {"token": telegram.token, "api_url": telegram.url} | more
            opening = open_channel(TelegramChannel, settings, ChannelContext("tg", state=state))
            channel = await stack.enter_async_context(opening)
            channel.pacer.clock = clock
            return lambda address: channel.send(make_message(), address)

        yield open_node


async def test_instances_share_a_groups_window_over_all_its_topics(node, clock):
    nodes = [await node(), await node()]
    for n in range(20):
        assert (await nodes[n % 2](f"-1001:{n + 2}")).kind == "sent"
        clock.now += 1
    late = await (await node())("-1001:99")
    assert (late.kind, late.wait) == ("throttled", pytest.approx(40))


async def test_of_two_instances_sending_to_a_group_at_once_one_waits(node):
    first, second = await node(), await node()
    outcomes = await asyncio.gather(first("-1001:7"), second("-1001:8"))
    assert sorted(outcome.kind for outcome in outcomes) == ["sent", "throttled"]


async def test_a_private_chat_is_stored_only_if_its_rate_is_a_window(node, state):
    await (await node())("1001")
    assert state.values == {}
    kinds = [(await (await node(chat_rate="2/m"))("1002")).kind for _ in range(3)]
    assert kinds == ["sent", "sent", "throttled"]


async def test_the_place_of_a_daemon_that_died_is_free_after_the_timeout(node, clock, state):
    dying = Pacer(TelegramSettings(token="1:token"), state)
    dying.clock = clock
    await dying.begin("-1001")
    send = await node()
    assert (await send("-1001")).kind == "throttled"
    clock.now += 31
    assert (await send("-1001")).kind == "sent"


async def test_a_clock_that_is_set_back_does_not_stall_a_group(send, clock):
    await send("-1001")
    clock.now -= 900
    assert (await send("-1001")).wait == pytest.approx(1)
    clock.now += 1
    assert (await send("-1001")).kind == "sent"


async def test_a_store_that_fails_after_the_send_does_not_undo_it(node, state, telegram):
    update, send = state.update, await node()

    async def fail_once_sent(key, change):
        if telegram.received:
            raise Unavailable("the disk is full")
        await update(key, change)

    state.update = fail_once_sent
    assert [(await send("-1001")).kind for _ in range(2)] == ["sent", "throttled"]
