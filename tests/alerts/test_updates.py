"""`replaces`, through the queue and on each kind of channel."""

import pytest

from daemon.channels import Outcome
from daemon.testing.push import PushStandIn
from daemon.testing.smtp import SmtpStandIn
from daemon.testing.telegram import TelegramStandIn
from daemon.testing.webhook import WebhookStandIn
from tests.alerts.support import fire, resolve, told
from tests.inbox.test_stream import tab
from tests.support.people import replay
from tests.support.scripted import FAULT, scripted
from tests.support.site import bearer, eventually
from tests.timing.support import HOUR, MINUTE, inbox, session

TO_ANA = {"to": "ana", "channels": "mail"}


def only(channel, address):
    recipients = {"ana": {"addresses": {"out": address} if address else {}}}
    return {"channels": {"out": channel}, "recipients": recipients, "routes": [{"to": "ana"}]}


async def test_a_plugin_sends_again_and_is_given_what_its_first_send_returned(run, mail):
    mail.next += [Outcome.sent(provider_id="p1"), Outcome.sent(provider_id="p2")]
    async with run() as daemon:
        first = await daemon.send("One", **TO_ANA)
        await daemon.send("Two", replaces=first)
    async with run() as daemon:
        await daemon.send("Three", replaces=first)
    assert told(mail) == [("ana@", "One"), ("ana@", "Two"), ("ana@", "Three")]
    one, two, three = (each.message for each in mail.sent)
    assert (one.update, two.update.first_id, two.update.provider_id) == (None, one.id, "p1")
    assert (three.update.first_provider_id, three.update.provider_id) == ("p1", "p2")


async def test_an_update_takes_its_originals_place_in_the_queue(run, mail):
    async with run(channels={"chat": scripted(), "mail": scripted(concurrency=1)}) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        first = await daemon.send("Old", **TO_ANA)
        await daemon.send("Other", **TO_ANA)
        await daemon.send("New", replaces=first)
        await daemon.post("/v1/channels/mail/resume")
        await daemon.settle()
        assert await daemon.fate(first) == ("cancelled", "replaced")
    assert mail.titles == ["New", "Other"]
    assert mail.sent[0].message.update is None


async def test_an_update_keeps_the_time_of_a_scheduled_original(run, mail):
    async with run() as daemon:
        first = await daemon.send("Old", send_at=daemon.clock.now() + HOUR, **TO_ANA)
        await daemon.send("New", replaces=first)
        assert mail.sent == []
        await daemon.advance(HOUR)
    assert mail.titles == ["New"]


@pytest.mark.parametrize(
    ("outcome", "wanted"), [(Outcome.sent(), ["One", "Three"]), (FAULT, ["Three"])]
)
async def test_no_update_overtakes_a_send_under_way(run, mail, outcome, wanted):
    mail.hanging = True
    async with run() as daemon:
        first = await daemon.send("One", **TO_ANA)
        for title in ("Two", "Three"):
            await daemon.send(title, replaces=first)
        assert mail.tried_titles == ["One"]
        mail.release_all(outcome)
        await daemon.advance(HOUR)
        await daemon.advance(HOUR)
    assert mail.titles == wanted


async def test_a_replay_does_not_bring_back_an_older_text(run, mail):
    mail.next.append(Outcome.rejected("550"))
    async with run() as daemon:
        first = await daemon.send("One", **TO_ANA)
        await daemon.send("Two", replaces=first)
        await replay(daemon)
    assert mail.titles == ["Two"]


async def test_a_key_replaces_only_what_it_may_see(run):
    async with run(keys={"app": {"token": "the-apps-token", "role": "publish"}}) as daemon:
        others = await daemon.send("One", **TO_ANA)
        for named in (others, "1"):
            event = {"title": "Two", "replaces": named}
            reply = await daemon.http.post(
                "/v1/events", json=event, headers=bearer("the-apps-token")
            )
            assert (reply.status_code, "replaces" in reply.text) == (404, True)


async def test_the_inbox_item_changes_live(run):
    async with run() as daemon:
        first = await daemon.send("One", to="ana")
        [before] = await inbox(daemon, "ana")
        async with tab(daemon, await session(daemon, "ana"), count=1) as opened:
            await daemon.send("Two", replaces=first)
            assert await opened.next() == 'event: notifications.changed\ndata: {"count": 1}'
        [after] = await inbox(daemon, "ana")
    assert (after["id"], after["title"]) == (before["id"], "Two")


async def test_an_alert_is_one_inbox_item(run):
    async with run(routes=[{"to": "ana", "channels": "inbox"}]) as daemon:
        for step, title in [(fire, "91%"), (fire, "95%"), (resolve, "40%")]:
            await step(daemon, title)
            assert [item["title"] for item in await inbox(daemon, "ana")] == [title]


async def test_mail_is_threaded_under_the_first(run):
    async with SmtpStandIn() as smtp, run(**only(smtp.settings, "ana@example.org")) as daemon:
        first = await daemon.send("One")
        await daemon.send("Two", replaces=await daemon.send("Between", replaces=first))
        await fire(daemon)
        await resolve(daemon)
    one, between, two, firing, resolved = smtp.received
    for later, earlier in [(between, one), (two, one), (resolved, firing)]:
        assert later.message["In-Reply-To"] == earlier.message_id
        assert later.message["References"].split()[-1] == earlier.message_id
    assert (firing.message["In-Reply-To"], resolved.subject) == (None, "Disk fine")


async def test_a_channel_can_keep_the_first_subject(run):
    async with SmtpStandIn() as smtp:
        channel = smtp.settings | {"keep_subject": True}
        async with run(**only(channel, "ana@example.org")) as daemon:
            await fire(daemon)
            await resolve(daemon)
    assert [each.subject for each in smtp.received] == ["Disk full", "Re: Disk full"]
    assert "Disk fine" in smtp.received[1].text


async def test_web_push_replaces_by_tag_and_sounds_only_for_what_must_wake(run):
    async with PushStandIn() as push, run(**only(push.settings, None)) as daemon:
        await daemon.post("/v1/recipients/ana/push-subscriptions", push.subscribe())
        await fire(daemon, "91%")
        await fire(daemon, "95%")
        await fire(daemon, "99%", priority="critical")
        await resolve(daemon, "40%")
    shown = [(each.payload["title"], each.payload.get("renotify")) for each in push.received]
    assert shown == [("91%", None), ("99%", True), ("40%", False)]
    assert len({each.payload["tag"] for each in push.received}) == 1


async def test_a_webhook_learns_what_is_replaced(run):
    async with WebhookStandIn() as hook:
        tables = {"channels": {"out": hook.settings}, "routes": [{"channels": "out"}]}
        async with run(recipients={}, **tables) as daemon:
            await fire(daemon)
            await resolve(daemon)
    firing, resolved = (each.json for each in hook.received)
    assert (firing["replaces"], resolved["replaces"]) == (None, firing["id"])
    assert resolved["events"][0]["alert"] == {"status": "resolved", "keys": ["disk"]}


@pytest.fixture
async def telegram():
    async with TelegramStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def on_telegram(run, telegram):
    return run(**only(telegram.settings | {"chat_rate": "100/s"}, "1001"))


def chat_of(telegram):
    return [(each.text.splitlines()[0], each.edits, each.reply_to) for each in telegram.received]


async def test_telegram_edits_unless_somebody_must_be_woken(on_telegram, telegram):
    async with on_telegram as daemon:
        await fire(daemon, "91%")
        await daemon.advance(MINUTE)
        await fire(daemon, "95%")
        await daemon.advance(MINUTE)
        assert chat_of(telegram) == [("95%", 1, None)]
        await fire(daemon, "99%", priority="critical")
        await daemon.advance(MINUTE)
        await resolve(daemon, "40%")
        await eventually(lambda: chat_of(telegram) == [("95%", 1, None), ("40%", 1, 1)])


async def test_telegram_sends_anew_what_it_cannot_edit_but_not_a_mere_change(on_telegram, telegram):
    async with on_telegram as daemon:
        await fire(daemon, "91%")
        telegram.received.clear()
        await daemon.advance(MINUTE)
        changed = await fire(daemon, "95%")
        assert await daemon.fate(changed, channel="out") == ("skipped", "not_editable")
        await daemon.advance(MINUTE)
        await resolve(daemon, "40%")
        await daemon.advance(MINUTE)
    assert [title for title, *_ in chat_of(telegram)] == ["40%"]


@pytest.mark.parametrize(("priority", "wanted"), [(None, "Two"), ("low", "One")])
async def test_an_update_loses_no_urgent_message_to_a_channels_filter(run, mail, priority, wanted):
    mail.answer = FAULT
    async with run(channels={"chat": scripted(), "mail": scripted(min_priority="high")}) as daemon:
        first = await daemon.send("One", priority="critical", **TO_ANA)
        await daemon.send("Two", replaces=first, priority=priority)
        mail.answer = None
        await daemon.advance(MINUTE)
    assert [(each.message.title, each.message.priority) for each in mail.sent] == [
        (wanted, "critical")
    ]
