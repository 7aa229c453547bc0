"""The example shop, with its own config and types, against real mail servers."""

import html
import re
import time
import tomllib
from contextlib import AsyncExitStack
from types import SimpleNamespace

import httpx
import pytest

from daemon.testing.faults import Fault
from daemon.testing.smtp import SmtpStandIn
from tests.applications.support import is_stored, refusal
from tests.bounces.support import mail_to, report
from tests.compat.support import free_port
from tests.support.shop import SHOP, SHOP_TOKEN, example_shop
from tests.support.site import bearer, eventually

pytestmark = pytest.mark.sqlite_only
ENV = {"TIDINGS_TOKEN": SHOP_TOKEN, "TIDINGS_FEEDBACK_SECRET": "whsec_" + "c2hvcCEh" * 5}
ANA = {"name": "Ana", "email": "ana@example.net", "language": "de"}


@pytest.fixture
async def shop(site, monkeypatch):
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    async with AsyncExitStack() as stack:
        relay, acme = [await stack.enter_async_context(SmtpStandIn()) for _ in range(2)]
        ports = {"1025": relay.port, "1026": acme.port, "8471": free_port(), "2525": free_port()}
        text = (SHOP / "tidings.example.toml").read_text()
        config = tomllib.loads(re.sub("|".join(ports), lambda port: str(ports[port[0]]), text))
        config["server"]["types_dir"] = str(SHOP / "types")
        site.clock.wall = time.time()
        daemon = await stack.enter_async_context(site.run(**config))
        process = example_shop(daemon.url, PORT=str(ports["8471"]), **ENV)
        url = await stack.enter_async_context(process)
        http = await stack.enter_async_context(httpx.AsyncClient(base_url=url, trust_env=False))

        async def press(path, **form):
            assert (await http.post(path, data=form)).status_code in (204, 303)

        async def feedback(path="/"):
            return re.findall("<li>(.*?)</li>", html.unescape((await http.get(path)).text))

        yield SimpleNamespace(
            daemon=daemon,
            http=http,
            press=press,
            feedback=feedback,
            relay=relay,
            acme=acme,
            bounce_port=ports["2525"],
        )


async def mail_at(relay, count=1):
    await relay.wait_until(lambda: len(relay.received) == count)
    return relay.received[-1]


async def test_a_tenants_customer_gets_a_reset_that_is_then_wiped(site, shop):
    await shop.press("/acme/account", **ANA)
    await shop.press("/acme/reset")
    mail = await mail_at(shop.acme)
    assert mail.subject == "Ana, setze dein Passwort zurück"
    assert mail.message["From"] == "Acme <shop@acme.example>"
    assert mail.message["Reply-To"] == "help@acme.example"
    assert ("#b3261e" in mail.html, "/logo.svg" in mail.html) == (True, True)
    [token] = re.findall(r"/acme/reset/([\w-]+)", mail.text)

    async def is_told():
        return await shop.feedback("/acme/") == [
            f"delivered: account.reset, acme-mail, {ANA['email']}"
        ]

    await eventually(is_told)
    await shop.daemon.advance(2)
    assert not is_stored(site, token)
    assert (await shop.feedback(), shop.relay.received) == ([], [])


async def test_an_invitation_that_bounces_is_reported_and_not_sent_again(shop):
    await shop.press("/account", **ANA)
    await shop.press("/invite", email="new@example.org", language="de")
    mail = await mail_at(shop.relay)
    assert mail.subject == "Ana lädt dich zu Example shop ein"
    bounce = report(mail.message_id, "new@example.org")
    assert (await mail_to(shop.bounce_port, [mail.sender], bounce)).startswith("250")
    await shop.press("/invite", email="new@example.org", language="de")
    await shop.daemon.settle()
    await shop.press("/poll")
    kinds = [line.partition(":")[0] for line in await shop.feedback()]
    assert (kinds, len(shop.relay.received)) == (
        ["failed", "address_gone", "bounced", "delivered"],
        1,
    )


async def test_a_sale_reaches_who_has_joined_while_another_tenants_relay_is_down(shop):
    shop.acme.fault = Fault.FAIL
    await shop.press("/acme/account", **ANA)
    await shop.press("/acme/order")
    await shop.press("/sale")
    await shop.press("/account", **ANA)
    await shop.press("/order")
    text = (await mail_at(shop.relay)).text
    assert ("19,50\xa0€" in text, "Du hast 1.250 Punkte" in text) == (True, True)
    await shop.daemon.advance(90)
    assert (await mail_at(shop.relay, 2)).subject == "Der Ausverkauf hat begonnen"
    assert shop.acme.received == []


async def test_forged_feedback_a_bad_address_and_an_undeclared_type_are_refused(shop):
    signed = {"webhook-id": "1", "webhook-timestamp": str(int(time.time()))}
    forged = await shop.http.post(
        "/hooks/tidings", json={"id": "1"}, headers=signed | {"webhook-signature": "v1,AAAA"}
    )
    assert forged.status_code == 401
    assert (await shop.http.post("/invite", data=ANA | {"email": "nobody"})).status_code == 400
    key = bearer(SHOP_TOKEN) | {"Tidings-Tenant": "acme"}
    assert await refusal(shop.daemon, key, type="order.shiped", title="Hi") == (422, "type")
