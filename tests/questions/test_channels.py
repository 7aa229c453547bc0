"""Buttons on each built-in channel, through the daemon and against its stand-in."""

import re

import pytest

from tests.questions.support import LOGS, YES_NO, answer, ask, state
from tests.support.files import PNG, inline
from tests.support.providers import drain, links_in, run_with_providers

pytestmark = pytest.mark.sqlite_only


def in_chat(tg, chat):
    return [message for message in tg.received if message.chat_id == str(chat)]


def code_of(message, label="Yes"):
    return next(each["callback_data"] for each in message.buttons if each["text"] == label)


async def test_a_press_in_telegram_shows_everywhere(site):
    async with run_with_providers(site, receive=True) as daemon:
        mail, tg, push, _ = vars(daemon.at).values()
        await daemon.post("/v1/recipients/ben/push-subscriptions", push.subscribe())
        event = await ask(daemon, actions=[*YES_NO, LOGS])
        buttons = re.findall(r'class="button" href="([^"]+)"[^>]*>(\w+)<', mail.received[0].html)
        assert [label for _, label in buttons] == ["Yes", "No", "Logs"]
        assert all(f"{label}: {url}" in mail.received[0].text for url, label in buttons)
        asked = push.received[0].payload
        assert [each["title"] for each in asked["actions"]] == ["Yes", "No", "Logs"]

        [to_ana], [to_ben] = in_chat(tg, 1001), in_chat(tg, 1002)
        assert await tg.press(code_of(to_ana), by=1001) == "Ana answered: Yes"
        assert await tg.press(code_of(to_ben, "No"), by=1002) == "Ana answered: Yes"
        await drain(daemon)
        assert await state(daemon, event, "answer", "by", "channel") == ("yes", "ana", "tg")
    assert [(m.text, m.buttons) for m in tg.received] == [
        ("Deploy?\n\nAna answered: Yes", [{"text": "Logs", "url": LOGS["url"]}])
    ] * 2
    closed = push.received[1].payload
    assert (closed["tag"], closed["renotify"], closed["body"]) == (
        asked["tag"],
        False,
        "Ana answered: Yes",
    )
    assert (len(closed["actions"]), len(mail.received)) == (1, 2)


async def test_in_a_group_not_everyone_may_press(site):
    async with run_with_providers(site, receive=True, channels={"tg": {"to": ["-100"]}}) as daemon:
        tg = daemon.at.tg
        await daemon.put("/v1/recipients/team", {"addresses": {"tg": "-200"}})
        to_people = await ask(daemon, ["team", "ben"], channels="tg")
        to_the_group = await ask(daemon, None, channels="tg")
        [theirs], [own], [private] = in_chat(tg, -200), in_chat(tg, -100), in_chat(tg, 1002)
        for message, presser in [(theirs, 666), (theirs, 1001), (own, 666), (private, 1001)]:
            assert (
                await tg.press(code_of(message), by=presser) == "You were not asked this question."
            )
        assert await tg.press(code_of(own)[:-1], by=1001) == "This button no longer works."
        await tg.press(code_of(theirs), by=1002)
        await tg.press(code_of(own), by=1001)
        assert [await state(daemon, each, "by") for each in (to_people, to_the_group)] == [
            ("ben",),
            ("ana",),
        ]


@pytest.mark.parametrize(
    "fields",
    [
        {"attachments": [inline("cam.png", PNG), inline()]},
        {"attachments": [inline("cam.png", PNG)], "body": "x" * 1000},
        {"body": "word " * 1200 + "end"},
    ],
    ids=["caption", "too long a caption", "two parts"],
)
async def test_without_receiving_they_are_links_and_any_message_is_edited(site, fields):
    async with run_with_providers(site) as daemon:
        event = await ask(daemon, ["ben"], channels="tg", **fields)
        await drain(daemon)
        [asking] = [message for message in daemon.at.tg.received if message.buttons]
        await daemon.http.post(*links_in(asking.buttons[1]["url"], "answer"))
        await drain(daemon)
        assert await state(daemon, event) == ("answered", "no", "ben")
    [edited] = [message for message in daemon.at.tg.received if message.edits]
    assert (edited.text, edited.buttons) == (f"{asking.text}\n\nBen answered: No", [])
    assert len(daemon.at.tg.received) == 2


async def test_a_link_that_telegram_refuses_as_a_button_is_text(site):
    async with run_with_providers(site, server={"public_url": "http://nas:8470"}) as daemon:
        tg = daemon.at.tg
        await ask(
            daemon, ["ana"], channels="tg", actions=[*YES_NO, {"label": "Call", "url": "tel:1"}]
        )
        tg.answer_next(400, "Bad Request: BUTTON_URL_INVALID")
        await ask(daemon, ["ben"], channels="tg", actions=[LOGS])
    first, second = tg.received
    assert re.fullmatch(
        r"Deploy\?\n\nAnswer \(Yes / No\) \(http://nas:8470/app/answer/\S+\)\nCall \(tel:1\)",
        first.text,
    )
    assert (first.buttons, second.buttons, second.entities[-1]["url"]) == ([], [], LOGS["url"])


async def test_without_a_public_url_mail_says_where_to_answer(site):
    async with run_with_providers(site, server={}) as daemon:
        event = await ask(daemon, ["ana"])
        [mail] = daemon.at.mail.received
        assert all("Answer in your inbox (Yes / No)." in part for part in (mail.text, mail.html))
        assert await answer(daemon, "ana", event, "yes") == 200


async def test_a_layout_from_before_buttons_gets_them_in_its_body(site):
    (site.folder / "layout.html").write_text("<main>{{ body }}</main>")
    server = {"public_url": "http://notify.test", "mail_template": "layout.html"}
    async with run_with_providers(site, server=server) as daemon:
        await ask(daemon, ["ana"], channels="mail", actions=[*YES_NO, LOGS | {"label": "<b>"}])
        [mail] = daemon.at.mail.received
    assert (len(links_in(mail.html, "answer")), "&lt;b&gt;</a>" in mail.html) == (1, True)


async def test_a_push_with_no_room_for_its_buttons_opens_their_page(site):
    long = {"label": "Logs", "url": "https://example.org/" + "x" * 5000}
    async with run_with_providers(site) as daemon:
        await daemon.post("/v1/recipients/ana/push-subscriptions", daemon.at.push.subscribe())
        await ask(
            daemon,
            ["ana"],
            channels="push",
            actions=[*YES_NO, long],
            url=long["url"],
            body="é" * 9000,
        )
        payload = daemon.at.push.received[0].payload
        page = await daemon.http.get(*links_in(payload["url"], "answer"))
    assert ("actions" in payload, page.text.count("<form"), long["url"] in page.text) == (
        False,
        2,
        True,
    )
