"""Encryption and login."""

import ssl
from hashlib import sha256

import pytest
import trustme

from daemon.channels import OutcomeKind
from daemon.channels.email import EmailChannel
from daemon.testing.harness import make_message, open_channel
from daemon.testing.smtp import SmtpStandIn

LOGIN = ("tidings", "pässword")
AUTHORITY = trustme.CA()
both_modes = pytest.mark.parametrize("implicit", [False, True], ids=["starttls", "implicit"])


@pytest.fixture
def ca_file(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tmp_path / "ca.pem"


def secure_server(implicit, name="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert(name).configure_cert(context)
    return SmtpStandIn(tls=context, implicit_tls=implicit, login=LOGIN)


async def send(server, **settings):
    async with open_channel(EmailChannel, server.settings | settings) as channel:
        return await channel.send(make_message(), "ana@example.org")


@both_modes
async def test_an_encrypted_connection_logs_in_once_and_is_replaced_when_cut(ca_file, implicit):
    async with (
        secure_server(implicit) as server,
        open_channel(EmailChannel, server.settings | {"ca_file": ca_file}) as channel,
    ):
        for _ in range(2):
            await channel.send(make_message(), "ana@example.org")
            await channel.send(make_message(body="x" * 300_000), "ana@example.org")
            await server.hang_up()
    assert (len(server.received), server.seen["AUTH"]) == (4, 2)


@both_modes
@pytest.mark.parametrize("flaw", ["authority", "name"])
async def test_a_bad_certificate_never_sees_the_password(ca_file, implicit, flaw):
    async with secure_server(
        implicit, "other.example" if flaw == "name" else "127.0.0.1"
    ) as server:
        outcome = await send(server, ca_file=ca_file if flaw == "name" else None)
    assert (outcome.kind, server.seen["AUTH"]) == (OutcomeKind.CHANNEL_FAULT, 0)
    assert "certificate verify failed" in outcome.detail
    assert all(f"`{n}`" in outcome.hint for n in ("ca_file", "tls_fingerprint", "tls_server_name"))


@both_modes
async def test_a_certificate_for_another_name_is_checked_against_that(ca_file, implicit):
    async with secure_server(implicit, "bridge.example") as server:
        outcomes = [
            await send(server, ca_file=ca_file, tls_server_name=name)
            for name in ("other.example", "bridge.example")
        ]
    assert ([each.kind for each in outcomes], server.seen["AUTH"]) == (["channel_fault", "sent"], 1)


@both_modes
async def test_a_pinned_certificate_is_compared_on_every_connection(implicit):
    pinned, other = (trustme.CA().issue_cert("bridge.example") for _ in range(2))
    digest = sha256(ssl.PEM_cert_to_DER_cert(pinned.cert_chain_pems[0].bytes().decode())).digest()
    table = {"tls_fingerprint": f"sha256 Fingerprint={digest.hex(':').upper()}"}
    async with (
        secure_server(implicit) as server,
        open_channel(EmailChannel, server.settings | table) as channel,
    ):
        outcomes = []
        for certificate in (pinned, other):
            certificate.configure_cert(server.tls)
            outcomes.append(await channel.send(make_message(), "ana@example.org"))
            await server.hang_up()
    assert ([each.kind for each in outcomes], server.seen["AUTH"]) == (["sent", "channel_fault"], 1)
    assert "not the pinned one: its fingerprint is" in outcomes[1].detail
    assert "`tls_fingerprint`" in outcomes[1].hint


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"tls_fingerprint": "AB:" * 19 + "AB"}, "SHA-256"),
        ({"tls_fingerprint": "ab" * 32, "tls": "none"}, "need `tls`"),
    ],
)
def test_a_pin_that_would_do_nothing_is_refused(table, words):
    with pytest.raises(ValueError, match=words):
        EmailChannel.settings_model.model_validate({"host": "h", "from": "a@example.org"} | table)


@both_modes
async def test_the_wrong_mode_points_at_the_setting_before_the_timeout(ca_file, implicit):
    async with secure_server(implicit) as server:
        wrong = "starttls" if implicit else "implicit"
        outcome = await send(server, tls=wrong, ca_file=ca_file, timeout="300ms")
    assert outcome.kind is OutcomeKind.CHANNEL_FAULT
    assert "`tls`" in outcome.hint


async def test_a_server_without_starttls_never_sees_the_password():
    async with SmtpStandIn(login=LOGIN) as server:
        outcome = await send(server, tls="starttls")
    assert (outcome.kind, server.seen["AUTH"]) == (OutcomeKind.CHANNEL_FAULT, 0)
    assert "does not offer STARTTLS" in outcome.detail
    assert "`tls`" in outcome.hint


async def test_a_login_without_tls_works_if_that_is_what_is_set():
    async with SmtpStandIn(login=LOGIN) as server:
        assert (await send(server, tls="none")).kind is OutcomeKind.SENT


async def test_a_login_that_is_offered_only_over_tls_points_at_the_setting():
    async with secure_server(implicit=False) as server:
        outcome = await send(server, tls="none")
    assert outcome.kind is OutcomeKind.CHANNEL_FAULT
    assert "`tls`" in outcome.hint


async def test_a_wrong_password_is_tried_once():
    async with SmtpStandIn(login=LOGIN) as server:
        outcome = await send(server, password="not this one")
    assert (outcome.kind, server.seen["AUTH"]) == (OutcomeKind.CHANNEL_FAULT, 1)
    assert "`password`" in outcome.hint


async def test_a_server_that_offers_only_the_login_mechanism_is_served():
    async with SmtpStandIn(login=LOGIN, mechanisms=["LOGIN"]) as server:
        assert (await send(server)).kind is OutcomeKind.SENT


async def test_a_missing_login_points_at_the_setting():
    async with SmtpStandIn(login=LOGIN) as server:
        outcome = await send(server, username="", password=None)
    assert outcome.kind is OutcomeKind.CHANNEL_FAULT
    assert "`username`" in outcome.hint
