"""Whose fault each refusal is."""

import re

import pytest

from daemon.channels import OutcomeKind, Scope
from daemon.channels.email import EmailChannel
from daemon.model.mailbox import parse_mailbox
from daemon.testing.faults import Fault
from daemon.testing.harness import make_message, open_channel
from daemon.testing.smtp import SmtpStandIn

FAULT, LATER, REJECTED = OutcomeKind.CHANNEL_FAULT, OutcomeKind.TRY_LATER, OutcomeKind.REJECTED
_DIFFERING = re.compile(r"port \d+|provider_id=.*")
LOGIN = ("tidings", "correct horse")
UNVERIFIED = (
    "554 Message rejected: Email address is not verified. "
    "The following identities failed the check in region US-EAST-1:"
)


async def outcome_when(stage, reply):
    """It must be the same whether or not the server lets commands be pipelined."""
    pipelined, one_by_one = [await outcome_of(stage, reply, each) for each in (True, False)]
    assert _DIFFERING.sub("", repr(pipelined)) == _DIFFERING.sub("", repr(one_by_one))
    return pipelined


async def outcome_of(stage, reply, pipelining):
    async with (
        SmtpStandIn(login=LOGIN, pipelining=pipelining) as server,
        open_channel(EmailChannel, server.settings) as channel,
    ):
        sender = parse_mailbox(server.settings["from"]).address
        server.script(stage, reply.replace("SENDER", sender) if type(reply) is str else reply)
        return await channel.send(make_message(), "ana@example.org")


@pytest.mark.parametrize(
    ("stage", "reply", "kind", "setting"),
    [
        ("CONNECT", "421 4.3.2 Going down", FAULT, None),
        ("CONNECT", "554 No service for you", FAULT, "host"),
        ("EHLO", "550 5.7.1 Go away", FAULT, "helo_name"),
        ("AUTH", "454 4.7.0 Temporary authentication failure", FAULT, None),
        ("AUTH", "535 5.7.8 Bad credentials", FAULT, "password"),
        ("AUTH", "534 5.7.9 Use an application password", FAULT, "password"),
        ("AUTH", "538 5.7.11 Encryption required", FAULT, "tls"),
        ("AUTH", "550 5.7.30 Basic authentication is not supported", FAULT, "oauth2"),
        ("MAIL", "530 5.7.0 Log in first", FAULT, "username"),
        ("MAIL", "550 No", FAULT, "from"),
        ("MAIL", "553 5.1.7 Bad syntax", FAULT, "from"),
        ("MAIL", "451 4.3.0 Local trouble", FAULT, None),
        ("MAIL", "552 Too big", REJECTED, None),
        ("MAIL", "550 5.3.4 Too big", REJECTED, None),
        ("RCPT", "550 5.1.1 User unknown in relay recipient table", REJECTED, None),
        ("RCPT", "550 5.1.2 No such domain", REJECTED, None),
        ("RCPT", "501 5.1.3 Bad syntax", REJECTED, None),
        ("RCPT", "551 5.1.6 Moved", REJECTED, None),
        ("RCPT", "550 5.2.1 Disabled", REJECTED, None),
        ("RCPT", "556 5.1.10 Null MX", REJECTED, None),
        ("RCPT", "550 <helo@relay.example> is unknown", REJECTED, None),
        ("RCPT", "504 5.5.2 Recipient address rejected: need a full address", REJECTED, None),
        ("RCPT", "450 4.2.0 Client host rejected: Greylisted", LATER, None),
        ("RCPT", "451 4.7.1 Come back later", LATER, None),
        ("RCPT", "452 4.2.2 Mailbox full", LATER, None),
        ("RCPT", "552 5.2.2 Mailbox full", LATER, None),
        ("RCPT", "552 Too many recipients", LATER, None),
        ("RCPT", "554 5.7.1 <ana@example.org>: Relay access denied", FAULT, "username"),
        ("RCPT", "454 4.7.1 <ana@example.org>: Relay access denied", FAULT, "username"),
        ("RCPT", "550 relay not permitted", FAULT, "username"),
        ("RCPT", "554 5.7.1 Access denied", FAULT, "from"),
        ("RCPT", "504 5.5.2 <box>: Helo command rejected: need a full name", FAULT, "helo_name"),
        ("RCPT", "450 4.7.1 <box>: Helo command rejected: Host not found", FAULT, "helo_name"),
        ("RCPT", "504 Bare host name", FAULT, "helo_name"),
        ("RCPT", "550 5.1.0 <a@b>: Sender address rejected: User unknown", FAULT, "from"),
        ("RCPT", "450 4.1.8 Domain not found", FAULT, "from"),
        ("RCPT", "550 Sender verify failed", FAULT, "from"),
        ("RCPT", "530 5.7.0 Log in first", FAULT, "username"),
        ("RCPT", "503 5.5.1 Bad sequence", FAULT, None),
        ("RCPT", "421 4.4.2 Closing", FAULT, None),
        ("DATA", "451 4.3.0 Not now", LATER, None),
        ("DATA", "554 5.7.1 Data command rejected", FAULT, None),
        ("END", "451 4.3.0 Queue file error", LATER, None),
        ("END", "421 4.3.2 Closing", FAULT, None),
        ("END", "552 5.3.4 Too big", REJECTED, None),
        ("END", "554 5.6.0 Bad content", REJECTED, None),
        ("END", "550 5.7.1 Looks like spam", REJECTED, None),
        ("END", "552 5.2.2 Mailbox full", LATER, None),
        ("END", "554 5.2.2 Mailbox full", FAULT, "rate"),
        ("END", "554 5.2.0 Submission quota exceeded", FAULT, "rate"),
        ("END", "550 5.7.515 Authentication level too low", FAULT, "from"),
        ("END", "250 2.0.0 Queued as 4F2A", OutcomeKind.SENT, None),
    ],
)
async def test_a_reply_is_classified_quoted_and_explained(stage, reply, kind, setting):
    outcome = await outcome_when(stage, reply)
    assert (outcome.kind, outcome.uncertain) == (kind, False)
    assert outcome.detail.startswith(reply)
    assert f"`{setting}`" in outcome.hint if setting else not outcome.hint


@pytest.mark.parametrize(
    ("stage", "reply", "blamed", "setting"),
    [
        ("RCPT", "554 5.7.1 <a@b.c>: Recipient address rejected: Access denied", "either", "from"),
        ("RCPT", "554 5.7.1 <a@b.c>: Relay access denied", "either", "username"),
        ("RCPT", "554 5.7.1 Client host rejected: Access denied", "account", "username"),
        ("END", "554 5.2.2 mailbox full", "either", "rate"),
        ("END", "550 This account has been suspended", "either", "username"),
        ("END", "554 Message rejected: Sending paused for this account.", "account", "username"),
        ("END", f"{UNVERIFIED} SENDER", "account", "from"),
        ("END", f"{UNVERIFIED} Tidings <SENDER>, ana@example.org", "account", "from"),
        ("END", f"{UNVERIFIED} ana@example.org", "message", None),
        (
            "END",
            "554 Access denied: User `arn:a' is not authorized to perform `ses:SendRawEmail'",
            "account",
            "username",
        ),
        (
            "END",
            "550 The from address does not match a verified Sender Identity.",
            "account",
            "from",
        ),
        ("END", "454 Throttling failure: Daily message quota exceeded.", "account", "rate"),
        ("END", "454 Throttling failure: Maximum sending rate exceeded.", "pace", "rate"),
        ("DATA", "454 Throttling failure: Maximum sending rate exceeded.", "pace", "rate"),
    ],
)
async def test_the_right_party_is_blamed(stage, reply, blamed, setting):
    outcome = await outcome_when(stage, reply)
    assert (outcome.kind, outcome.is_denial, outcome.scope) == {
        "either": (FAULT, True, Scope.ADDRESS),
        "account": (FAULT, False, Scope.ADDRESS),
        "message": (REJECTED, False, Scope.ADDRESS),
        "pace": (OutcomeKind.THROTTLED, False, Scope.CHANNEL),
    }[blamed]
    assert f"`{setting}`" in outcome.hint if setting else not outcome.hint


@pytest.mark.parametrize("stage", ["CONNECT", "EHLO", "AUTH", "MAIL", "RCPT", "DATA", "END"])
@pytest.mark.parametrize("reply", [Fault.CUT, "not SMTP at all"])
async def test_a_lost_answer_is_uncertain_only_after_the_final_dot(stage, reply):
    outcome = await outcome_when(stage, reply)
    assert (outcome.kind, outcome.uncertain) == (FAULT, stage == "END")


async def test_any_reply_becomes_one_short_line_that_can_be_stored():
    outcome = await outcome_when("RCPT", b"550-5.1.1 Bo\xeete\0\r\n550 " + b"x" * 5000)
    assert outcome.kind is REJECTED
    assert outcome.detail.startswith("550 5.1.1 Bo?te xxx")
    assert len(outcome.detail.encode()) < 600


async def test_a_server_that_repeats_the_login_does_not_get_it_stored():
    outcome = await outcome_when("AUTH", "535 AHRpZGluZ3MAY29ycmVjdCBob3JzZQ== is correct horse")
    assert outcome.detail == "535 [secret] is [secret] (at AUTH)"


async def test_a_server_that_knows_only_helo_is_served():
    async with SmtpStandIn() as server, open_channel(EmailChannel, server.settings) as channel:
        server.script("EHLO", "502 What?")
        await channel.send(make_message(), "ana@example.org")
    assert len(server.received) == 1


async def test_a_mail_over_the_size_limit_is_rejected_before_it_is_sent():
    async with (
        SmtpStandIn(size_limit=2000) as server,
        open_channel(EmailChannel, server.settings) as channel,
    ):
        outcome = await channel.send(make_message(body="x" * 2000), "ana@example.org")
    assert (outcome.kind, server.seen["END"]) == (REJECTED, 0)
    assert outcome.detail.endswith("MAIL)")


async def test_a_bad_address_is_rejected_without_a_connection():
    async with SmtpStandIn() as server, open_channel(EmailChannel, server.settings) as channel:
        outcome = await channel.send(make_message(), "a@example.org>\r\nRSET")
    assert (outcome.kind, server.connections) == (REJECTED, 0)
