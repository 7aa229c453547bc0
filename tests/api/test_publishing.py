"""What is accepted, what is refused and in which words, and where it goes."""

import asyncio
import json

import pytest

from daemon.api.routes.publishing import Accepted
from tests.support.scripted import scripted

PEOPLE = {
    "ana": {"groups": ["ops"], "addresses": {"out": "shared"}},
    "ben": {"groups": ["ops"], "addresses": {"out": "shared"}},
    "cy": {"addresses": {"out": "cy"}},
}


@pytest.fixture
async def daemon(site):
    channels = {
        "out": scripted(),
        "own": scripted(to=["desk"], min_priority="high"),
        "off": scripted(to=["desk"], enabled=False),
    }
    routes = [
        {"types": ["backup.*"], "to": ["group:ops"], "channels": ["out"]},
        {"types": ["disk"], "min_priority": "high"},
    ]
    async with site.run(channels=channels, recipients=PEOPLE, routes=routes) as daemon:
        yield daemon


async def outline(daemon, **event):
    deliveries = await daemon.deliveries(await daemon.send("Hello", **event))
    return sorted((d["channel"], d["recipient"] or "", d["reason"]) for d in deliveries)


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ({"type": "backup"}, [("out", "ana", "accepted"), ("out", "ben", "shared_address")]),
        (
            {"type": "backup.db.failed", "to": ["ana"], "channels": ["out"]},
            [("out", "ana", "accepted"), ("out", "ben", "shared_address")],
        ),
        ({"type": "backups"}, []),
        ({"type": "disk"}, []),
        (
            {"type": "disk", "priority": "high"},
            [("off", "", "channel_disabled"), ("own", "", "accepted")],
        ),
        ({"channels": ["own"]}, [("own", "", "filter")]),
        ({"to": ["cy"]}, [("inbox", "cy", "stored"), ("out", "cy", "accepted")]),
        ({"to": ["cy"], "channels": ["own"], "priority": "high"}, [("own", "cy", "no_address")]),
        ({"to": ["nobody"]}, [("inbox", "nobody", "unknown_recipient")]),
        ({"to": ["group:unknown"]}, [("inbox", "group:unknown", "unknown_recipient")]),
    ],
)
async def test_where_an_event_goes(daemon, providers, event, expected):
    assert await outline(daemon, **event) == expected
    assert providers["off"].started == []


async def test_an_event_that_reaches_nobody_is_kept_and_counted(daemon):
    event = await daemon.get(f"/v1/events/{await daemon.send('Hello')}")
    assert "reached nobody" in event["note"]
    assert (await daemon.get("/v1/stats"))["unrouted"] == 1


async def test_explain_says_where_and_why_and_sends_nothing(daemon, providers):
    found = await daemon.post("/v1/explain", {"type": "backup", "title": "Hello"})
    await daemon.settle()
    assert [(r["route"], r["matches"]) for r in found["routes"]] == [
        ("routes[0]", True),
        ("routes[1]", False),
    ]
    assert [d["because"] for d in found["deliveries"]] == [["routes[0] via group:ops"]] * 2
    assert providers["out"].tries == []
    assert (await daemon.get("/v1/events"))["items"] == []


async def test_a_channel_test_passes_the_same_filter(daemon, providers):
    [filtered] = (await daemon.post("/v1/channels/own/test"))["results"]
    assert "channels.own.min_priority" in filtered["hint"]
    assert not (await daemon.post("/v1/channels/off/test", {"address": "x"}))["ok"]
    assert providers["own"].tries == providers["off"].tries == []
    assert (await daemon.post("/v1/channels/own/test", {"priority": "high"}))["ok"]
    assert providers["own"].titles == ["Test from Tidings"]


async def test_a_channel_test_without_an_address_says_where_one_is_missing(site):
    push = {"type": "webpush", "subject": "mailto:ops@example.org"}
    async with site.run(
        channels={"out": scripted(), "push": push}, recipients={"di": {}}
    ) as daemon:

        async def hint(channel, **wanted):
            return (await daemon.post(f"/v1/channels/{channel}/test", wanted))["results"][0]["hint"]

        assert "channels.out.to" in await hint("out")
        assert "recipients.di.addresses.out" in await hint("out", to="di")
        assert "Notify this device" in await hint("push", to="di")
        assert "Notify this device" in await hint("push")


async def test_the_inbox_is_not_called_an_unknown_channel(daemon):
    refused = await daemon.http.post("/v1/channels/inbox/test")
    assert (refused.status_code, "built in" in refused.json()["detail"]) == (404, True)


async def test_an_unknown_field_is_named_in_plain_words(daemon):
    refused = await daemon.http.post("/v1/events", json={"message": "Hello"})
    assert refused.json()["detail"] == "message: unknown field"


async def test_an_idempotency_key_repeats_its_answer_for_24_hours(daemon, providers):
    async def post(body):
        return await daemon.http.post("/v1/events", content=body, headers={"Idempotency-Key": "k"})

    same = ['{"title":"a","to":["cy"]}', '{ "to": ["cy"], "title": "a" }'] * 10
    ids = {response.json()["id"] for response in await asyncio.gather(*map(post, same))}
    await daemon.advance(86399)
    assert (len(ids), providers["out"].titles) == (1, ["a"])
    conflict = await post('{"title":"b"}')
    assert (conflict.status_code, conflict.json()["field"]) == (409, "Idempotency-Key")
    await daemon.advance(2)
    assert (await post('{"title":"b"}')).json()["id"] not in ids


async def test_a_batch_is_all_or_none(daemon):
    batch = [{"title": "fine"}, {"title": "bad", "channels": ["uot"]}]
    refused = await daemon.http.post("/v1/events/batch", json=batch)
    assert refused.json()["detail"] == '[1].channels: unknown channel "uot"; the nearest is "out"'
    assert (await daemon.get("/v1/events"))["items"] == []
    ids = (await daemon.post("/v1/events/batch", [{"title": str(n)} for n in range(1000)]))["ids"]
    assert len(set(ids)) == 1000


async def test_history_pages_newest_first_and_can_be_searched(daemon):
    batch = [{"title": f'Né "{n}"', "type": "backup.db" if n % 2 else "x"} for n in range(7)]
    ids = (await daemon.post("/v1/events/batch", batch))["ids"]
    await daemon.settle()

    async def listed(**params):
        page = await daemon.get("/v1/events", params=params)
        rest = (
            await listed(**params | {"before": page["next_cursor"]}) if page["next_cursor"] else []
        )
        return [event["id"] for event in page["items"]] + rest

    assert await listed(limit=3) == ids[::-1]
    assert await listed(q='né "3"') == [ids[3]]
    assert (
        await listed(type="backup.*") == await listed(recipient="ana", status="sent") == ids[5::-2]
    )


def nested(depth):
    return '{"title":"x","payload":' + '{"a":' * depth + "1" + "}" * depth + "}"


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ("{}", 422, None),
        ('{"title":" "}', 422, None),
        ('{"type":"undeclared"}', 422, "type"),
        ('{"title":"x","priority":"urgent"}', 422, "priority"),
        ('{"title":"x","mesage":"y"}', 422, "mesage"),
        ('{"title":"x","to":[{}]}', 422, "to[0].email"),
        ('{"title":"x","url":" Java\\tScript:alert(1)"}', 422, "url"),
        ('{"title":"x","send_at":"2030-01-01T10:00"}', 422, "send_at"),
        ('{"title":"x","payload":{"n":1e999}}', 422, "payload"),
        ('{"title":"x","payload":{"n":"\\ud800"}}', 422, None),
        ('{"title":"x","type":"tidings.fake"}', 403, "type"),
        (b'{"title":"\xff"}', 422, None),
        ("title=x", 422, None),
        pytest.param(nested(33), 422, "payload", id="deep"),
        pytest.param(nested(100_000), 422, None, id="bottomless"),
        pytest.param(json.dumps({"title": "x", "to": ["a"] * 10_001}), 422, "to", id="long list"),
        pytest.param(json.dumps({"body": "x" * 2**20}), 413, None, id="large"),
    ],
)
async def test_bad_input_gets_a_problem_that_names_the_field(daemon, body, status, field):
    response = await daemon.http.post("/v1/events", content=body)
    assert response.headers["content-type"] == "application/problem+json"
    assert (response.json()["status"], response.json().get("field")) == (status, field)
    assert (await daemon.get("/v1/events"))["items"] == []


async def test_a_large_body_without_a_length_is_cut_off_too(daemon):
    async def chunks():
        for _ in range(20):
            yield b" " * 2**16

    assert (await daemon.http.post("/v1/events", content=chunks())).status_code == 413


async def test_any_unicode_gets_through_storage_as_written(daemon, providers):
    text = "\x00\x1b[0m \r\n\u2028 😀 \u202eשלום \ufeff\U0010ffff **not bold** <b>"
    body = b"\xef\xbb\xbf" + json.dumps({"title": text, "body": text, "to": "cy"}).encode()
    event_id = (await daemon.http.post("/v1/events", content=body)).json()["id"]
    await daemon.settle()
    message = providers["out"].sent[0].message
    assert (await daemon.get(f"/v1/events/{event_id}"))["body"] == text
    assert message.title == message.body.plain == " \n" + text.partition("\n")[2]


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (b"", b""),
        (b"POST /v1/events HTTP/1.1\r\nHost: x\r\n", b""),
        (b"GET /healthz HTTP/1.1\r\nX: " + b"y" * 70_000, b"HTTP/1.1 400"),
        (
            b"POST /v1/events HTTP/1.1\r\nAuthorization: Bearer the-admin-token\r\n"
            b"Content-Length: 9\r\n\r\n{",
            b"HTTP/1.1 408",
        ),
    ],
    ids=["silent", "slow headers", "large headers", "slow body"],
)
async def test_a_slow_or_endless_request_is_cut_off(daemon, monkeypatch, sent, answer):
    monkeypatch.setattr("daemon.api.connections.HEADER_SECONDS", 0.2)
    monkeypatch.setattr("daemon.api.bodies.BODY_SECONDS", 0.2)
    reader, writer = await asyncio.open_connection("127.0.0.1", daemon.http.base_url.port)
    writer.write(sent)
    assert await asyncio.wait_for(reader.read(12), 20) == answer
    writer.close()


async def test_a_mistake_of_our_own_is_not_blamed_on_the_request(daemon, monkeypatch):
    async def broken_stats():
        return Accepted.model_validate({})

    monkeypatch.setattr(daemon.services.status, "stats", broken_stats)
    assert (await daemon.http.get("/v1/stats")).status_code == 500
