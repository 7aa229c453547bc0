"""Encryption and login."""

import ssl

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
    assert "`ca_file`" in outcome.hint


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
