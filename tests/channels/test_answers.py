"""What a provider answers is read within limits, and its status counts whatever follows."""

import asyncio
import gzip
from contextlib import asynccontextmanager, closing, suppress

import pytest

from daemon.channels import LARGEST_ANSWER, OutcomeKind, is_cut
from daemon.channels.apprise import AppriseChannel
from daemon.channels.instance import ChannelInstance
from daemon.channels.telegram import TelegramChannel
from daemon.channels.transport import make_client
from daemon.channels.webhook import WebhookChannel
from daemon.testing.harness import make_message, open_channel

ENDLESS = b"HTTP/1.1 200 OK\r\nContent-Length: 300000000\r\n\r\n"
CHANNELS = {
    "webhook": (WebhookChannel, lambda host: {"url": f"http://{host}"}, "webhook"),
    "telegram": (TelegramChannel, lambda host: {"api_url": f"http://{host}", "token": "1:a"}, "1"),
    "apprise": (AppriseChannel, lambda host: {"urls": f"json://{host}"}, "json"),
}


@asynccontextmanager
async def provider(head, chunk=b"", pause=0.0):
    """Answer with `head`, then with `chunk` for as long as anyone listens. Yields the address."""
    tasks = []

    async def answer(reader, writer):
        tasks.append(asyncio.current_task())
        with closing(writer), suppress(ConnectionError, asyncio.CancelledError):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(head)
            while chunk:
                writer.write(chunk)
                await writer.drain()
                await asyncio.sleep(pause)

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks)


@pytest.mark.parametrize("kind", CHANNELS)
@pytest.mark.parametrize(
    ("chunk", "pause"), [(b" " * 65536, 0), (b" ", 0.02)], ids=["endless", "dripping"]
)
async def test_a_success_counts_once_its_status_has_arrived(kind, chunk, pause, monkeypatch):
    for module in ("answers", "apprise.answers"):
        monkeypatch.setattr(f"daemon.channels.{module}.ANSWER_SECONDS", 0.1 if pause else 60)
    channel_class, settings, address = CHANNELS[kind]
    async with (
        provider(ENDLESS, chunk, pause) as host,
        open_channel(channel_class, settings(host)) as channel,
    ):
        outcome = await channel.send(make_message(), address)
    assert outcome.kind is OutcomeKind.SENT, outcome.detail


async def test_the_body_is_given_up_before_the_attempts_own_time_is_over():
    async with (
        provider(ENDLESS, b" ", 0.02) as host,
        open_channel(WebhookChannel, {"url": f"http://{host}", "timeout": "1s"}) as channel,
    ):
        outcome = await ChannelInstance(channel, None).send(make_message(), "webhook")
    assert outcome.kind is OutcomeKind.SENT


@pytest.mark.parametrize("size", [10, 5 * LARGEST_ANSWER])
async def test_a_gzipped_answer_is_unpacked_only_so_far(size):
    packed = gzip.compress(bytes(size), 1)
    head = b"HTTP/1.1 500 No\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(packed)
    async with provider(head + packed) as host, make_client() as client:
        response = await client.get(f"http://{host}")
    assert (len(response.content), is_cut(response)) == (min(size, LARGEST_ANSWER), size > 10)


async def test_a_body_that_breaks_off_leaves_the_status():
    async with provider(ENDLESS + b"half") as host, make_client() as client:
        response = await client.get(f"http://{host}")
    assert (response.status_code, is_cut(response)) == (200, True)
