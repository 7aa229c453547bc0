"""Gotify, the Apprise API, Slack and Mattermost, as senders other than Apprise call them."""

import json

from tests.compat.support import AUTH, TOKEN, events, latest

SLACK = f"/services/T0/B0/{TOKEN}"


async def test_gotify_takes_json_forms_and_the_query(run):
    fields = {"title": "Disk", "message": "é & ü", "priority": "8"}
    async with run() as daemon:
        post = daemon.sender.post
        replies = [
            await post(f"/message?token={TOKEN}", json=fields | {"priority": 8, "extras": None}),
            await post(f"{daemon.url}//message", data=fields, headers={"X-Gotify-Key": TOKEN}),
            await post("/message", files={k: (None, v) for k, v in fields.items()}, headers=AUTH),
            await post("/message", params=fields | {"token": TOKEN}),
            await post("/message", content="title=Disk&message=é+%26+ü&priority=8", headers=AUTH),
        ]
        stored = await events(daemon)
    for reply, event in zip(replies, stored, strict=True):
        assert (event["title"], event["body"], event["priority"]) == ("Disk", "é & ü", "high")
        wanted = fields | {"id": int(event["id"]), "appid": 1, "priority": 8}
        assert reply.json() == wanted | {"date": reply.json()["date"]}


async def test_gotifys_priorities(run):
    scale = {-2: "low", 0: "low", 3: "low", 4: "normal", 7: "normal", 8: "high", 9: "high"}
    scale |= {10: "critical", None: "normal"}
    async with run() as daemon:
        for number in scale:
            message = {"message": "Hi", "priority": number}
            await daemon.sender.post("/message", json=message, headers=AUTH)
        assert [event["priority"] for event in await events(daemon)] == list(scale.values())


async def test_gotifys_extras_and_errors(run):
    extras = {
        "client::display": {"contentType": "text/markdown"},
        "client::notification": {
            "click": {"url": "https://a.test"},
            "bigImageUrl": "https://b/(1)",
        },
        "android::action": {},
    }
    async with run() as daemon:
        post = daemon.sender.post
        reply = await post("/message", json={"message": "Hi", "extras": extras}, headers=AUTH)
        event = await latest(daemon)
        empty = await post("/message", json={"title": "Hi"}, headers=AUTH)
        by_cookie = await post("/message", headers={"Cookie": f"gotify-client-token={TOKEN}"})
    assert reply.json()["extras"] == extras
    assert (event["title"], event["format"], event["url"]) == ("nas", "markdown", "https://a.test")
    assert event["body"] == "Hi\n\n[Image](https://b/%281%29)"
    assert "android::action" in event["note"]
    assert empty.json() == {
        "error": "Bad Request",
        "errorCode": 400,
        "errorDescription": "Field 'message' is required",
    }
    assert by_cookie.json()["errorCode"] == 401


async def test_apprise_urls_choose_nothing_and_are_not_stored(run, provider):
    document = {"body": "<p>Disk <b>full</b></p>", "format": "html", "type": "failure"}
    document |= {"urls": "mailto://me:hidden@example.org", "tag": "a, b"}
    document |= {"attach": ["https://example.org/1", {"filename": "log.txt", "base64": ""}]}
    async with run() as daemon:
        reply = await daemon.sender.post("/notify/", json=document, headers=AUTH)
        await daemon.settle()
        event = await latest(daemon)
    assert event["body"] == "Disk full\n\nAttachment: https://example.org/1"
    assert (event["priority"], event["tags"]) == ("high", ["a", "b"])
    assert ("urls" in event["note"], event["attachments"][0]["name"]) == (True, "log.txt")
    assert "hidden" not in json.dumps(event)
    assert [level for level, _, _ in reply.json()["details"]] == ["INFO", "WARNING"]
    assert [each.address for each in provider.sent] == ["desk"]


async def test_apprise_takes_fields_from_elsewhere_in_a_foreign_body(run):
    path = f"/notify/{TOKEN}?:subject=title&:items[0].text=body&:type=warning&tag=a"
    async with run() as daemon:
        await daemon.sender.post(path, json={"subject": "S", "items": [{"text": "T"}], "type": 7})
        assert await latest(daemon, "title", "body", "priority", "tags") == (
            "S",
            "T",
            "high",
            ["a"],
        )
        empty = await daemon.sender.post(f"/notify/{TOKEN}", data={"type": "info"})
    assert (empty.status_code, empty.json()) == (400, {"error": "the message has no text"})


async def test_slack_text_loses_its_escapes_also_in_the_legacy_form(run):
    post = {"text": "<!channel> a &lt;b&gt; &amp;lt; <https://example.org|here>", "channel": "#ops"}
    async with run() as daemon:
        reply = await daemon.sender.post(SLACK, data={"payload": json.dumps(post)})
        body, tags = await latest(daemon, "body", "tags")
    assert (reply.content, reply.headers["content-type"]) == (b"ok", "text/plain; charset=utf-8")
    assert (body, tags) == ("@channel a <b> &lt; here (https://example.org)", ["#ops"])


async def test_slack_blocks_inside_an_attachment(run):
    def text(words):
        return {"type": "mrkdwn", "text": words}

    buttons = [{"type": "button", "text": text("Visit"), "url": "https://example.org"}]
    blocks = [
        {"type": "header", "text": text("Site down")},
        {"type": "section", "fields": [text("Timeout"), text("12:00")]},
        {"type": "actions", "elements": [*buttons, {"type": "button", "text": text("Ack")}]},
    ]
    post = {"text": "Site down", "attachments": [{"color": "#e01e5a", "blocks": blocks}]}
    async with run() as daemon:
        await daemon.sender.post(SLACK, json=post)
        *read, note = await latest(daemon, "title", "body", "url", "note")
    assert read == ["Site down", "Timeout\n12:00", "https://example.org"]
    assert "buttons" in note


async def test_slack_attachments_with_the_same_text_each_keep_it(run):
    states = {"web-1": "is down", "web-2": "is up", "web-3": "is down"}
    post = {"attachments": [{"title": title, "text": text} for title, text in states.items()]}
    async with run() as daemon:
        await daemon.sender.post(SLACK, json=post)
        title, body = await latest(daemon, "title", "body")
    assert [title, *body.split("\n\n")] == [text for pair in states.items() for text in pair]


async def test_slacks_errors_are_its_codes(run):
    async with run() as daemon:
        assert (await daemon.sender.post(SLACK, json={})).text == "no_text"
        assert (await daemon.sender.post("/hooks/wrong", json={})).text == "invalid_token"
        broken = await daemon.sender.post(SLACK, json={"blocks": 1})
    assert (broken.status_code, broken.text) == (400, "invalid_payload")
    assert broken.headers["Tidings-Error"].startswith("blocks: ")
