"""The stand-in refuses what Telegram refuses; otherwise the channel's tests would prove little."""

import asyncio

import httpx
import pytest

from daemon.testing.faults import Fault
from daemon.testing.telegram import TelegramStandIn


@pytest.fixture
async def telegram():
    async with TelegramStandIn() as stand_in:
        yield stand_in


@pytest.fixture
async def call(telegram):
    async with httpx.AsyncClient(trust_env=False) as client:

        async def call(method="sendMessage", token=telegram.token, **fields):
            fields = {"chat_id": 1, "text": "😀 hi"} | fields
            return (await client.post(f"{telegram.url}/bot{token}/{method}", json=fields)).json()

        yield call


def entity(offset=0, length=2, kind="bold", **more):
    return {"entities": [{"type": kind, "offset": offset, "length": length, **more}]}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"token": "1:other"}, "Unauthorized"),
        ({"token": "nonsense"}, "Not Found"),
        ({"chat_id": "ana"}, "chat not found"),
        ({"message_thread_id": 1}, "message thread not found"),
        ({"text": ""}, "message text is empty"),
        ({"text": " \t\n"}, "text must be non-empty"),
        ({"text": "a" * 4097}, "message is too long"),
        ({"text": "a" + " " * 32768}, "text is too long"),
        (entity(1, 1), "begins in a middle"),
        (entity(0, 1), "ends in a middle"),
        (entity(3, 3), "after the end"),
        (entity(kind="strike"), "unsupported type"),
        (entity(kind="text_link", url="http://nas/"), "Wrong HTTP URL"),
        (entity(kind="text_link", url="http://a.b:0/"), "Wrong HTTP URL"),
        (entity(kind="text_link", url="ftp://a.b/"), "Wrong HTTP URL"),
        (entity(kind="text_link", url="http://a.b/" + "x" * 9500), "ENTITIES_TOO_LONG"),
    ],
)
async def test_a_bad_request_is_refused(call, telegram, fields, words):
    assert words in (await call(**fields))["description"]
    assert telegram.received == []


async def test_text_is_rewritten_and_entities_move_with_it(call, telegram):
    await call(text="\n a\r\tb\x1b", entities=entity(5, 1)["entities"] * 101)
    (received,) = telegram.received
    assert received.text == "a b"
    assert [received.words(entity) for entity in received.entities] == ["b"] * 100


async def test_flood_limits_are_kept_for_each_chat_on_request(call, telegram):
    telegram.flood_limits = True
    first, second, other = await asyncio.gather(call(), call(), call(chat_id=2))
    assert [first.get("parameters"), second.get("parameters")].count({"retry_after": 1}) == 1
    assert other["ok"]


@pytest.mark.parametrize(("fault", "status"), [(Fault.FAIL, 503), (Fault.THROTTLE, 429)])
async def test_a_fault_takes_no_message(call, telegram, fault, status):
    telegram.fault = fault
    assert ((await call())["error_code"], telegram.received) == (status, [])


async def test_a_new_poll_ends_the_older_one(call, telegram):
    older = asyncio.create_task(call("getUpdates", timeout=5))
    await telegram.wait_for(calls=1)
    assert (await call("getUpdates"))["result"] == []
    assert (await older)["error_code"] == 409
