"""Every way in keeps the start and the end of a text that is too long, and marks the cut."""

import json
from email.message import EmailMessage

import pytest

from tests.compat.support import AUTH, TOKEN, latest

TITLE = "START " + "t" * 12_000 + " END"
LOG = "START\n" + "copied one more file\n" * 16_000 + "FATAL: disk full"


@pytest.mark.slow
async def test_titles_and_bodies_on_every_route(run):
    (mail := EmailMessage())["Subject"] = TITLE.replace("t" * 50, "t" * 49 + " ")
    mail.set_content(LOG, cte="base64")
    html = LOG.replace("\n", "<br>" * 2 + " " * 10)
    attachments = [{"title": TITLE, "text": LOG}]
    requests = [
        ("/", {"topic": "t", "title": TITLE, "message": LOG}),
        (f"/t?title={TITLE}", LOG),
        ("/message", {"title": TITLE, "message": LOG}),
        ("/notify", {"title": TITLE, "body": LOG}),
        ("/notify", {"title": TITLE, "body": html, "format": "html"}),
        (f"/services/T/B/{TOKEN}", {"attachments": attachments}),
        (f"/hooks/{TOKEN}", {"attachments": attachments}),
        ("/v1/inbound/grafana", {"title": TITLE, "message": LOG}),
        ("/v1/inbound/mail", mail.as_string()),
    ]
    async with run() as daemon:
        for path, sent in requests:
            content = sent if isinstance(sent, str) else json.dumps(sent)
            assert (await daemon.sender.post(path, content=content, headers=AUTH)).is_success
            title, body = await latest(daemon, "title", "body")
            assert (title[:5], title.count("[…]"), title[-3:]) == ("START", 1, "END"), path[:20]
            assert (body[:5], body.count("[…]"), body[-16:]) == ("START", 1, LOG[-16:]), path[:20]


async def test_links_follow_a_body_that_was_cut(run):
    async with run() as daemon:
        await daemon.sender.post("/t?attach=https://example.org/a", content=LOG, headers=AUTH)
        [body] = await latest(daemon, "body")
    assert body.endswith("FATAL: disk full\n\nAttachment: https://example.org/a")


async def test_every_alert_of_a_large_group_is_described(run):
    alerts = [{"labels": {"alertname": "Down", "host": f"web-{n}"}} for n in range(200)]
    async with run() as daemon:
        await daemon.sender.post("/v1/inbound/alertmanager", json={"alerts": alerts}, headers=AUTH)
        assert (await latest(daemon))["body"].count("host=web-") == 200
