"""What holds for every protocol: keys, their limits, our own paths, and the end of odd input."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from daemon.api.compat.text import decode_words
from tests.compat.support import AUTH, KEYS, LIMITED, TOKEN, events, latest
from tests.support.site import bearer

ALERTS = {"alerts": [{"labels": {"alertname": "Hello"}, "fingerprint": "PATH"}]}
REQUESTS = [
    ("/", {"topic": "nas", "message": "Hello"}),
    ("/nas", "Hello"),
    ("/message?token={}", {"message": "Hello"}),
    ("/notify/{}", {"body": "Hello"}),
    ("/services/T0/B0/{}", {"text": "Hello"}),
    ("/hooks/{}", {"text": "Hello"}),
    ("/v1/inbound/alertmanager", ALERTS),
    ("/v1/inbound/grafana?token={}", ALERTS),
    ("/v1/inbound/mail", "Hello"),
]


async def post_all(daemon, token, prefix=""):
    return [
        await daemon.sender.post(
            prefix + path.format(token),
            content=(body if isinstance(body, str) else json.dumps(body)).replace(
                "PATH", prefix + path
            ),
            headers={} if "{}" in path else bearer(token),
        )
        for path, body in REQUESTS
    ]


def statuses(replies):
    return [reply.status_code for reply in replies]


async def test_each_is_delivered_by_routes_at_the_root_and_under_a_prefix(run, provider):
    async with run(server={"public_url": "https://example.org/bell"}) as daemon:
        replies = await post_all(daemon, TOKEN) + await post_all(daemon, TOKEN, "/bell")
        await daemon.settle()
        assert set(statuses(replies)) == {200}
        origins = {
            (e["type"], e["publisher"], e["to"], e["channels"]) for e in await events(daemon)
        }
    assert origins == {("nas", "nas", None, None)}
    assert [each.message.body.text for each in provider.sent] == ["Hello"] * len(replies)


async def test_a_wrong_or_limited_token_is_refused_and_never_repeated(run, capfd):
    async with run(server={"log_level": "debug"}) as daemon:
        wrong, limited = await post_all(daemon, "Awrong123456789"), await post_all(daemon, LIMITED)
        assert statuses(wrong) == [401, 401, 401, 401, 403, 403, 401, 401, 401]
        assert set(statuses(limited)) == {403}
        assert await events(daemon) == []
    said = "".join(f"{r.text}{r.headers}" for r in wrong + limited) + capfd.readouterr().err
    assert "Awrong" not in said
    assert LIMITED not in said


async def test_each_needs_the_permission_to_publish(run):
    async with run(keys={"scraper": {"token": TOKEN, "role": "metrics"}}) as daemon:
        replies = await post_all(daemon, TOKEN)
        replies.append(await daemon.sender.delete("/nas/1", headers=AUTH))
        replies.append(await daemon.sender.post("/v1/account/token", headers=AUTH))
        assert set(statuses(replies)) == {403}
        assert await events(daemon) == []


async def test_no_reply_shows_an_earlier_events_text(run):
    async with run() as daemon:
        earlier = await daemon.sender.post("/nas/sid?in=1h", content="private", headers=AUTH)
        replies = await post_all(daemon, TOKEN)
        for method, path in [
            ("POST", "/nas/sid"),
            ("DELETE", "/nas/sid"),
            ("DELETE", f"/nas/{earlier.json()['id']}"),
            ("GET", "/nas/json?poll=1"),
            ("GET", "/v1/account"),
            ("GET", "/message"),
        ]:
            replies.append(await daemon.sender.request(method, path, headers=AUTH))
    assert [reply.url for reply in replies if "private" in reply.text] == []


async def test_a_daemon_that_cannot_accept_asks_for_a_retry(run):
    async with run() as daemon:
        daemon.services.publisher.is_open = False
        replies = await post_all(daemon, TOKEN)
        replies += [await daemon.sender.get(path) for path in ("/health", "/status", "/v1/health")]
    assert {(r.status_code, r.headers["Retry-After"]) for r in replies} == {(503, "5")}


@pytest.mark.slow
async def test_odd_bodies_are_never_a_server_error(run):
    bodies = [b"", b"\xff\xfe", b"[]", b"null", b"{", b'{"text": "\\ud800"}', b"[" * 5000]
    names = "topic message body text priority tags alerts blocks extras actions attach payload"
    for odd in ([[]], {"a": {}}, True, 1e308, [None], "\x00"):
        bodies += [json.dumps({"topic": "t", "body": "b", n: odd}).encode() for n in names.split()]
    async with run() as daemon:
        for path, _ in REQUESTS[:1] + REQUESTS[2:5] + REQUESTS[6:7]:
            for body in bodies:
                reply = await daemon.sender.post(path.format(TOKEN), content=body, headers=AUTH)
                assert reply.status_code in (200, 400), (path, body, reply.text)
        broken = AUTH | {"Content-Type": "multipart/form-data; boundary=x"}
        assert (
            await daemon.sender.post("/message", content="?", headers=broken)
        ).status_code == 400


async def test_our_own_paths_are_not_topics_and_these_are_not_in_our_document(run):
    async with run() as daemon:
        for path in ("/healthz", "/metrics", "/v1", "/v1/nothing", "/app/x", "/admin/x"):
            reply = await daemon.http.post(path, content="Hello")
            assert reply.headers["content-type"] == "application/problem+json", path
        for path in ("/app", "/admin"):
            assert (await daemon.http.post(path, content="Hello")).json()["code"] == 40010
        assert (await daemon.sender.get("/v1/inbound/other")).status_code == 401
        assert await events(daemon) == []
        assert (await daemon.http.post("/metrics-lab", content="Hello")).status_code == 200
        paths = (await daemon.get("/openapi.json"))["paths"]
    assert not [path for path in paths if "inbound" in path or path in ("/message", "/v1/health")]


async def test_a_key_publishes_into_its_tenant(run):
    async with run(keys={"nas": KEYS["nas"] | {"tenant": "north"}}) as daemon:
        await post_all(daemon, TOKEN)
        theirs = [event for event in await events(daemon) if event["publisher"]]
        assert [event["tenant"] for event in theirs] == ["north"] * len(REQUESTS)


async def test_what_does_not_fit_is_cut_and_noted(run):
    message = {
        "topic": "t",
        "message": "x" * 300_000,
        "click": "javascript:a",
        "tags": ["a\nb", "c"],
    }
    async with run() as daemon:
        await daemon.sender.post("/", json=message, headers=AUTH)
        body, url, tags, note = await latest(daemon, "body", "url", "tags", "note")
        too_large = await daemon.sender.post("/", content="x" * (2**20 + 1), headers=AUTH)
    assert (len(body), url, tags) == (256_000, None, ["c"])
    assert all(words in note for words in ("a link", "1 of its tags", "middle of its text"))
    assert (too_large.status_code, too_large.json()["code"]) == (413, 41301)


async def test_a_declared_type_applies_unless_it_needs_a_payload(run, site, provider):
    (site.folder / "types").mkdir()
    (site.folder / "types" / "lab.toml").write_text("""
        [category]
        key = "lab"
        label = { en = "Lab" }
        [types.backups]
        label = { en = "Backups" }
        priority = "high"
        text.en = { title = "Backups" }
        [types.orders]
        label = { en = "Orders" }
        schema = { type = "object", required = ["number"] }
        example = { number = 1 }
        text.en = { title = "Order {{ payload.number }}" }
    """)
    async with run(server={"types_dir": "types"}) as daemon:
        await daemon.sender.post("/backups", content="Done", headers=AUTH)
        assert await latest(daemon, "type", "priority") == ("backups", "high")
        await daemon.sender.post("/orders", content="Paid", headers=AUTH)
        kind, note = await latest(daemon, "type", "note")
        await daemon.settle()
    assert kind == "orders.plain"
    assert "needs payload.number" in note
    assert sorted(provider.titles) == ["Backups", "Paid"]


@given(st.lists(st.sampled_from(["=?", "?=", "utf-7?q?", "utf-8?b?", "+2AA-", "w6k", "é", " "])))
def test_no_header_decodes_to_lone_surrogates(pieces):
    assert not any("\ud800" <= each <= "\udfff" for each in decode_words("".join(pieces)))
