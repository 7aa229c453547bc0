"""The link and the button in a message, through the real channels and their stand-ins."""

import re

import httpx
import pytest

from daemon.catalog.languages import OWN_LANGUAGES
from daemon.testing.smtp import SmtpStandIn
from daemon.testing.telegram import TelegramStandIn
from daemon.testing.webhook import WebhookStandIn
from daemon.web.page_context import page_words
from tests.timing.support import HOUR, person, step_states

ROUTE = {
    "types": "alert",
    "to": "ana",
    "channels": "chat",
    "escalate": [{"after": "2h", "to": "lea"}],
}


@pytest.fixture(autouse=True)
def alerts_escalate(site, run, free_tcp_port):
    here = f"127.0.0.1:{free_tcp_port}"
    site.configure(routes=[ROUTE], server={"listen": here, "public_url": f"http://{here}"})


@pytest.fixture
async def browser():
    async with httpx.AsyncClient(trust_env=False) as client:
        yield client


@pytest.fixture
async def telegram():
    async with TelegramStandIn() as stand_in:
        yield stand_in


def over(channel, address, **fields):
    ana = {"addresses": {"chat": address}} | fields
    return {"channels": {"chat": channel}, "recipients": {"ana": ana}}


async def acknowledged_by(daemon, event):
    return (await daemon.get(f"/v1/events/{event}"))["acknowledged_by"]


async def test_the_link_in_a_mail_changes_nothing_until_its_button_is_pressed(run, browser):
    async with SmtpStandIn() as smtp, run(**over(smtp.settings, "ana@example.org")) as daemon:
        event = await daemon.send("Disk <b>full</b>", type="alert")
        await daemon.send("No escalation", to="ana")
        text, html, *plain = (
            received.message.get_body((kind,)).get_content()
            for received in smtp.received
            for kind in ("plain", "html")
        )
        [url] = re.findall(r"^Acknowledge: (\S+)", text, re.MULTILINE)
        assert f'href="{url}"' in html
        assert "Acknowledge" not in "".join(plain)

        page = (await browser.get(url)).text
        assert "Disk &lt;b&gt;full" in page
        assert f'<form method="post" action="{httpx.URL(url).path}">' in page
        assert (await browser.head(url)).is_success
        assert await step_states(daemon, event) == ["waiting"]

        for response in (await browser.post(url), await browser.post(url), await browser.get(url)):
            assert "<h1>Acknowledged</h1>" in response.text
            assert "<form" not in response.text
        assert await step_states(daemon, event) == ["acknowledged"]
        assert await acknowledged_by(daemon, event) == "ana"


async def test_the_page_speaks_the_readers_language(run, chat, browser):
    async with run() as daemon:
        await daemon.put("/v1/recipients/eve", person("eve"))
        await daemon.send("Down", type="alert", to="eve", channels="chat")
        [url] = [t.message.acknowledgement.url for t in chat.sent if t.address == "@eve"]
        for language in OWN_LANGUAGES:
            await daemon.put("/v1/recipients/eve", {"language": language})
            assert page_words(language).table["acknowledge_ask"] in (await browser.get(url)).text


async def test_a_digests_link_acknowledges_all_that_is_in_it(run, chat, browser):
    async with run(recipients={"ana": person("ana", quiet_hours="11:00-12:00")}) as daemon:
        events = [await daemon.send(title, type="alert") for title in "AB"]
        await daemon.advance(HOUR)
        [digest] = chat.sent
        await browser.post(digest.message.acknowledgement.url)
        assert [await acknowledged_by(daemon, event) for event in events] == ["ana", "ana"]


async def test_a_damaged_link_or_one_for_something_else_is_a_page_that_says_so(run, chat, browser):
    async with run() as daemon:
        event = await daemon.send("Down", type="alert")
        message = chat.sent[0].message
        url, other = message.acknowledgement.url, message.unsubscribe_url
        for wrong in (url[:-1], f"{url}é", other.replace("/unsubscribe/", "/ack/")):
            for response in (await browser.get(wrong), await browser.post(wrong)):
                assert (response.status_code, "does not work" in response.text) == (404, True)
        assert await step_states(daemon, event) == ["waiting"]


async def test_a_receiving_bot_has_a_button_on_the_last_part_and_answers_every_press(run, telegram):
    async with run(**over(telegram.settings | {"receive": True}, "1001", language="de")) as daemon:
        event = await daemon.send("Down", body="long " * 1000, type="alert")
        await daemon.advance(1)
        first, last = telegram.received
        [button] = last.buttons
        assert (first.buttons, button["text"]) == ([], "Bestätigen")
        assert not any(entity["type"] == "text_link" for entity in last.entities)
        assert await telegram.press("stale") == "This button no longer works."
        assert await acknowledged_by(daemon, event) is None
        for _ in range(2):
            assert await telegram.press(button["callback_data"]) == "Bestätigt."
        assert await acknowledged_by(daemon, event) == "ana"
        polls = [fields for method, fields in telegram.calls if method == "getUpdates"]
        assert all("callback_query" in poll["allowed_updates"] for poll in polls)


async def test_a_bot_that_does_not_receive_links_to_the_page(run, telegram, browser):
    tables = {"channels": {"chat": telegram.settings | {"to": "-1001"}}, "recipients": {}}
    route = {"channels": "chat", "escalate": ROUTE["escalate"]}
    async with run(**tables, routes=[route]) as daemon:
        event = await daemon.send("Down", type="alert")
        [message] = telegram.received
        link = message.entities[-1]
        assert (message.buttons, message.words(link)) == ([], "Acknowledge")
        await browser.post(link["url"])
        assert await acknowledged_by(daemon, event) == "channel chat"


async def test_a_groups_window_outlasts_a_restart(run, telegram):
    group = telegram.settings | {"group_rate": "1/h"}
    for topic in (7, 8):
        async with run(
            channels={"chat": group | {"to": f"-1001:{topic}"}}, recipients={}
        ) as daemon:
            event = await daemon.send("Hello", channels="chat")
            [delivery] = await daemon.deliveries(event)
    assert (len(telegram.received), delivery["attempts"][0]["outcome"]) == (1, "throttled")


async def test_a_webhook_and_apprise_are_given_the_link(run, browser):
    async with WebhookStandIn() as hook, WebhookStandIn() as service:
        apprise = {"type": "apprise", "urls": [service.url.replace("http", "json")]}
        channels = {"hook": hook.settings, "apprise": apprise}
        routes = [{"escalate": ROUTE["escalate"]}]
        async with run(channels=channels, recipients={}, routes=routes) as daemon:
            event = await daemon.send("Down", body="The disk is full.")
            text = service.received[0].json["message"]
            assert re.fullmatch(r"Acknowledge: \S+/app/ack/\S+\s+The disk is full\.", text)
            await browser.post(hook.received[0].json["acknowledge_url"])
            assert await acknowledged_by(daemon, event) == "channel hook"
