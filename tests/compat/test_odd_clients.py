"""HTTP senders that offer upgrades, use other charsets or cases, or send colours and tags."""

import asyncio
import json
import os
from importlib.metadata import version
from urllib.parse import quote_from_bytes

import pytest

from tests.catalog.support import declare, saying
from tests.compat.support import AUTH, TOKEN, events, latest
from tests.support.files import files_of, noise
from tests.support.ntfy import NtfyStandIn
from tests.support.programs import require_program
from tests.support.providers import drain, run_with_providers
from tests.support.scripted import scripted

TEXT = "Größe: 5 €"
UPGRADE = f"Authorization: Bearer {TOKEN}\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n"


@pytest.mark.parametrize("piece", [1, 10_000], ids=["byte by byte", "at once"])
async def test_an_offer_to_upgrade_is_ignored(run, piece):
    requests = (
        f"POST /a HTTP/1.1\r\n{UPGRADE}Content-Length: 5\r\n\r\nfirst"
        f"POST /a HTTP/1.1\r\n{UPGRADE}Transfer-Encoding: chunked\r\n\r\n6\r\nsecond\r\n0\r\n\r\n"
        f"GET /a/trigger?m=third HTTP/1.1\r\n{UPGRADE}\r\n"
    ).encode()
    async with run() as daemon, asyncio.timeout(20):
        reader, writer = await asyncio.open_connection("127.0.0.1", daemon.http.base_url.port)
        for start in range(0, len(requests), piece):
            writer.write(requests[start : start + piece])
            await asyncio.sleep(0)
        for _ in range(3):
            await reader.readuntil(b"HTTP/1.1 200 OK")
        writer.write(b"CONNECT example.org:443 HTTP/1.1\r\n\r\n")
        assert b"HTTP/1.1 400" in await reader.read()
        writer.close()
        assert [each["body"] for each in await events(daemon)] == ["first", "second", "third"]


async def test_curl_with_http2(run, execute):
    curl = [require_program("curl"), "-sf", "--http2", "--oauth2-bearer", TOKEN]
    async with run() as daemon:
        await execute(*curl, "-d", "hello", f"{daemon.url}/backups")
        await execute(*curl, "-d", '{"body": "native"}', f"{daemon.url}/v1/events")
        file = b"\xff" + noise(2_000_000)
        await execute(*curl, "--data-binary", "@-", f"{daemon.url}/backups", stdin=file)
        hello, native, upload = await events(daemon)
        assert (hello["body"], native["body"]) == ("hello", "native")
        assert list((await files_of(daemon, upload["id"])).values()) == [file]


def bodies(codec):
    """The same text for each way in, as its path, content type and body."""

    def as_json(**fields):
        return json.dumps(fields, ensure_ascii=False).encode(codec)

    part = b"--b\r\nContent-Disposition: form-data; name=%b\r\n\r\n%b\r\n--b--\r\n"
    form, multipart = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"
    return [
        ("/", "application/json", as_json(topic="t", message=TEXT)),
        ("/t?tpl=yes&m={{.a}}", "application/json", as_json(a=TEXT)),
        ("/v1/events", "application/json", as_json(body=TEXT)),
        ("/v1/events", multipart, part % (b"body", TEXT.encode(codec))),
        ("/message", form, b"message=" + quote_from_bytes(TEXT.encode(codec)).encode()),
        ("/message", form, b"message=" + TEXT.encode(codec)),
        ("/message", multipart, part % (b"message", TEXT.encode(codec))),
        ("/notify", "application/json", as_json(body=TEXT)),
        (f"/hooks/{TOKEN}", "application/json", as_json(text=TEXT)),
        ("/v1/inbound/grafana", "application/json", as_json(message=TEXT)),
    ]


async def test_a_declared_charset_counts_and_none_is_guessed(run):
    async with run() as daemon:
        for count, (path, kind, body) in enumerate(bodies("cp1252"), 1):
            reply = await daemon.sender.post(
                path, content=body, headers=AUTH | {"Content-Type": kind}
            )
            assert reply.status_code in (400, 422), path
            assert "name its charset" in reply.headers.get("tidings-error", reply.text), path
            headers = AUTH | {"Content-Type": f'{kind}; Charset="ISO-8859-1"'}
            await daemon.sender.post(path, content=body, headers=headers)
            assert [each["body"] for each in await events(daemon)] == [TEXT] * count, path


@pytest.mark.parametrize(
    ("codec", "label", "is_text"),
    [("cp1252", "windows-1252", True), ("utf-16", "utf-16", True), ("utf-8", "us-ascii", True),
     ("cp1252", "", False), ("utf-16", "", False), ("cp1252", "utf-8", False)],
)  # fmt: skip
async def test_a_topics_body_is_text_or_a_file_and_never_lost(run, codec, label, is_text):
    headers = AUTH | {"Title": "Disk", "Content-Type": f"text/plain; charset={label}"}
    async with run() as daemon:
        await daemon.sender.post("/disk", content=TEXT.encode(codec), headers=headers)
        event = await latest(daemon)
        files = list((await files_of(daemon, event["id"])).values())
    assert (event["body"], files) == ((TEXT, []) if is_text else ("", [TEXT.encode(codec)]))


async def test_json_keys_in_any_case(run):
    view = {"ACTION": "view", "Label": "Open", "URL": "https://example.org"}
    cases = [
        ("/", {"Topic": "t", "Message": "m", "TITLE": "T", "Actions": [view]}),
        ("/", {"topic": "t", "Message": "m", "Title": "T", "title": ""}),
        ("/message", {"Message": "m", "Title": "T"}),
        (f"/hooks/{TOKEN}", {"Attachments": [{"Title": "T", "Text": "m"}]}),
    ]
    async with run() as daemon:
        for path, body in cases:
            await daemon.sender.post(path, json=body, headers=AUTH)
        taken = await events(daemon)
        alert = {"Labels": {"alertname": "Up"}, "GeneratorUrl": "https://example.org/g"}
        await daemon.sender.post("/api/v2/alerts", json=[alert], headers=AUTH)
        assert await latest(daemon, "url") == ("https://example.org/g",)
    assert [(each["title"], each["body"]) for each in taken] == [("T", "m")] * len(cases)
    assert taken[0]["actions"][0]["url"] == "https://example.org"


async def test_templates_fill_json_trim_and_say_what_to_write(run):
    data = json.dumps({"host": "web", "level": 5, "list": [{"a": "x"}]})
    templated = AUTH | {"Template": "yes"}
    async with run() as daemon:
        query = {"t": "a {{- .host -}} b {{.host}} {{- .list.0.a}}", "p": "{{.level}}"}
        await daemon.sender.post("/t", content=data, params=query, headers=templated)
        assert await latest(daemon, "title", "priority") == ("awebb webx", "critical")
        body = {"topic": "t", "title": "{{.host}}", "message": data}
        await daemon.sender.post("/", json=body, headers=templated | {"Message": "On {{.host}}"})
        assert await latest(daemon, "title", "body") == ("web", "On web")
        for changes, words in [
            ({"message": "{{.host}}"}, "filled from JSON"),
            ({"title": "{{range .list}}"}, "write only"),
        ]:
            reply = await daemon.sender.post("/", json=body | changes, headers=templated)
            assert (reply.status_code, words in reply.json()["error"]) == (400, True)


async def test_terminal_codes_reach_nobody(site):
    noisy = "\x1b[1;31mBack\x1b(B\x1b[mup\x00\x07 \x1b]8;;https://example.org\x1b\\log\x1b]8;;\x07\x9b0m"
    declare(site, {"job": saying("{{ payload.text }}")})
    async with run_with_providers(site) as daemon:
        everywhere = {"channels": ["mail", "tg", "inbox"], "to": "ana"}
        await daemon.send(noisy, body=f"{noisy}\r\n50%\r100%\tdone", **everywhere)
        await daemon.send(body=f"{noisy}(x)", format="markdown", **everywhere)
        await daemon.send(type="job", payload={"text": noisy}, **everywhere)
        await daemon.send(noisy, body=noisy, channels="hook")
        await drain(daemon)
        inbox = (await daemon.get("/v1/inbox", headers=daemon.sessions["ana"]))["items"]
    titles = ["Backup log", "Backup log(x)", "Backup log"]
    assert [each.subject for each in daemon.at.mail.received] == titles
    assert [each["title"] for each in inbox] == titles
    assert daemon.at.tg.received[0].text.endswith("Backup log\n50%\n100%    done")
    assert b"\\u001b" not in daemon.at.hook.received[0].body


async def test_ntfys_tags_show_as_emoji_unless_the_channel_shows_tags(run, site, provider):
    async with NtfyStandIn() as ntfy:
        channels = {"out": scripted(to=["desk"]), "phone": ntfy.settings}
        async with run(channels=channels, routes=[{"channels": ["out", "phone"]}]) as daemon:
            for headers in ({"Title": "Disk", "Tags": "warning,db,+1"}, {"Tags": "tada"}):
                await daemon.sender.post("/t", content="Full", headers=AUTH | headers)
                await daemon.settle()
            await daemon.send("Native", tags=["warning"])
    assert [(each.message.title, each.message.body.plain) for each in provider.sent] == [
        ("⚠️👍 Disk", "Full\n\nTags: db"),
        ("🎉 Full", "🎉 Full"),
        ("Native", ""),
    ]
    first = ntfy.received[0]
    assert (first["title"], first["message"], first["tags"]) == (
        "Disk",
        "Full",
        ["warning", "db", "+1"],
    )


@pytest.mark.slow
async def test_home_assistants_library(run, monkeypatch):
    if not (folder := os.environ.get("AIONTFY_PATH")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("aiontfy is not in AIONTFY_PATH")
    monkeypatch.syspath_prepend(folder)
    from aiontfy import Everyone, Message, Ntfy
    from aiontfy.exceptions import NtfyHTTPError

    async with run() as daemon, Ntfy(daemon.url, token=TOKEN) as client:
        assert (await client.version()).version == version("tidings")
        assert (await client.account()).username == "nas"
        assert await client.can_subscribe(["home"])
        sent = await client.publish(
            Message(topic="home", message="Door open", title="Hall", sequence_id="door")
        )
        assert await latest(daemon, "id", "title", "body") == (sent.id, "Hall", "Door open")
        await client.publish(Message(topic="home", title="Look", filename="a.bin"), b"\xff")
        assert (await client.clear("home", "door")).sequence_id == "door"
        with pytest.raises(NtfyHTTPError):
            await client.reservation("home", Everyone.DENY)
