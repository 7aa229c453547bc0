"""A small event that comes whole is answered without ASGI, and no client can tell."""

import asyncio
import json
import re
from contextlib import suppress

import pytest

from tests.support.people import run_with_people
from tests.support.site import ADMIN_TOKEN, crash, eventually

EVENT = {"title": "Hello", "to": "ana"}
KEYS = {
    "script": {"token": "the-script-token", "role": "publish", "max_priority": "normal"},
    "monitor": {"token": "the-monitor-token", "role": "metrics"},
}


def request(event=EVENT, *lines, token=ADMIN_TOKEN, version="1.1"):
    body = event if isinstance(event, bytes) else json.dumps(event).encode()
    head = [f"POST /v1/events HTTP/{version}", *lines, f"Authorization: Bearer {token}"]
    return "\r\n".join([*head, f"Content-Length: {len(body)}", "", ""]).encode() + body


async def reply_from(reader):
    head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 20)
    return head + await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))


async def exchange(daemon, *packets, replies=1):
    reader, writer = await asyncio.open_connection("127.0.0.1", daemon.http.base_url.port)
    try:
        for packet in packets:
            writer.write(packet)
            await asyncio.sleep(0.02)
        return b"".join([await reply_from(reader) for _ in range(replies)])
    finally:
        writer.close()


@pytest.fixture
async def daemon(site):
    async with run_with_people(site, keys=KEYS, web={"allow_origins": "https://a.example"}) as it:
        publisher, it.published = it.services.publisher, []
        publish = publisher.publish
        publisher.publish = lambda *given, **more: it.published.append(1) or publish(*given, **more)
        yield it


@pytest.mark.parametrize(
    ("sent", "status", "is_fast"),
    [
        (request(), 202, True),
        (request({"title": "Hi", "to": ["ana", "nobody"]}), 202, True),
        (request(EVENT, "Content-Type: application/x-www-form-urlencoded"), 202, True),
        (request(EVENT, "Connection: close"), 202, True),
        (request(version="1.0"), 202, True),
        (request(EVENT, "Tidings-Tenant: acme"), 202, True),
        (request(EVENT, "Idempotency-Key: k"), 202, True),
        (request(EVENT, "Origin: https://a.example"), 202, False),
        (request(b'{"title": "\xe9"}', "Content-Type: text/plain; charset=latin1"), 202, False),
        (request(EVENT | {"subject": {"type": "order", "id": "1"}}), 202, False),
        (request(EVENT | {"attachments": [{"name": "a", "content": "YQ=="}]}), 202, False),
        (request(token="wrong"), 401, False),
        (request(EVENT, "Authorization: Bearer wrong"), 401, False),
        (request(token="the-monitor-token"), 403, False),
        (request(EVENT, "Tidings-Tenant: acme", token="the-script-token"), 403, False),
        (request(EVENT | {"priority": "high"}, token="the-script-token"), 403, False),
        (request(EVENT, "Idempotency-Key: " + "k" * 300), 422, False),
        (request(EVENT | {"channels": "fax"}), 422, False),
        (request({"titel": "Hi"}), 422, False),
        (request(b"{"), 422, False),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
async def test_the_reply_is_the_same_as_to_a_request_in_pieces(daemon, sent, status, is_fast):
    whole = await exchange(daemon, sent)
    assert (int(whole[9:12]), status == 202 and not daemon.published) == (status, is_fast)
    in_pieces = await exchange(daemon, sent[:-1], sent[-1:])
    assert re.sub(rb"\d{10,}", b"ID", whole) == re.sub(rb"\d{10,}", b"ID", in_pieces)
    assert (whole == in_pieces) == (status != 202 or b"Idempotency" in sent)


async def test_requests_that_do_not_wait_are_answered_in_their_order(daemon, providers):
    events = [EVENT | {"title": "a"}, {"titel": "b"}, EVENT | {"title": "c"}]
    packets = (b"".join(map(request, events)), request(EVENT | {"title": "d"}))
    replies = await exchange(daemon, *packets, replies=4)
    await daemon.settle()
    assert re.findall(rb"HTTP/1.1 (\d+)", replies) == [b"202", b"422", b"202", b"202"]
    assert providers["mail"].titles == ["a", "c", "d"]


async def test_a_connection_that_is_not_to_be_kept_is_closed(daemon):
    reader, writer = await asyncio.open_connection("127.0.0.1", daemon.http.base_url.port)
    writer.write(request(EVENT, "Connection: close"))
    assert (await asyncio.wait_for(reader.read(), 20)).startswith(b"HTTP/1.1 202")
    writer.close()


async def test_a_commit_that_fails_is_a_503_and_is_not_tried_again(daemon, monkeypatch):
    monkeypatch.setattr("daemon.queue.dispatchers._RECORDING_SECONDS", 0)
    crash(daemon)
    assert (await exchange(daemon, request())).startswith(b"HTTP/1.1 503")
    assert daemon.published == []


async def test_nothing_is_accepted_while_the_daemon_stops(daemon):
    daemon.services.publisher.is_open = False
    assert (await exchange(daemon, request())).startswith(b"HTTP/1.1 503")


async def test_an_idle_connection_is_closed_but_not_one_in_use(site, monkeypatch):
    monkeypatch.setattr("daemon.api.server._KEEP_ALIVE_SECONDS", 2)
    async with site.run() as daemon:
        reader, writer = await asyncio.open_connection("127.0.0.1", daemon.http.base_url.port)
        for _ in range(12):
            writer.write(request())
            assert (await reply_from(reader)).startswith(b"HTTP/1.1 202")
            await asyncio.sleep(0.2)
        assert await asyncio.wait_for(reader.read(), 20) == b""
        writer.close()


async def test_what_looks_like_a_request_inside_another_is_none(daemon):
    inner = request(EVENT | {"title": "Smuggled"})
    outer = request(inner)
    assert (await exchange(daemon, outer[: -len(inner)], inner)).startswith(b"HTTP/1.1 422")
    chunked = request(EVENT, "Transfer-Encoding: chunked")
    assert (await exchange(daemon, chunked)).startswith(b"HTTP/1.1 400")
    assert (await daemon.get("/v1/events"))["items"] == []


async def test_a_request_that_outlasts_the_daemon_is_cut_off_without_a_500(
    site, monkeypatch, caplog
):
    monkeypatch.setattr("daemon.api.server._LAST_REQUEST_SECONDS", 0.05)
    async with site.run() as daemon:
        daemon.services.status.stats = asyncio.Event().wait
        hanging = f"GET /v1/stats HTTP/1.1\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n\r\n"
        port = daemon.http.base_url.port
        clients = [await asyncio.open_connection("127.0.0.1", port) for _ in range(2)]
        for (_, writer), sent in zip(clients, (request()[:-5], hanging.encode()), strict=True):
            writer.write(sent)
        await daemon.get("/healthz")
    for reader, writer in clients:
        with suppress(ConnectionResetError):
            assert await reader.read() == b""
        writer.close()
    assert [each for each in caplog.records if each.levelname == "ERROR"] == []


@pytest.mark.parametrize("people", [1, 120])
async def test_an_event_is_kept_though_its_sender_does_not_wait_for_the_reply(site, people):
    async with site.run() as daemon:
        names = [f"p{number}" for number in range(people)]
        await daemon.put("/v1/recipients", [{"id": name} for name in names])
        _, writer = await asyncio.open_connection("127.0.0.1", daemon.http.base_url.port)
        writer.write(request(EVENT | {"to": names}))
        writer.close()
        await eventually(lambda: len(site.query("SELECT id FROM inbox")) == people)
