"""What is too much is refused quickly, by the name of its limit."""

import asyncio
import json

import pytest

from daemon.api.large_bodies import MEBIBYTE, LargeBodies
from tests.support.people import run_with_people
from tests.support.site import ADMIN_TOKEN

HEAD = b"POST /v1/events HTTP/1.1\r\nHost: a\r\n"


@pytest.mark.sqlite_only
async def test_each_limit_is_named_in_its_refusal(site):
    part = "Content-Type: multipart/mixed; boundary=b{0}\n\n--b{0}\n"
    cases = [
        ("/v1/events/batch", "[" + "{}," * 250_000 + "{}]", 413, "400,000 JSON values"),
        ("/v1/events", json.dumps(dict.fromkeys(map(str, range(5000)))), 422, "5,000 fields"),
        ("/v1/events", json.dumps({"title": "a", "expire_after": "1s" * 99}), 422, "duration"),
        ("/v1/inbound/grafana", json.dumps({"alerts": [{}] * 25_001}), 400, "25,000 items"),
        ("/message", json.dumps({"message": "a", "x": [0] * 50_001}), 413, "50,000 JSON values"),
        ("/v1/inbound/mail", "".join(map(part.format, range(22))), 400, "nested too deep"),
        ("/v1/inbound/mail", part.format(0) + "\na\n--b0\n" * 501, 400, "500 parts"),
    ]
    async with site.run() as daemon:
        for path, content, status, words in cases:
            refused = await daemon.http.post(path, content=content)
            assert (refused.status_code, words in refused.text) == (status, True), refused.text
        refused = await daemon.http.put("/v1/subjects/a/1", json={"data": {"a": "b" * 70_000}})
        assert refused.json()["detail"] == "data: is larger than 65,536 bytes as JSON"


@pytest.mark.sqlite_only
async def test_commas_in_a_text_are_not_taken_for_values(site):
    async with site.run() as daemon:
        await daemon.post("/v1/events/batch", [{"body": '",\\' * 80_000}] * 6)


@pytest.mark.sqlite_only
async def test_a_log_of_too_many_lines_keeps_both_ends(site, monkeypatch):
    monkeypatch.setattr("daemon.api.compat.mail_limits.MOST_LINES", 100)
    async with site.run() as daemon:
        mail = "Subject: Log\n\nSTART\n" + "a\n" * 500 + "END"
        accepted = await daemon.post("/v1/inbound/mail", content=mail)
        event = await daemon.get(f"/v1/events/{accepted['id']}")
    assert (event["body"][:5], event["body"].count("[…]"), event["body"][-3:]) == (
        "START",
        1,
        "END",
    )
    assert "Left out: the middle of the mail" in event["note"]


async def test_what_a_request_expands_into_is_bounded(site, monkeypatch):
    event = {"body": "x" * 2000, "to": "group:all", "channels": ["mail", "inbox"]}
    async with run_with_people(site, server={"max_fan_out": "100kB"}) as daemon:
        await daemon.put("/v1/groups/all", {"members": ["group:a", "group:b"]})
        await daemon.put("/v1/groups/a", {"members": list(map(str, range(20)))})
        await daemon.post("/v1/events", event)
        refused = (await daemon.http.post("/v1/events/batch", json=[event, event])).json()
        assert refused["detail"].startswith("[1].to: up to 40 messages of 2,000 bytes")
        assert "(server.max_fan_out)" in refused["detail"]
        monkeypatch.setattr("daemon.routing.fan_out.MOST_GROUPS", 2)
        assert "more than 2 groups" in (await daemon.http.post("/v1/events", json=event)).text
    assert site.query("SELECT count(*) FROM events WHERE publisher != ''") == [(1,)]


@pytest.mark.parametrize("stage", ["receiving", "handling"])
async def test_large_bodies_keep_only_their_own_callers_large_ones_waiting(stage):
    turn, inside, done = getattr(LargeBodies(), stage), [], asyncio.Event()

    async def send(caller, size):
        async with turn(caller, size):
            inside.append((caller, size))
            await done.wait()

    wanted = [*[("busy", 8 * MEBIBYTE)] * 4, ("busy", 20_000), ("other", 8 * MEBIBYTE)]
    tasks = [asyncio.create_task(send(*each)) for each in wanted]
    await asyncio.sleep(0)
    assert inside == [wanted[0]] * {"receiving": 2, "handling": 1}[stage] + wanted[4:]
    tasks.pop(2).cancel()
    done.set()
    await asyncio.gather(*tasks)
    assert len(inside) == 5


@pytest.fixture
async def connect(site, monkeypatch):
    monkeypatch.setattr("daemon.api.connections.HEADER_SECONDS", 0.3)
    monkeypatch.setattr("daemon.api.connections.LINGER_SECONDS", 0.3)
    writers = []

    async def connect(data=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", daemon.http.base_url.port)
        writers.append(writer)
        writer.write(data)
        return reader, writer

    async with site.run() as daemon:
        yield connect
        for writer in writers:
            writer.close()


async def until_closed(reader, writer, drip=b""):
    """Return what the daemon says until it closes the connection, however much is dripped."""
    said = b""
    async with asyncio.timeout(20):
        while True:
            try:
                if not (more := await asyncio.wait_for(reader.read(65536), 0.05)):
                    return said
                said += more
            except TimeoutError:
                writer.write(drip)
            except ConnectionError:
                return said


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("sent", "drip", "answer"),
    [
        (HEAD + b"Content-Length: 9999\r\n\r\n", b"a", b"HTTP/1.1 401"),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\n0\r\n", b"A: b\r\n", b"HTTP/1.1 401"),
        (b"GET /healthz HTTP/1.1\r\n\r\n", b"\r\n", b"HTTP/1.1 200"),
        (HEAD + b"A: " + b"b" * 70_000 + b"\r\n\r\n", b"", b"HTTP/1.1 400"),
        (HEAD + b"A: b\r\n" * 12_000 + b"\r\n", b"", b"HTTP/1.1 400"),
        (b"GET /healthz HTTP/1.1\r\n\r\n" * 1000, b"", b"HTTP/1.1 400"),
    ],
    ids=["refused body", "trailers", "blank lines", "long header", "many headers", "pipelining"],
)
async def test_a_refused_or_dripping_request_loses_its_connection(connect, sent, drip, answer):
    assert (await until_closed(*await connect(sent), drip)).startswith(answer)


@pytest.mark.sqlite_only
async def test_the_longest_idle_client_makes_room_for_a_new_one(connect, monkeypatch):
    monkeypatch.setattr("daemon.api.connections.HEADER_SECONDS", 60)
    monkeypatch.setattr("daemon.api.connections.descriptor_limit", lambda: 8)
    oldest, *others = [await connect() for _ in range(4)]
    head = HEAD + f"Authorization: Bearer {ADMIN_TOKEN}\r\nContent-Length: 13\r\n\r\n".encode()
    reader, _ = await connect(head + b'{"title":"a"}')
    assert await reader.readline() == b"HTTP/1.1 202 Accepted\r\n"
    assert await until_closed(*oldest) == b""
    assert not any(reader.at_eof() for reader, _ in others)
