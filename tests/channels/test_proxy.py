"""Every channel goes through its `proxy`, which also looks up the destination's name."""

import json
import ssl

import pytest
import trustme
from aiohttp import web

from daemon.channels import Channel, ChannelContext, ChannelSettings, Outcome, OutcomeKind
from daemon.channels.apprise import AppriseChannel
from daemon.channels.email import EmailChannel
from daemon.channels.ntfy import NtfyChannel
from daemon.channels.telegram import TelegramChannel
from daemon.channels.webhook import WebhookChannel
from daemon.channels.webpush import WebPushChannel
from daemon.testing.harness import make_message, open_channel
from daemon.testing.push import PushStandIn
from daemon.testing.smtp import SmtpStandIn
from daemon.testing.telegram import TelegramStandIn
from daemon.testing.webhook import WebhookStandIn
from tests.compat.support import free_port
from tests.support.ntfy import NtfyStandIn
from tests.support.proxy import HIDDEN, PASSWORD, ProxyStandIn

both_kinds = pytest.mark.parametrize("scheme", ["http", "socks5"])
CHANNELS = {
    "email": (EmailChannel, SmtpStandIn, "ana@example.org"),
    "telegram": (TelegramChannel, TelegramStandIn, "1001"),
    "ntfy": (NtfyChannel, NtfyStandIn, "desk"),
    "webhook": (WebhookChannel, WebhookStandIn, "webhook"),
    "webpush": (WebPushChannel, PushStandIn, None),
    "apprise": (AppriseChannel, NtfyStandIn, "json"),
}


async def send(kind, server, proxy_url):
    channel_class, _, address = CHANNELS[kind]
    settings = server.settings
    if kind == "apprise":
        settings = {"urls": f"json://{HIDDEN}:{server.port}/"}
    hidden = {k: v.replace("127.0.0.1", HIDDEN) for k, v in settings.items() if isinstance(v, str)}
    async with open_channel(channel_class, settings | hidden | {"proxy": proxy_url}) as channel:
        address = address or json.dumps(server.subscribe(await channel.subscription_key()))
        return await channel.send(make_message(), address)


@both_kinds
@pytest.mark.parametrize("kind", CHANNELS)
async def test_a_message_goes_through_and_never_around_a_proxy_that_fails(kind, scheme):
    async with CHANNELS[kind][1]() as server, ProxyStandIn(scheme) as proxy:
        assert (await send(kind, server, proxy.url)).kind is OutcomeKind.SENT
        assert proxy.hosts == ["127.0.0.1" if kind == "webpush" else HIDDEN]
        down = proxy.url.replace(f":{proxy.port}", f":{free_port()}")
        for url in (down, proxy.url.replace("ana:", "ben:")):
            outcome = await send(kind, server, url)
            assert (outcome.kind, outcome.uncertain) == (OutcomeKind.CHANNEL_FAULT, False)
            assert "`proxy`" in outcome.hint
            assert "p%40ss" not in outcome.detail
            assert PASSWORD not in outcome.detail
    assert len(server.received) == 1


@pytest.fixture
def certificate(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(HIDDEN).configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return context, tmp_path / "ca.pem"


@both_kinds
@pytest.mark.parametrize("implicit", [False, True])
async def test_mail_is_encrypted_to_the_server_behind_it(certificate, scheme, implicit):
    context, ca_file = certificate
    async with (
        SmtpStandIn(tls=context, implicit_tls=implicit) as mail,
        ProxyStandIn(scheme) as proxy,
    ):
        settings = mail.settings | {"host": HIDDEN, "ca_file": ca_file, "proxy": proxy.url}
        async with open_channel(EmailChannel, settings) as channel:
            assert (await channel.send(make_message(), "a@example.org")).kind is OutcomeKind.SENT


@both_kinds
@pytest.mark.parametrize("is_trusted", [False, True])
async def test_https_is_verified_through_it(certificate, monkeypatch, scheme, is_trusted):
    async def answer(request):
        return web.Response(status=204)

    context, ca_file = certificate
    trusted = ssl.create_default_context(cafile=ca_file if is_trusted else None)
    monkeypatch.setattr("daemon.channels.transport._tls_context", lambda: trusted)
    runner, port = web.ServerRunner(web.Server(answer), shutdown_timeout=0.05), free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=context).start()
    async with ProxyStandIn(scheme) as proxy:
        settings = {"url": f"https://{HIDDEN}:{port}/", "proxy": proxy.url}
        async with open_channel(WebhookChannel, settings) as channel:
            outcome = await channel.send(make_message(), "webhook")
    await runner.cleanup()
    assert (outcome.kind, outcome.uncertain) == ("sent" if is_trusted else "channel_fault", False)


@pytest.mark.parametrize(
    "url",
    ["proxy:3128", "ftp://proxy", "socks5://:1", "http://a:se/cret@b", "http://a:0", "http://["],
)
def test_a_slip_is_explained_without_quoting_the_url(url):
    with pytest.raises(ValueError, match="socks5://USER") as refusal:
        ChannelSettings(proxy=url)
    assert "cret" not in str(refusal.value)


def test_an_apprise_service_that_would_bypass_it_is_refused():
    with pytest.raises(ValueError, match=r"mailto in `urls` .* would bypass"):
        AppriseChannel.settings_model(urls="mailto://a:b@example.org", proxy="http://proxy:1")


def test_a_plugins_own_setting_of_that_name_stays_its_own():
    class Settings(ChannelSettings):
        proxy: bool = True

    class Plugin(Channel[Settings]):
        async def send(self, message, address):
            return Outcome.sent()

    assert Plugin(Settings(), ChannelContext("plugin")).context.proxy is None
