"""The pages in Chromium, under the sub-path of examples/proxy."""

import asyncio
import base64
import hashlib

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from playwright.async_api import async_playwright, expect

from daemon.testing.push import PushStandIn
from tests.support.files import PNG, inline
from tests.support.programs import require_program
from tests.support.reverse_proxy import CERTIFICATE
from tests.web.browsing import button, sign_in
from tests.web.conftest import FLAGS, PATIENCE_MS, new_page, page  # noqa: F401

MANIFEST = """async () => {
  const url = document.querySelector("[rel=manifest]").href;
  const manifest = await (await fetch(url)).json();
  const icons = manifest.icons.map(async ({ src }) => (await fetch(new URL(src, url))).ok);
  return [manifest.start_url, manifest.scope, (await Promise.all(icons)).every(Boolean)];
}"""


@pytest.fixture(scope="module")
async def browser():
    """Trusts the proxy's key. A service worker does not heed `ignore_https_errors`."""
    chromium = require_program("chromium")
    key = x509.load_pem_x509_certificate(CERTIFICATE.cert_chain_pems[0].bytes()).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
    trust = f"--ignore-certificate-errors-spki-list={base64.b64encode(digest.digest()).decode()}"
    expect.set_options(timeout=PATIENCE_MS)
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=chromium, args=[*FLAGS, trust]) as browser,
    ):
        yield browser


@pytest.mark.parametrize("proxy", ["sub-path.Caddyfile", "sub-path.nginx.conf"], indirect=True)
async def test_the_pages_work_and_keep_within_the_public_url(site, proxy, api, page):  # noqa: F811
    answers = []
    page.context.on("response", lambda response: answers.append((response.url, response.status)))
    await sign_in(page, api)
    await expect(page.get_by_text("Nothing here yet")).to_be_visible()
    await api.publish("Gate", to="ana", attachments=[inline("cam.png", PNG)])
    await expect(page.get_by_alt_text("cam.png")).to_have_js_property("naturalWidth", 3)
    assert await page.evaluate(MANIFEST) == [f"{proxy.prefix}/app/"] * 2 + [True]

    async with PushStandIn() as service:
        site.configure(channels={"push": service.settings})
        await api.post("/v1/reload")
        await page.get_by_role("link", name="Settings").click()
        await expect(page.get_by_text("Signed in as Ana")).to_be_visible()
        async with asyncio.timeout(60):
            scope = await page.evaluate("navigator.serviceWorker.ready.then(({ scope }) => scope)")
        assert scope == f"{proxy.url}/app/"

    console = await page.context.new_page()
    await console.goto((await api.post("/v1/console/sessions"))["url"])
    await expect(console.get_by_role("heading", name="push")).to_be_visible()
    assert {
        cookie["name"]: (cookie["path"], cookie["secure"], cookie["httpOnly"])
        for cookie in await page.context.cookies()
    } == dict.fromkeys(["tidings_session", "tidings_console"], (proxy.prefix or "/", True, True))
    assert [each for each in answers if not each[0].startswith(proxy.url) or each[1] >= 400] == []

    await button(page, "Sign out").click()
    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert [cookie["name"] for cookie in await page.context.cookies()] == ["tidings_console"]
