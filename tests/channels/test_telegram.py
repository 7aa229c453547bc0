"""Sending: settings, addresses, what arrives, and how Telegram's answers are read."""

import logging
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import ValidationError

from daemon.channels import (
    Acknowledgement,
    ChannelContext,
    ChannelSettings,
    OutcomeKind,
    Priority,
    Scope,
)
from daemon.channels.telegram import TelegramChannel, TelegramSettings
from daemon.testing.faults import Fault
from daemon.testing.harness import make_message, open_channel
from daemon.testing.telegram import TelegramStandIn

LONG = "\n\n".join(f"Paragraph {number}. " + "word " * 300 for number in range(6)).strip()


@pytest.fixture
async def telegram():
    async with TelegramStandIn("123456:very-private-token") as stand_in:
        yield stand_in


@pytest.fixture
async def channel(telegram):
    async with open_channel(TelegramChannel, telegram.settings) as channel:
        channel.pacer.clock = iter(range(10**6)).__next__  # every look finds a second gone by
        yield channel


async def deliver(channel, message, address="1001"):
    """Call `send` as the queue does, until it stops saying `partly_sent`."""
    while (outcome := await channel.send(message, address)).kind is OutcomeKind.PARTLY_SENT:
        message = replace(message, progress=outcome.progress)
    return outcome


def styled(received):
    return [(e["type"], received.words(e), e.get("url")) for e in received.entities]


def test_the_defaults_are_telegrams_limits():
    settings = TelegramSettings(token="123456:abc")
    assert (settings.chat_rate, settings.group_rate, settings.rate) == ((1, 1), (20, 60), (30, 1))
    assert settings.ordered
    assert not settings.receive


@pytest.mark.parametrize("token", ["123:hush\n", "123: hush", "123:hush\x00", "123:\u200bhush"])
def test_a_token_with_stray_characters_is_refused_without_being_shown(token):
    with pytest.raises(ValidationError, match="must not contain spaces") as caught:
        TelegramSettings(token=token)
    assert "hush" not in str(caught.value)


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "telegram.md").read_text()
    own = TelegramSettings.model_fields.keys() - ChannelSettings.model_fields.keys()
    assert [name for name in own if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("written", "usual"),
    [(" 1001 ", "1001"), ("-1001234:7", "-1001234:7"), ("-5:1", "-5"), ("@Ops_News", "@ops_news")],
)
async def test_an_address_has_one_spelling(channel, written, usual):
    assert channel.check_address(written) == usual


@pytest.mark.parametrize("address", ["", "ana", "0", "1:", "1:0", "1:2:3", "@a", "١٢", "9" * 30])
async def test_a_malformed_address_is_refused_before_any_request(channel, telegram, address):
    with pytest.raises(ValueError, match="CHAT:TOPIC"):
        channel.check_address(address)
    assert (await channel.send(make_message(), address)).kind is OutcomeKind.REJECTED
    assert telegram.calls == []


async def test_starting_and_closing_need_no_network(telegram):
    async with open_channel(TelegramChannel, telegram.settings | {"receive": True}) as channel:
        assert channel.can_connect
    assert telegram.calls == []


async def test_a_message_has_a_bold_title_its_body_and_a_link_without_preview(channel, telegram):
    message = make_message("🎉 Done", "All saved.", link="https://example.org/1")
    outcome = await channel.send(message, "1001")
    (received,) = telegram.received
    assert (outcome.kind, outcome.detail) == (OutcomeKind.SENT, "message 1")
    assert (received.chat_id, received.text) == ("1001", "🎉 Done\n\nAll saved.\n\nOpen")
    assert styled(received) == [("bold", "🎉 Done", None), ("text_link", "Open", message.link)]
    assert not received.previews_links


async def test_a_text_body_arrives_as_written_without_a_derived_title(channel, telegram):
    body = "*a* _b_ [c](d) <b>&amp;</b> `e` \\ 1+1=2 %20\n  ~ # > | { } . !"
    await channel.send(make_message("*a* _b_", body, title_is_derived=True), "1001")
    assert (telegram.received[0].text, telegram.received[0].entities) == (body, [])


async def test_markdown_becomes_entities(channel, telegram):
    body = "😀 **b** *i* ~~s~~ `c` [`l`](https://example.org)\n\n> q\n\n```\np\n```"
    await channel.send(make_message("T", body, markdown=True), "1001")
    assert styled(telegram.received[0])[1:] == [
        ("bold", "b", None),
        ("italic", "i", None),
        ("strikethrough", "s", None),
        ("code", "c", None),
        ("text_link", "l", "https://example.org"),
        ("blockquote", "q", None),
        ("pre", "p", None),
    ]


async def test_terminal_output_and_broken_unicode_stay_legible(channel, telegram):
    body = "\x1b[1;31mfailed\x1b[0m\tsda\r\n10%\r20%\u2028nul\x00here \ud83d"
    await channel.send(make_message("T\udc00", body), "1001")
    assert telegram.received[0].text == "T\ufffd\n\nfailed  sda\n10%\n20%\nnul here \ufffd"


async def test_a_message_with_nothing_visible_is_rejected_before_any_request(channel, telegram):
    outcome = await channel.send(make_message("\u200b", " \x1b[0m\n"), "1001")
    assert (outcome.kind, telegram.calls) == (OutcomeKind.REJECTED, [])


@pytest.mark.parametrize(
    "url",
    [
        "http://localhost:3000/a",
        "http://nas/",
        "http://example.org:0/",
        "http://example.org:70000/",
        "http://[:::]/",
        "mailto:ana@example.org",
        "myapp://orders/1",
    ],
)
async def test_a_link_that_telegram_would_refuse_is_shown_as_text(channel, telegram, url):
    message = make_message("T", "", link=url)
    body = make_message(body="[here](http://nas/x) **now**", markdown=True).body
    await channel.send(replace(message, body=body), "1001")
    assert len(telegram.calls) == 1
    assert telegram.received[0].text == f"T\n\nhere (http://nas/x) now\n\n{url}"
    assert styled(telegram.received[0]) == [("bold", "T", None), ("bold", "now", None)]


@pytest.mark.parametrize("url", ["http://192.168.1.5/", "http://[fd00::1]:80/", "https://é.fr?a"])
async def test_unusual_but_valid_links_are_entities(channel, telegram, url):
    await channel.send(make_message(link=url), "1001")
    assert styled(telegram.received[0])[-1] == ("text_link", "Open", url)


@pytest.mark.parametrize(
    "words", ["entity URL 'https://a.b' is invalid: Wrong HTTP URL", "ENTITIES_TOO_LONG"]
)
async def test_refused_entities_cost_the_styles_and_not_the_message(channel, telegram, words):
    telegram.answer_next(400, f"Bad Request: {words}")
    outcome = await channel.send(make_message("T", "B", link="https://a.b"), "1001")
    assert outcome.kind is OutcomeKind.SENT
    assert telegram.received[0].text == "T\n\nB\n\nOpen (https://a.b)"


@pytest.mark.parametrize(("count", "path"), [(250, ""), (30, "x" * 900)])
async def test_no_link_is_lost_to_the_limits_on_entities(channel, telegram, count, path):
    urls = [f"https://example.org/{path}{number}" for number in range(count)]
    await deliver(
        channel, make_message("T", " ".join(f"*a* [b]({u})" for u in urls), markdown=True)
    )
    assert [e["url"] for part in telegram.received for e in part.entities if "url" in e] == urls


async def test_topics_are_named_except_the_general_one(channel, telegram):
    for address in "-1001234:7", "-1001234:1", "@ops_news":
        await channel.send(make_message(), address)
    assert [(r.chat_id, r.thread_id) for r in telegram.received] == [
        ("-1001234", 7),
        ("-1001234", None),
        ("@ops_news", None),
    ]


async def test_only_low_priority_is_silent(channel, telegram):
    for priority in Priority:
        await channel.send(make_message(priority=priority), "1001")
    assert [received.silent for received in telegram.received] == [True, False, False, False]


async def test_a_retry_does_not_repeat_the_parts_already_sent(channel, telegram):
    message = make_message("T", LONG)
    first = await channel.send(message, "1001")
    assert (first.kind, first.detail) == (OutcomeKind.PARTLY_SENT, "message 1, part 1 of 3")
    message = replace(message, progress=first.progress)
    telegram.answer_next(502, "Bad Gateway")
    assert (await channel.send(message, "1001")).kind is OutcomeKind.CHANNEL_FAULT
    async with open_channel(TelegramChannel, telegram.settings) as restarted:
        restarted.pacer.clock = channel.pacer.clock
        assert (await deliver(restarted, message)).kind is OutcomeKind.SENT
    assert " \n\n".join(received.text for received in telegram.received) == f"T\n\n{LONG}"


async def test_a_text_that_has_changed_starts_over(channel, telegram):
    first = await channel.send(make_message("Hello", LONG), "1001")
    await channel.send(make_message("Bonjour", LONG, progress=first.progress), "1001")
    assert telegram.received[1].text.startswith("Bonjour")


async def test_beyond_max_parts_the_middle_is_cut_and_the_link_kept(channel, telegram):
    await deliver(
        channel,
        make_message("T", f"{LONG * 10} **FATAL**", markdown=True, link="https://example.org"),
    )
    assert len(telegram.received) == channel.settings.max_parts
    assert telegram.received[-1].text.endswith("FATAL\n\nOpen")
    assert telegram.received[-1].text.count("\n[…]\n") == 1
    assert [style[:2] for style in styled(telegram.received[-1])] == [
        ("bold", "FATAL"),
        ("text_link", "Open"),
    ]


@pytest.mark.parametrize("path", ["", "x" * 900])
async def test_a_cut_for_too_many_links_keeps_the_last_ones(channel, telegram, path):
    links = " ".join(f"[b](https://example.org/{path}{number})" for number in range(700))
    await deliver(channel, make_message("T", links, markdown=True))
    last = telegram.received[-1]
    assert "[…]" in last.text
    assert last.entities[-1]["url"] == f"https://example.org/{path}699"
    assert len(last.entities) == last.text.count("b")


async def test_the_button_needs_no_url(telegram):
    message = make_message(acknowledgement=Acknowledgement("Acknowledge", None, "code"))
    async with open_channel(TelegramChannel, telegram.settings | {"receive": True}) as channel:
        await channel.send(message, "1001")
    assert telegram.received[0].buttons == [{"text": "Acknowledge", "callback_data": "code"}]


async def test_a_full_digest_is_one_message(channel):
    digest = make_message("t" * 250, "x" * channel.digest_bytes, link="http://nas/" + "x" * 250)
    assert (await channel.send(digest, "1001")).kind is OutcomeKind.SENT


def test_the_preview_shows_parts_and_link_targets():
    channel = TelegramChannel(TelegramSettings(token="123456:abc"), ChannelContext("test"))
    assert channel.preview(make_message("T", "B", link="https://a.b")) == (
        "T\n\nB\n\nOpen (https://a.b)"
    )
    assert "--- part 3 of 3 ---\nParagraph 4." in channel.preview(make_message("T", LONG))


async def test_a_migrated_group_gets_the_message_at_once(channel, telegram):
    telegram.migrate(-42, -1009876543210)
    outcome = await channel.send(make_message(), "-42")
    assert (outcome.kind, outcome.new_address) == (OutcomeKind.SENT, "-1009876543210")
    assert [received.chat_id for received in telegram.received] == ["-1009876543210"]


async def test_the_new_address_is_reported_even_if_the_resend_fails(channel, telegram):
    telegram.migrate(-42, -43)
    telegram.migrate(-43, -42)
    outcome = await channel.send(make_message(), "-42")
    assert (outcome.kind, outcome.new_address) == (OutcomeKind.TRY_LATER, "-43")
    assert len(telegram.calls) == 2


@pytest.mark.parametrize(
    ("status", "words", "kind", "hint"),
    [
        (403, "Forbidden: bot was blocked by the user", "address_gone", "press Start"),
        (403, "Forbidden: bot can't initiate conversation with a user", "address_gone", "Start"),
        (403, "Forbidden: user is deactivated", "address_gone", "`to`"),
        (403, "Forbidden: the bot can't send messages to the bot", "address_gone", "`to`"),
        (403, "Forbidden: bot was kicked from the supergroup chat", "address_gone", "add the bot"),
        (403, "Forbidden: bot is not a member of the channel chat", "address_gone", "add the bot"),
        (403, "Forbidden: the group chat was deleted", "address_gone", "`to`"),
        (400, "Bad Request: chat not found", "address_gone", "discover"),
        (400, "Bad Request: private chat not found", "address_gone", "discover"),
        (400, "Bad Request: message thread not found", "rejected", "discover"),
        (400, "Bad Request: message is too long", "rejected", ""),
        (400, "Logged out", "channel_fault", "`api_url`"),
        (400, "Bad Request: FROZEN_METHOD_INVALID", "channel_fault", "frozen"),
        (400, "Bad Request: invalid value 'chat not found'", "rejected", ""),
        (400, "Bad Request: not enough rights to send text messages", "try_later", "let the bot"),
        (400, "Bad Request: have no write access to the chat", "try_later", "let the bot"),
        (400, "Bad Request: need administrator rights in the channel chat", "try_later", "admin"),
        (400, "Bad Request: CHAT_WRITE_FORBIDDEN", "try_later", "let the bot"),
        (400, "Bad Request: TOPIC_CLOSED", "try_later", "reopen"),
        (403, "Forbidden: something new", "try_later", "may post"),
        (401, "Unauthorized", "channel_fault", "`token`"),
        (404, "Not Found", "channel_fault", "`api_url`"),
        (429, "Too Many Requests", "throttled", "`chat_rate`"),
        (500, "Internal Server Error", "channel_fault", ""),
    ],
)
async def test_each_answer_is_blamed_on_the_right_party(
    channel, telegram, status, words, kind, hint
):
    telegram.answer_next(status, words)
    outcome = await channel.send(make_message(), "1001")
    assert (outcome.kind, outcome.detail) == (kind, f"HTTP {status} {words}")
    assert hint in outcome.hint
    assert (outcome.wait, outcome.uncertain) == (None, False)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (403, "<h1>Forbidden: bot was blocked by the user</h1>"),
        (403, '{"message": "Forbidden"}'),
        (400, "<h1>Bad Request</h1>"),
        (302, ""),
        (200, "<h1>Sign in to the guest network</h1>"),
        (200, '{"ok": true}'),
        (200, "[]"),
    ],
)
async def test_an_answer_that_is_not_telegrams_is_a_channel_fault(channel, telegram, status, body):
    telegram.answer_next_raw(status, body)
    outcome = await channel.send(make_message(), "1001")
    assert (outcome.kind, outcome.uncertain) == (OutcomeKind.CHANNEL_FAULT, status == 200)
    assert "`api_url`" in outcome.hint


async def test_retry_after_is_the_addresss_wait_however_long(channel, telegram):
    telegram.answer_next(429, "Too Many Requests: retry after 1209600", retry_after=1209600)
    outcome = await channel.send(make_message(), "1001")
    assert (outcome.kind, outcome.wait, outcome.scope) == ("throttled", 1209600, Scope.ADDRESS)


async def test_a_cut_line_is_uncertain_and_a_refused_connection_is_not(channel, telegram):
    telegram.fault = Fault.CUT
    cut = await channel.send(make_message(), "1001")
    await telegram.stop()
    refused = await channel.send(make_message(), "1001")
    assert (cut.kind, cut.uncertain, len(telegram.received)) == ("channel_fault", True, 1)
    assert (refused.kind, refused.uncertain) == ("channel_fault", False)


async def test_the_only_timeout_is_the_channels(telegram):
    telegram.fault = Fault.HANG
    async with open_channel(TelegramChannel, telegram.settings | {"timeout": "50ms"}) as channel:
        outcome = await channel.send(make_message(), "1001")
        assert channel.context.http.timeout.read is None
    assert (outcome.kind, outcome.uncertain) == (OutcomeKind.CHANNEL_FAULT, True)
    assert "`timeout`" in outcome.hint


async def test_a_token_cannot_change_the_requests_path(telegram):
    telegram.token = "1:a?b#c%d{token}"
    async with open_channel(TelegramChannel, telegram.settings) as channel:
        assert (await channel.send(make_message(), "1001")).kind is OutcomeKind.SENT


async def test_the_token_is_in_no_outcome_and_no_log(telegram, caplog):
    caplog.set_level(logging.DEBUG)
    telegram.answer_next_raw(404, f"<p>No /bot{telegram.token}/sendMessage here</p>")
    telegram.answer_next_raw(200, f"/bot{telegram.token.replace(':', '%3a')}/sendMessage")
    telegram.answer_next(401, f"Unauthorized: {telegram.token}")
    async with open_channel(TelegramChannel, telegram.settings) as channel:
        outcomes = [await channel.send(make_message(), str(chat)) for chat in range(1, 5)]
    assert "sendMessage" in caplog.text
    assert "very-private-token" not in f"{outcomes} {caplog.text}"
