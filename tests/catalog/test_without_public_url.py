"""Messages hold no link to an address that only the daemon's own machine can open."""

import pytest

from daemon.catalog.checks import public_url_warning
from daemon.catalog.render_inputs import ChannelFormat
from daemon.config.problems import Diagnostics
from daemon.config.settings import ServerSettings
from daemon.loading import load_setup
from daemon.model.event import Event
from daemon.testing.smtp import SmtpStandIn
from tests.catalog.support import declare, message_of, renderer_for, saying

LINKED = {"title": "Down", "body": "See [the log](/log)", "format": "markdown", "url": "/hosts/7"}
ALERT = Event(id=1, created_at=0, wants_acknowledgement=True, **LINKED)


@pytest.fixture
def setup(site):
    base = "{{ tenant.base_url }}"
    declare(site, {"t": saying("Hi", f"[Docs]({base}/docs)", link=f"{base}/x")})
    return load_setup(site.path, Diagnostics())


async def test_an_escalating_mail_has_no_dead_link_and_shows_paths_as_text(site):
    async with (
        SmtpStandIn() as smtp,
        site.run(
            channels={"mail": smtp.settings},
            recipients={"ana": {"addresses": {"email": "ana@example.org"}}},
            routes=[{"to": "ana", "escalate": [{"after": "5m"}]}],
        ) as daemon,
    ):
        await daemon.send(**LINKED)
        await smtp.wait_until(lambda: smtp.received)
        [row] = (await daemon.get("/v1/recipients/ana/inbox"))["items"]
    [mail] = smtp.received
    assert mail.text.split() == ["See", "the", "log", "(/log)", "/hosts/7"]
    assert "href" not in mail.html
    assert "List-Unsubscribe" not in mail.message
    assert row["links"] == {"web": "/hosts/7", "email": None, "mobile": None}
    assert '<a href="/log">' in row["body_html"]


async def test_a_tenants_base_url_still_completes_a_path(site):
    async with site.run(
        tenants={"default": {"base_url": "https://shop.test"}}, recipients={"ana": {}}
    ) as daemon:
        await daemon.send(**LINKED, to=["ana"])
        [row] = (await daemon.get("/v1/recipients/ana/inbox"))["items"]
    assert row["links"]["email"] == "https://shop.test/hosts/7"


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "127.0.0.2", "[::1]", "localhost", "0.0.0.0", "[::]"]
)
def test_a_local_address_is_no_base_but_the_code_to_acknowledge_stays(setup, host):
    message = message_of(renderer_for(setup, f"http://{host}:8470"), [ALERT])
    asking = message.acknowledgement
    assert (message.link, message.unsubscribe_url, asking.url, asking.line) == (
        None,
        None,
        None,
        "",
    )
    assert asking.code
    assert public_url_warning(ServerSettings(listen=f"{host}:8470"), escalates=False)


def test_a_specific_address_is_a_base(setup):
    base = "http://192.0.2.7:8470"
    message = message_of(renderer_for(setup, base), [ALERT])
    assert message.link == f"{base}/hosts/7"
    assert message.unsubscribe_url.startswith(base)
    assert message.acknowledgement.url.startswith(base)
    assert public_url_warning(ServerSettings(listen="192.0.2.7:8470"), escalates=True) is None


def test_a_push_keeps_its_path_as_its_link(setup):
    message = message_of(renderer_for(setup), [ALERT], ChannelFormat(shows_links=False))
    assert message.link == "/hosts/7"


def test_a_digest_shows_paths_also_of_links_made_from_the_base_url(setup):
    declared = Event(id=2, created_at=0, type="t", declared=True)
    body = message_of(renderer_for(setup), [ALERT, declared]).body
    assert body.plain == "• Down\nSee the log (/log)\n/hosts/7\n\n• Hi\nDocs (/docs)\n/x"


def test_the_warning_names_the_setting_and_what_is_missing():
    assert "server.public_url" in public_url_warning(ServerSettings(), escalates=False)
    assert "acknowledge" in public_url_warning(ServerSettings(), escalates=True)
    assert public_url_warning(ServerSettings(public_url="https://n.test"), escalates=True) is None
