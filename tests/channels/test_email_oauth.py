"""Logging in by XOAUTH2, against stand-ins for the token endpoint and the mail server."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from daemon.channels import ChannelContext, OutcomeKind
from daemon.channels.context import MemoryState
from daemon.channels.email import EmailChannel
from daemon.channels.email.oauth_settings import OAuthSettings
from daemon.testing.harness import make_message, open_channel
from daemon.testing.http_server import HttpStandIn
from daemon.testing.smtp import SmtpStandIn

MAILBOX, SECRET, GRANT = "notify@example.org", "the-client-secret", "first-refresh-token"
DAY = 86400


class Provider(HttpStandIn):
    """Replaces the refresh token at each use, as Microsoft does."""

    def __init__(self, mail):
        super().__init__()
        self.mail, self.forms, self.refusal, self.now = mail, [], None, 1_800_000_000.0
        self.is_accepted = True

    async def handle(self, request):
        self.forms.append(form := dict(await request.post()))
        if self.refusal:
            words = f"AADSTS70008: {form.get('refresh_token')} of {SECRET}\r\nhas expired"
            status, error = self.refusal
            return web.json_response({"error": error, "error_description": words}, status=status)
        number = len(self.forms)
        self.mail.tokens |= {f"access-{number}": MAILBOX} if self.is_accepted else {}
        granted = {"access_token": f"access-{number}", "refresh_token": f"refresh-{number}"}
        return web.json_response(granted | {"expires_in": "3600"})

    @asynccontextmanager
    async def channel(self, state=None, **changes):
        oauth2 = {"provider": "microsoft", "token_url": self.url, "client_id": "app"}
        oauth2 |= {"client_secret": SECRET, "refresh_token": GRANT} | changes
        table = {"username": MAILBOX, "oauth2": oauth2, "mails_per_connection": 1}
        context = ChannelContext("mail", state=state)
        async with open_channel(EmailChannel, self.mail.settings | table, context) as channel:
            channel.relay.tokens.now = lambda: self.now
            yield channel


@pytest.fixture
async def provider():
    async with SmtpStandIn(tokens={}) as mail, Provider(mail) as provider:
        yield provider


async def send(channel):
    return await channel.send(make_message(), "ana@example.org")


async def test_one_token_serves_all_connections_and_is_renewed_before_it_ends(provider):
    async with provider.channel() as channel:
        await asyncio.gather(*(send(channel) for _ in range(5)))
        for seconds, fetched in [(3200, 1), (200, 2)]:
            provider.now += seconds
            assert ((await send(channel)).kind, len(provider.forms)) == ("sent", fetched)
    assert (len(provider.mail.received), provider.mail.seen["AUTH"]) == (7, 7)
    assert provider.forms[0] == {
        "grant_type": "refresh_token",
        "client_id": "app",
        "client_secret": SECRET,
        "refresh_token": GRANT,
        "scope": "https://outlook.office.com/SMTP.Send offline_access",
    }


async def test_client_credentials(provider):
    async with provider.channel(refresh_token=None) as channel:
        assert (await send(channel)).kind is OutcomeKind.SENT
    [form] = provider.forms
    assert (form["grant_type"], "refresh_token" in form) == ("client_credentials", False)
    assert form["scope"] == "https://outlook.office365.com/.default"


async def test_the_newest_refresh_token_outlasts_a_restart_but_not_an_edit(provider):
    state = MemoryState()
    for configured in (GRANT, GRANT, "authorized-anew"):
        async with provider.channel(state, refresh_token=configured) as channel:
            await send(channel)
    assert [each["refresh_token"] for each in provider.forms] == [
        GRANT,
        "refresh-1",
        "authorized-anew",
    ]


async def test_a_grant_is_used_weekly_while_no_mail_is_sent(provider):
    async with provider.channel() as channel:
        for days, fetched in [(0, 1), (6, 1), (2, 2)]:
            provider.now += days * DAY
            await channel.relay.tokens.use_if_idle()
            assert len(provider.forms) == fetched


async def test_a_token_that_is_refused_is_replaced_once(provider):
    async with provider.channel() as channel:
        for fetched in (2, 3):
            await send(channel)
            provider.mail.tokens.clear()
            assert ((await send(channel)).kind, len(provider.forms)) == ("sent", fetched)
        provider.mail.tokens.clear()
        provider.is_accepted = False
        outcome = await send(channel)
        assert (outcome.kind, len(provider.forms)) == (OutcomeKind.CHANNEL_FAULT, 4)
        assert "SMTP AUTH is on" in outcome.hint
        provider.is_accepted = True
        assert (await send(channel)).kind is OutcomeKind.SENT


@pytest.mark.parametrize(
    ("refusal", "hint"),
    [
        ((400, "invalid_grant"), "revoked"),
        ((401, "invalid_client"), "`client_secret`"),
        ((503, ""), ""),
    ],
)
async def test_a_refused_grant_is_the_channels_fault_and_is_explained(provider, refusal, hint):
    async with provider.channel() as channel:
        await send(channel)
        provider.refusal = refusal
        provider.now += 3500
        assert (await send(channel)).kind is OutcomeKind.SENT  # The old token still works.
        provider.now += 101
        outcome = await send(channel)
    assert (outcome.kind, outcome.uncertain, hint in outcome.hint) == ("channel_fault", False, True)
    assert outcome.detail.endswith("AADSTS70008: [secret] of [secret] has expired")


async def test_a_token_endpoint_that_is_down_is_named(provider):
    await provider.stop()
    async with provider.channel() as channel:
        outcome = await send(channel)
    assert (outcome.kind, "`token_url`" in outcome.hint) == (OutcomeKind.CHANNEL_FAULT, True)


async def test_a_server_that_echoes_the_token_is_not_quoted(provider):
    provider.mail.script("AUTH", "454 4.7.0 access-1 cannot be checked")
    async with provider.channel() as channel:
        assert "[secret] cannot be checked" in (await send(channel)).detail


def test_the_providers_endpoints():
    google = OAuthSettings(provider="Google", client_id="app", refresh_token=GRANT)
    microsoft = OAuthSettings(
        provider="microsoft", tenant="t-1", client_id="a", client_secret=SECRET
    )
    assert (google.endpoint, google.wanted_scope) == ("https://oauth2.googleapis.com/token", None)
    assert microsoft.endpoint == "https://login.microsoftonline.com/t-1/oauth2/v2.0/token"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"refresh_token": GRANT}, "`provider`"),
        ({"provider": "google", "client_secret": SECRET}, "no client credentials"),
        ({"provider": "microsoft", "client_secret": SECRET}, "`tenant`"),
        ({"provider": "microsoft"}, "`refresh_token`"),
        ({"token_url": "http://example.org/token", "refresh_token": GRANT}, "https://"),
        ({"token_url": "HTTP://example.org/token", "refresh_token": GRANT}, "https://"),
    ],
)
def test_slips_in_the_settings_are_named(table, words):
    with pytest.raises(ValueError, match=words):
        OAuthSettings(client_id="app", **table)
