"""What arrives."""

import re
from email import charset
from email.header import decode_header, make_header

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from daemon.channels import OutcomeKind, Priority
from daemon.channels.email import EmailChannel
from daemon.channels.email.mime import Composer
from daemon.model.mailbox import Mailbox
from daemon.model.message import Letter
from daemon.testing.harness import make_message, open_channel
from daemon.testing.smtp import ReceivedMail, SmtpStandIn

ANA = "ana@example.org"
AWKWARD = ["\r", "\n", " ", ".", "\0", "=?", "?=", "--=_tidings", "é", "😀", '"', "\\", "x" * 67]
texts = st.text() | st.lists(st.sampled_from(AWKWARD), max_size=30).map("".join)


async def deliver(message, address=ANA, **settings):
    async with (
        SmtpStandIn() as server,
        open_channel(EmailChannel, server.settings | settings) as channel,
    ):
        outcome = await channel.send(message, address)
    assert outcome.kind is OutcomeKind.SENT, outcome
    [mail] = server.received
    return mail


def compose(message):
    raw = Composer(Mailbox("", "tidings@example.org"), None).compose(message, ANA)
    return ReceivedMail("", [], raw, "")


async def test_a_mail_has_both_parts_and_says_that_it_is_automatic():
    message = make_message("Done", "**42** files", markdown=True, language="pt-BR")
    mail = await deliver(message, reply_to="Help <help@example.org>")
    assert (mail.sender, mail.recipients) == ("tidings@example.org", [ANA])
    assert (mail.text, mail.html) == (message.letter.text, message.letter.html)
    assert mail.message.get_content_type() == "multipart/alternative"
    assert {name: mail.message[name] for name in mail.message if name != "Content-Type"} == {
        "To": ANA,
        "From": "Tidings <tidings@example.org>",
        "Reply-To": "Help <help@example.org>",
        "Subject": "Done",
        "Date": "Fri, 02 Jan 2026 03:04:05 +0000",
        "Message-ID": f"<{message.id}@example.org>",
        "Auto-Submitted": "auto-generated",
        "Content-Language": "pt-BR",
        "MIME-Version": "1.0",
    }


async def test_a_retry_is_the_same_mail_even_from_another_instance():
    message = make_message()
    assert (await deliver(message)).raw == (await deliver(message)).raw


@pytest.mark.parametrize(
    ("priority", "importance", "number"),
    [(Priority.LOW, "low", "5"), (Priority.HIGH, "high", "2"), (Priority.CRITICAL, "high", "1")],
)
def test_priority_shows_in_the_headers(priority, importance, number):
    headers = compose(make_message(priority=priority)).message
    assert (headers["Importance"], headers["X-Priority"]) == (importance, number)


@pytest.mark.parametrize(
    "text",
    [".\n..\n.hidden\n.", "." * 997, "." * 998, "x" * 50_000, "nul\0 cr\r 😀 \x85", "end \n\n", ""],
    ids=range(7),
)
async def test_the_text_arrives_as_it_was_written(text):
    mail = await deliver(make_message(letter=Letter(text, text)))
    assert (mail.text, mail.html) == (text, text)


@pytest.mark.slow
@given(texts)
def test_any_text_decodes_to_itself(text):
    mail = compose(make_message(letter=Letter(text, text)))
    assert mail.text == mail.html == text.replace("\r\n", "\n")
    assert not re.search(rb"[\0\x80-\xff]|\r(?!\n)|(?<!\r)\n", mail.raw)


@given(texts)
@example("=?utf-8?q?a=0D=0AX:_y?=")
@example("a\r\nBcc: eve@example.org")
@example("a\x0cb\x1cc\x85d\u2028e\0f\n")
def test_no_title_or_name_can_add_a_header_or_a_recipient(text):
    mail = compose(make_message(text, recipient_name=text))
    assert mail.message.keys() == compose(make_message()).message.keys()
    assert [address.addr_spec for address in mail.message["To"].addresses] == [ANA]
    assert mail.subject == re.sub(r"[\0-\x1f\x7f-\x9f\u2028\u2029]+", " ", text).strip(" ")


@pytest.mark.parametrize("title", ["word " * 700 + "end", "x" * 3000, "é😀" * 1500], ids=range(3))
async def test_a_long_title_is_folded_and_arrives_whole(title):
    mail = await deliver(make_message(title))
    assert mail.subject == title
    assert max(map(len, mail.raw.partition(b"\r\n\r\n")[0].splitlines())) <= 78


async def test_an_endless_title_or_name_is_cut_in_the_middle():
    mail = await deliver(make_message(f"First {'😀' * 100_000} last", recipient_name='"' * 100_000))
    assert mail.subject == "First " + "😀" * 1992 + " […] " + "😀" * 1992 + " last"
    assert len(mail.raw) < 32_000


def test_a_header_stays_base64_whatever_another_library_makes_the_default(monkeypatch):
    monkeypatch.setitem(charset.CHARSETS, "utf-8", (charset.QP, charset.QP, "utf-8"))
    assert b"Subject: =?utf-8?b?" in compose(make_message("Größe der Datei")).raw


async def test_half_a_surrogate_pair_becomes_a_question_mark():
    mail = await deliver(
        make_message("a\ud800", letter=Letter("b\udfff", ""), recipient_name="\ud800")
    )
    assert (mail.subject, mail.text) == ("a?", "b?")


@pytest.mark.parametrize("name", ["Ops, Team", 'A "B" \\ <c@example.org>', "Zoë", "=?utf-8?q?x?="])
async def test_a_name_stays_one_name(name):
    mail = await deliver(make_message(recipient_name=name))
    [to] = mail.message["To"].addresses
    assert (to.addr_spec, mail.recipients) == (ANA, [ANA])
    if "=?" in name:
        assert str(make_header(decode_header(dict(mail.message.raw_items())["To"]))).startswith(
            name
        )
    else:
        assert to.display_name == name


@pytest.mark.parametrize("sender", ["Ops, Zoë <a@faß.example>", '"Ops, Zoë" <a@faß.example>'])
async def test_other_alphabets_in_a_domain_become_punycode(sender):
    mail = await deliver(make_message(), "ana@bücher.example", **{"from": sender})
    assert (mail.sender, mail.recipients) == ("a@xn--fa-hia.example", ["ana@xn--bcher-kva.example"])
    assert mail.message["From"] == '"Ops, Zoë" <a@xn--fa-hia.example>'
    assert mail.message["To"] == "ana@xn--bcher-kva.example"
    assert mail.raw.isascii()


async def test_other_alphabets_before_the_at_sign_use_smtputf8():
    mail = await deliver(make_message(), "zoë@example.org")
    assert mail.recipients == ["zoë@example.org"]
    assert mail.message["To"] == "zoë@example.org"


async def test_without_smtputf8_the_address_that_needs_it_is_blamed():
    async with SmtpStandIn(smtputf8=False) as server:
        async with open_channel(EmailChannel, server.settings) as channel:
            theirs = await channel.send(make_message(), "zoë@example.org")
        async with open_channel(
            EmailChannel, server.settings | {"from": "é@example.org"}
        ) as channel:
            ours = await channel.send(make_message(), ANA)
    assert (theirs.kind, ours.kind) == (OutcomeKind.REJECTED, OutcomeKind.CHANNEL_FAULT)
    assert "`from`" in ours.hint


async def test_a_long_unsubscribe_link_stays_as_it_is():
    url = "https://notify.example.org/u/" + "t0k-en_" * 40 + "?a=b%20c&d"
    mail = await deliver(make_message(unsubscribe_url=url))
    assert f"\r\nList-Unsubscribe: <{url}>\r\n".encode() in mail.raw
    assert mail.message["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"


def test_an_unsubscribe_link_cannot_break_its_header():
    odd = compose(make_message(unsubscribe_url="https://example.org/é>\r\nX: y"))
    assert odd.message["List-Unsubscribe"] == "<https://example.org/%C3%A9%3E%0D%0AX:%20y>"
    endless = compose(make_message(unsubscribe_url="https://example.org/" + "x" * 1000))
    assert b"List-Unsubscribe" not in endless.raw


async def test_the_preview_is_readable_and_needs_no_connection():
    async with SmtpStandIn() as server, open_channel(EmailChannel, server.settings) as channel:
        preview = channel.preview(make_message("Terminé", "Größe: 4"))
    assert "\nSubject: Terminé\n" in preview
    assert preview.endswith("\n\nGröße: 4")
    assert server.connections == 0
