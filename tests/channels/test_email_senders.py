"""A tenant's sender, the return path, and a relay that refuses either."""

import pytest
from pydantic import ValidationError

from daemon.channels import Mailbox, OutcomeKind
from daemon.channels.email import EmailChannel, EmailSettings
from daemon.testing.harness import make_message, open_channel
from daemon.testing.smtp import SmtpStandIn
from tests.channels.test_email_content import ANA, deliver

ACME, HELP = Mailbox("Acme", "notify@acme.example"), Mailbox("", "help@acme.example")
SIGNATURE = "0123456789abcdef0123"
SIGNED = {"id": "77-test", "signature": SIGNATURE}
SIGNED_PATH = f"bounces+77.{SIGNATURE}@example.org"
REFUSALS = [
    ("MAIL", "553 5.7.1 Not allowed"),
    ("MAIL", "451 4.4.3 <{}>... Domain does not resolve"),
    ("RCPT", "553 5.7.1 <{}>: Sender address rejected: not owned by user tidings"),
    ("RCPT", "450 4.1.8 <{}>: Sender address rejected: Domain not found"),
    ("RCPT", "550 5.7.23 <ana@example.org>: Recipient address rejected: SPF fail"),
    ("END", "554 Message rejected: Email address is not verified: {}"),
    ("END", "550 The from address does not match a verified Sender Identity."),
    ("END", "550 5.7.26 This mail has been blocked because the sender is unauthenticated."),
    ("END", "554 5.2.252 SendAsDenied; not allowed to send as {}"),
    ("END", "550 5.7.1 Rejected by the DMARC policy"),
]


async def refused(stage, reply, message, **settings):
    async with (
        SmtpStandIn() as server,
        open_channel(EmailChannel, server.settings | settings) as channel,
    ):
        server.script(stage, reply)
        return await channel.send(message, ANA)


@pytest.mark.parametrize(
    ("sender", "reply_to", "expected"),
    [
        (None, None, "desk@example.org"),
        (None, HELP, HELP.address),
        (ACME, None, None),
        (ACME, HELP, HELP.address),
    ],
)
async def test_a_tenants_addresses_take_the_place_of_the_channels(sender, reply_to, expected):
    message = make_message(sender=sender, reply_to=reply_to, **SIGNED)
    mail = await deliver(message, reply_to="desk@example.org")
    name, address = sender or ("Tidings", "tidings@example.org")
    assert (mail.sender, mail.message["From"]) == (address, f"{name} <{address}>")
    assert mail.message["Reply-To"] == expected
    assert mail.message_id == f"<77-test.{SIGNATURE}@example.org>"


async def test_the_preview_has_them_too():
    async with open_channel(EmailChannel, SmtpStandIn().settings | {"port": 1}) as channel:
        preview = channel.preview(make_message(sender=ACME, reply_to=HELP))
    assert preview.startswith(f"From: Acme <{ACME.address}>\nReply-To: {HELP.address}\n")


@pytest.mark.parametrize(
    ("fields", "signs", "expected"),
    [
        (SIGNED, True, SIGNED_PATH),
        (SIGNED, False, "Bounces@example.org"),
        ({}, True, "Bounces@example.org"),
    ],
)
async def test_the_return_path_is_the_envelope_sender(fields, signs, expected):
    message = make_message(sender=ACME, **fields)
    mail = await deliver(message, return_path="Bounces@Example.org", sign_return_path=signs)
    assert (mail.sender, mail.message["From"]) == (expected, f"Acme <{ACME.address}>")


def test_a_return_path_is_a_plain_address_with_room_for_the_signature():
    def load(path, **more):
        given = {"type": "email", "host": "h", "from": "a@b", "return_path": path}
        return EmailSettings.model_validate(given | more).return_path

    longest, too_long = (f"{'b' * length}@example.org" for length in (26, 27))
    assert (load(longest), load(too_long, sign_return_path=False)) == (longest, too_long)
    with pytest.raises(ValidationError, match="26 characters before the @"):
        load(too_long)
    for wrong in ("Name <b@example.org>", "é@example.org", "bounces"):
        with pytest.raises(ValidationError, match="address"):
            load(wrong)


@pytest.mark.parametrize(("stage", "reply"), REFUSALS)
async def test_a_refused_from_of_a_tenant_is_no_channel_fault_and_costs_no_connection(stage, reply):
    async with SmtpStandIn() as server, open_channel(EmailChannel, server.settings) as channel:
        server.script(stage, reply.format(ACME.address), times=1)
        outcome = await channel.send(make_message(sender=ACME), ANA)
        assert (await channel.send(make_message(), ANA)).kind is OutcomeKind.SENT
    assert (outcome.kind, outcome.wait, server.connections) == (OutcomeKind.TRY_LATER, None, 1)
    assert f"the tenant's `from`, {ACME.address}" in outcome.hint


@pytest.mark.parametrize(("stage", "reply"), REFUSALS[:6])
async def test_a_refused_signed_return_path_names_the_setting(stage, reply):
    message = make_message(sender=ACME, **SIGNED)
    outcome = await refused(
        stage, reply.format(SIGNED_PATH), message, return_path="bounces@example.org"
    )
    assert outcome.kind is OutcomeKind.CHANNEL_FAULT
    assert "`sign_return_path = false`" in outcome.hint
    assert SIGNATURE not in outcome.detail


async def test_behind_a_return_path_a_tenants_from_is_refused_only_after_the_data():
    stage, reply = REFUSALS[5]
    message = make_message(sender=ACME, **SIGNED)
    outcome = await refused(stage, reply.format(ACME.address), message, return_path="b@example.org")
    assert (outcome.kind, ACME.address in outcome.hint) == (OutcomeKind.TRY_LATER, True)


@pytest.mark.parametrize(
    ("stage", "reply", "sender", "kind"),
    [
        ("MAIL", "530 5.7.0 Authentication required", ACME, OutcomeKind.CHANNEL_FAULT),
        ("MAIL", "421 4.3.2 Shutting down", ACME, OutcomeKind.CHANNEL_FAULT),
        ("END", "554 Sending paused for this account", ACME, OutcomeKind.CHANNEL_FAULT),
        ("RCPT", "550 5.1.1 <spf@example.org>: User unknown", ACME, OutcomeKind.REJECTED),
        (*REFUSALS[0], Mailbox("Acme", "Tidings@example.org"), OutcomeKind.CHANNEL_FAULT),
    ],
)
async def test_other_refusals_of_a_tenants_mail_count_as_ever(stage, reply, sender, kind):
    assert (await refused(stage, reply, make_message(sender=sender))).kind is kind


async def test_a_tenants_address_that_needs_smtputf8_is_no_channel_fault():
    async with (
        SmtpStandIn(smtputf8=False) as server,
        open_channel(EmailChannel, server.settings) as channel,
    ):
        outcome = await channel.send(make_message(reply_to=Mailbox("", "é@acme.example")), ANA)
    assert (outcome.kind, "tenant's" in outcome.hint) == (OutcomeKind.TRY_LATER, True)
