"""Finding chats, and people connecting their own."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from daemon.channels import ChannelContext
from daemon.channels.context import MemoryState
from daemon.channels.telegram import TelegramChannel
from daemon.channels.telegram.chats import MOST_REMEMBERED
from daemon.testing.harness import open_channel
from daemon.testing.telegram import TelegramStandIn
from tests.support.site import eventually


@pytest.fixture
async def telegram():
    async with TelegramStandIn() as stand_in:
        yield stand_in


@pytest.fixture
async def channel(telegram):
    async with open_channel(TelegramChannel, telegram.settings) as channel:
        yield channel


@pytest.fixture
def connected():
    return []


@pytest.fixture
def receiving(telegram, connected):
    """Opens a channel with `receive = true`. Its state lasts from one opening to the next."""
    state = MemoryState()

    async def connect(code, address):
        connected.append((code, address))
        return "C'est fait." if code == "good" else None

    @asynccontextmanager
    async def open_receiving(*, poll=True, **more):
        settings = telegram.settings | {"receive": True, "retry": {"first": "10ms"}} | more
        context = ChannelContext("tg", state=state, connect=connect)
        async with (
            open_channel(TelegramChannel, settings, context) as channel,
            asyncio.TaskGroup() as tasks,
        ):
            poller = tasks.create_task(channel.run() if poll else asyncio.sleep(0))
            yield channel
            poller.cancel()

    return open_receiving


async def test_without_receive_the_bot_does_not_poll(channel, telegram):
    await channel.run()
    with pytest.raises(RuntimeError, match="receive = true"):
        await channel.connect_url("code")
    assert (channel.can_connect, telegram.calls) == (False, [])


async def test_discover_lists_chats_and_topics_and_confirms_nothing(channel, telegram):
    telegram.write(1001, "hi", name="Ana\x1b[2J")
    telegram.write(-1005, "hi", name="Ops", topic={"id": 7, "name": "Alerts"})
    assert await channel.discover() == [
        ("-1005:7", 'topic "Alerts" in supergroup Ops'),
        ("-1005", "supergroup Ops"),
        ("1001", "private chat with Ana [2J"),
    ]
    assert telegram.calls == [("getUpdates", {"timeout": "0"})]


async def test_discover_follows_the_bot_into_and_out_of_chats(channel, telegram):
    bot = {"id": 1, "is_bot": True, "first_name": "Bot"}
    for chat, status in (-1, "member"), (-2, "member"), (-2, "left"), (-3, "member"):
        change = {"chat": {"id": chat, "type": "group", "title": "G"}, "from": bot, "date": 1}
        change["old_chat_member"] = {"status": "left", "user": bot}
        change["new_chat_member"] = {"status": status, "user": bot}
        telegram.add_update(my_chat_member=change)
    moved = {"message_id": 1, "date": 1, "chat": change["chat"], "migrate_to_chat_id": -1003}
    telegram.add_update(message=moved)
    assert await channel.discover() == [("-1", "group G")]


async def test_discover_explains_a_webhook(channel, telegram):
    telegram.has_webhook = True
    with pytest.raises(RuntimeError, match=r"this bot has a webhook.*`token`"):
        await channel.discover()


async def test_the_bots_name_is_asked_once_for_each_token(receiving, telegram):
    for _ in range(2):
        async with receiving(poll=False) as channel:
            assert await channel.connect_url("a-B_1") == "https://t.me/stand_in_bot?start=a-B_1"
    assert len(telegram.calls) == 1
    telegram.token, telegram.username = "777:another", "other_bot"
    async with receiving(poll=False) as channel:
        assert await channel.connect_url("c") == "https://t.me/other_bot?start=c"


async def test_another_bots_token_for_a_while_spoils_nothing(receiving, telegram, connected):
    async def poll_once(stand_in):
        async with receiving(**stand_in.settings) as channel:
            await eventually(lambda: not stand_in.updates)
            return [found.address for found in await channel.discover()]

    telegram.write(1001, "/start good")
    await poll_once(telegram)
    async with TelegramStandIn("777:another") as other:
        for _ in range(20):  # its offset gets ahead of the first bot's
            other.write(2002, "hi")
        assert await poll_once(other) == ["2002"]
    telegram.write(1002, "/start good")
    assert await poll_once(telegram) == ["1002", "1001"]
    assert connected == [("good", "1001"), ("good", "1002")]


@pytest.mark.parametrize("code", ["", "a" * 65, "a&b", "a=="])
async def test_a_code_that_a_deep_link_cannot_carry_is_refused(receiving, code):
    async with receiving(poll=False) as channel:
        with pytest.raises(ValueError, match="1 to 64"):
            await channel.connect_url(code)


async def test_a_wrong_token_is_named_when_a_link_is_asked_for(receiving):
    async with receiving(poll=False, token="1:wrong-one") as channel:
        with pytest.raises(RuntimeError, match=r"401 Unauthorized.*`token`"):
            await channel.connect_url("code")


async def test_start_connects_a_private_chat_and_nothing_else_does(receiving, telegram, connected):
    telegram.write(-1005, "/start@stand_in_bot good")
    telegram.write(1001, "good")
    telegram.write(1002, "/start stale")
    telegram.write(1003, "/start not a code")
    telegram.add_update(message={"text": "an update that the library cannot read"})
    async with receiving():
        await telegram.wait_for(messages=2)
        telegram.write(1004, "/start good")
        await telegram.wait_for(messages=3)
    assert connected == [("stale", "1002"), ("good", "1004")]
    assert [(received.chat_id, received.text[:21]) for received in telegram.received] == [
        ("1002", "This link has expired"),
        ("1003", "This link has expired"),
        ("1004", "C'est fait."),
    ]


async def test_refusals_keep_the_chats_rate_but_a_confirmation_always_goes(receiving, telegram):
    for code in "bad", "worse", "worst", "good":
        telegram.write(1001, f"/start {code}")
    async with receiving(chat_rate="1/m"):
        await telegram.wait_for(messages=2)
    assert telegram.received[1].text == "C'est fait."


async def test_a_restart_repeats_nothing_and_remembers_the_chats(receiving, telegram, connected):
    telegram.block(1001)  # a reply that fails must not stop the poller
    telegram.write(1001, "/start good")
    unconfirmed = list(telegram.updates)
    async with receiving():
        await telegram.wait_for(calls=3)
    telegram.updates = unconfirmed
    async with receiving() as channel:
        await telegram.wait_for(calls=4)
        assert await channel.discover() == [("1001", "private chat with Ana")]
    assert connected == [("good", "1001")]
    assert [fields.get("offset") for _, fields in telegram.calls] == ["0", None, "102", "102"]


async def test_strangers_cannot_grow_the_state_without_bound(receiving, telegram):
    for chat in range(1, MOST_REMEMBERED + 51):
        telegram.write(chat, "hi")
    async with receiving() as channel:
        await telegram.wait_for(calls=4)
        assert len(await channel.discover()) == MOST_REMEMBERED


async def test_the_poller_outlasts_conflicts_and_deletes_no_webhook(receiving, telegram):
    telegram.answer_next(409, "Conflict: terminated by other getUpdates request")
    telegram.answer_next_raw(502, "<h1>Bad Gateway</h1>")
    telegram.has_webhook = True
    async with receiving() as channel:
        await telegram.wait_for(calls=4)
        with pytest.raises(RuntimeError, match="has a webhook"):
            await channel.discover()
        telegram.has_webhook = False
        telegram.write(1001, "/start good")
        await telegram.wait_for(messages=1)
    assert {method for method, _ in telegram.calls} == {"getUpdates", "sendMessage"}


async def test_the_pollers_pauses_double_and_honour_retry_after(receiving, telegram, monkeypatch):
    pauses, sleep = [], asyncio.sleep

    async def note_pause(seconds):
        pauses.append(seconds)
        await sleep(0)

    for _ in range(4):
        telegram.answer_next(409, "Conflict: terminated by other getUpdates request")
    telegram.answer_next(429, "Too Many Requests: retry after 90", retry_after=90)
    monkeypatch.setattr(asyncio, "sleep", note_pause)
    async with receiving(retry={"first": "10s"}):
        await telegram.wait_for(calls=6)
    assert list(filter(None, pauses)) == [10, 20, 40, 60, 90]
