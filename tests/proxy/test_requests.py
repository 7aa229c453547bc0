"""Senders and readers of mail, through each file of examples/proxy."""

import asyncio
import html
import re

import pytest

from daemon.config.settings import AttachmentSettings
from daemon.testing.smtp import SmtpStandIn
from tests.inbox.test_stream import PATH, Tab, unread
from tests.questions.support import YES_NO
from tests.support.files import inline, noise
from tests.support.site import ADMIN_TOKEN, bearer, eventually

LIMITS = AttachmentSettings()


async def test_the_stream_passes_each_change_on_at_once_and_ends_with_its_reader(
    daemon, api, stranger
):
    await stranger.get((await api.post("/v1/recipients/ana/sessions"))["url"])
    async with stranger.stream("GET", PATH) as response:
        tab = Tab(response)
        assert (await tab.next()).startswith("retry: ")
        assert await tab.next() == unread(0)
        for count in (1, 2):
            await api.publish("Hello", to="ana")
            assert await tab.next() == unread(count)
        await daemon.advance(30)
        assert (await tab.next()).startswith(":")
        await tab.lines.aclose()
    await eventually(lambda: len(daemon.services.live_counts) == 0)


async def test_files_pass_up_to_the_daemons_limits_and_the_refusal_is_its_own(api, stranger):
    largest = noise(LIMITS.max_file_size)
    rest = largest[: LIMITS.max_event_size - len(largest)]
    # As JSON they make the largest body.
    files = [inline("a", largest), inline("b", rest)]
    event = await api.publish("Full", to="ana", attachments=files)
    listed = (await api.get(f"/v1/events/{event}"))["attachments"]
    assert [(await stranger.get(file["url"])).content for file in listed] == [largest, rest]

    async def chunks():
        yield largest

    name = "a b%2F é?.bin"
    reply = await api.http.put("/camera", params={"filename": name}, content=chunks())
    assert (await stranger.get(reply.json()["attachment"]["url"])).content == largest

    refusal = await api.http.post(
        "/v1/events", data={"to": "ana"}, files={"file": ("a", largest + b"!")}
    )
    assert refusal.status_code == 413
    assert "attachments.max_file_size" in refusal.text


# Not Caddy, which sometimes closes its own client's connection while that is still sending.
@pytest.mark.parametrize("proxy", ["root.nginx.conf"], indirect=True)
async def test_a_refusal_before_the_body_is_read_reaches_the_sender(stranger):
    for _ in range(5):
        assert (await stranger.post("/v1/events", content=bytes(20_000_000))).status_code == 401


async def test_every_link_in_a_mail_works(site, daemon, proxy, api, stranger):
    async with SmtpStandIn(size_limit=100_000) as relay:
        people = {"ana": {"addresses": {"mail": "ana@example.org"}}}
        site.configure(channels={"mail": relay.settings}, recipients=people)
        await api.post("/v1/reload")
        content = noise(200_000)
        event = await api.publish(
            "Deploy?", type="deploy", to="ana", actions=YES_NO, attachments=[inline("é b", content)]
        )
        await relay.wait_until(lambda: relay.received, 60)
        await daemon.settle()
    [mail] = relay.received
    links = set(re.findall(r"https?://[^\s)>]+", mail.text))
    assert links == set(map(html.unescape, re.findall(r'href="([^"]+)"', mail.html)))
    by_kind = {}
    for link in links:
        assert link.startswith(f"{proxy.url}/app/")
        assert (await stranger.get(link)).status_code == 200
        by_kind[link.removeprefix(f"{proxy.url}/app/").partition("/")[0]] = link
    assert by_kind.keys() == {"answer", "files", "unsubscribe"}
    assert (await stranger.get(by_kind["files"])).content == content

    waiting = asyncio.create_task(api.get(f"/v1/events/{event}/answer?wait=5m"))
    assert (await stranger.post(by_kind["answer"])).status_code < 400
    assert (await waiting)["by"] == "ana"

    one_click = str(mail.message["List-Unsubscribe"]).strip(" <>")
    assert one_click.startswith(f"{proxy.url}/app/unsubscribe/")
    assert (await stranger.post(one_click, data={"List-Unsubscribe": "One-Click"})).is_success
    later = await daemon.send("Again", type="deploy", to="ana")
    assert (await api.fate(later, channel="mail"))[0] == "skipped"


async def test_a_client_cannot_choose_its_address_or_who_it_is(site, daemon, stranger, capfd):
    site.configure(web={"trusted_proxies": ["127.0.0.1"]})
    await daemon.post("/v1/reload")
    assert (await stranger.get("/v1/me", headers={"Remote-User": "ana"})).status_code == 401

    claims = {"X-Forwarded-For": "192.0.2.7", "X-Real-IP": "192.0.2.7"}
    await stranger.get("/v1/events", headers=claims | bearer("wrong"))
    await stranger.post("/topic", content="Hello", headers=bearer("wrong"))
    await stranger.post(
        "/admin/login", json={"token": "wrong"}, headers=claims | {"Tidings-Page": "1"}
    )
    assert re.findall(r"token refused (.*)", capfd.readouterr().err) == [
        f"way={way} client=127.0.0.2" for way in ("api", "compat", "console")
    ]


async def test_the_public_url_itself_leads_to_the_daemon_and_tokens_are_not_logged(
    proxy, api, stranger
):
    for url in (proxy.url, f"{proxy.url}/"):
        assert (await stranger.get(url)).headers["location"] == f"{proxy.prefix}/app/"
        assert (await api.post(url, {"topic": "door", "message": "Open"}))["topic"] == "door"
    # A topic may have the name of the sub-path.
    assert (await api.http.post("/tidings", content="Hello")).json()["topic"] == "tidings"
    if proxy.prefix:
        outside = await api.http.post(f"{proxy.origin}/tidings-me", content="Hello")
        assert outside.status_code == 404

    path = f"{proxy.prefix}/message?token={ADMIN_TOKEN}"
    moved = await stranger.post(proxy.plain_origin + path)
    assert moved.status_code == 308
    assert re.fullmatch(rf"https://127\.0\.0\.1(:\d+)?{re.escape(path)}", moved.headers["location"])
    assert (await stranger.post(proxy.origin + path, json={"message": "Hello"})).is_success
    assert not any(ADMIN_TOKEN in log.read_text() for log in proxy.folder.glob("*log"))
