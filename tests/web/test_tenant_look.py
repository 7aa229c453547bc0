"""A tenant's logo, colour and time zone, in mail, on pages and in the widget."""

import re

import pytest
from playwright.async_api import expect

from daemon.testing.smtp import SmtpStandIn
from daemon.web.page_context import POLICY
from tests.questions.support import YES_NO
from tests.support.files import PNG, inline
from tests.web.browsing import HOSTILE, PUBLIC_URL, assert_accessible, at, button, sign_in
from tests.web.console_steps import PHONE
from tests.web.inbox_steps import allow, token_of
from tests.web.other_origin import serving
from tests.web.settings_steps import saved

ROUTES = [
    {"tenant": "acme", "types": "disk", "to": "ana", "escalate": [{"after": "1h", "to": "ana"}]}
]
LOGO = """<svg xmlns="http://www.w3.org/2000/svg" width="600" height="200" viewBox="0 0 60 20">
<circle cx="10" cy="10" r="8" fill="#e8590c"/><path d="M22 6h34v8H22z" fill="#111"/></svg>"""
HOST_PAGE = """<!doctype html><html lang="en"><title>Shop</title>
<meta name="color-scheme" content="light dark"><script src="{daemon}/app/widget.js"></script>
<main><h1>Shop</h1><tidings-inbox token="{token}"></tidings-inbox></main>"""
HARD_COLORS = [
    "#ffe600",
    *(pytest.param(c, marks=pytest.mark.slow) for c in ("#0a1030", "#777777", "#ffffff")),
]
RED, RED_IN_CSS = "#b3261e", "rgb(179, 38, 30)"


@pytest.fixture
async def logos():
    async with serving({"/logo.svg": ("image/svg+xml", LOGO)}) as host:
        yield host


@pytest.fixture
async def smtp():
    async with SmtpStandIn() as smtp:
        yield smtp


@pytest.fixture
async def daemon(site, smtp):
    """Its calls are for the tenant acme, which has Ana."""
    async with site.run(
        server={"public_url": PUBLIC_URL, "timezone": "UTC"},
        channels={"mail": smtp.settings},
        routes=ROUTES,
    ) as daemon:
        daemon.http.headers["Tidings-Tenant"] = "acme"
        await set_acme(daemon, name="Acme")
        await add_ana(daemon)
        yield daemon


async def set_acme(daemon, **settings):
    await daemon.put("/v1/tenants/acme", settings)


async def add_ana(daemon):
    await daemon.put("/v1/recipients/ana", {"name": "Ana", "addresses": {"email": "a@example.org"}})


def in_css(color):
    return "rgb({}, {}, {})".format(*bytes.fromhex(color[1:]))


def link_to(mail, part):
    return re.search(f'href="([^"]*/{part}/[^"]*)"', mail.html)[1]


@pytest.mark.parametrize("color", HARD_COLORS)
async def test_every_page_has_the_logo_and_is_readable(daemon, smtp, logos, new_page, color):
    await set_acme(daemon, logo=f"{logos.origin}/logo.svg", color=color)
    await daemon.send("Full", type="disk")
    await daemon.send("Deploy?", to="ana", actions=YES_NO)
    alert, question = smtp.received
    used_link = (await daemon.post("/v1/recipients/ana/sessions"))["url"]
    page = await new_page(viewport=PHONE)
    for url, drawn in [
        (used_link, ".row"),
        (f"{PUBLIC_URL}/app/settings", ".channel"),
        (link_to(alert, "unsubscribe"), "h1"),
        (link_to(alert, "ack"), "h1"),
        (link_to(question, "answer"), "h1"),
        (used_link, "h1"),
    ]:
        response = await page.goto(at(daemon, url))
        policy = POLICY.replace("img-src 'self'", f"img-src 'self' {logos.origin}")
        assert response.headers["content-security-policy"] == policy
        await expect(page.locator(drawn).first).to_be_visible()
        await expect(page.locator(".brand img")).to_have_js_property("naturalWidth", 600)
        await expect(page.locator(".badge, .primary").first).to_have_css(
            "background-color", in_css(color)
        )
        await expect(page.locator("[name=theme-color]").last).to_have_attribute("content", color)
        await assert_accessible(page)
    assert not any("referer:" in each for each in logos.requests)


@pytest.mark.parametrize("color", HARD_COLORS)
async def test_mail_has_the_logo_and_is_readable(daemon, smtp, logos, new_page, color):
    await set_acme(daemon, logo=f"{logos.origin}/logo.svg", color=color)
    body = "See [the graph](https://example.org/graph)."
    await daemon.send("Full", type="disk", body=body, format="markdown", url="https://example.org")
    page = await new_page(viewport=PHONE)

    async with serving({"/": ("text/html; charset=utf-8", smtp.received[0].html)}) as reader:
        await page.goto(reader.origin)
    box = await page.get_by_alt_text("Acme").bounding_box()
    assert (box["width"], box["height"]) == (120, 40)
    await expect(page.get_by_role("link", name="the graph")).to_be_visible()
    await assert_accessible(page, but=("region", "landmark-one-main"))
    for scheme in ("dark", "light"):
        await page.emulate_media(color_scheme=scheme)
        await expect(page.locator(".button")).to_have_css("background-color", in_css(color))


async def test_mail_follows_a_reload_and_leaves_other_tenants_alone(site, daemon, smtp):
    logo = 'https://acme.example/"a".png?b&c'
    site.configure(tenants={"acme": {"name": HOSTILE, "logo": logo, "color": RED}})
    await daemon.post("/v1/reload")
    await daemon.send("Hello", to="ana", url="https://example.org")
    del daemon.http.headers["Tidings-Tenant"]
    await add_ana(daemon)
    await daemon.send("Hello", to="ana", url="https://example.org")
    acme, plain = (mail.html for mail in smtp.received)
    assert 'src="https://acme.example/&#34;a&#34;.png?b&amp;c" alt="&lt;img' in acme
    assert f".card a{{color:{RED}}}" in acme
    assert "#0f6b66" not in acme
    assert "background:#0f6b66;color:#fff;" in plain
    assert not re.search(f"<img|{RED}", plain)


async def test_a_layout_of_ones_own_has_the_logo_and_the_colours(site, daemon, smtp):
    layout = "{{ logo }} {{ color }} {{ palette.light.link }} {{ palette.dark.button_text }}"
    (site.folder / "mail.html").write_text(layout)
    site.configure(server=site.config["server"] | {"mail_template": "mail.html"})
    await daemon.post("/v1/reload")
    await set_acme(daemon, logo="https://acme.example/a.png", color=RED)
    await daemon.send("Hello", to="ana")
    assert smtp.received[0].html.split() == ["https://acme.example/a.png", RED, RED, "#ffffff"]


async def test_a_missing_logo_takes_no_room(daemon, smtp, logos, new_page):
    await set_acme(daemon, logo=f"{logos.origin}/gone.png")
    page = await new_page(viewport=PHONE)
    await sign_in(page, daemon)
    await expect(page.locator(".brand")).to_have_text("Acme")
    assert await page.locator(".logo").evaluate("logo => logo.offsetWidth") == 0


async def test_a_change_or_another_tenant_shows_at_the_next_load(daemon, logos, page):
    async def theme_color():
        manifest = await page.request.get(f"{daemon.url}/app/manifest.webmanifest")
        return (await manifest.json())["theme_color"]

    await set_acme(daemon, logo=f"{logos.origin}/logo.svg", color="#ffe600")
    await sign_in(page, daemon)
    await set_acme(daemon, color=RED)
    await page.reload()
    await expect(page.locator("#badge")).to_have_css("background-color", RED_IN_CSS)
    assert await theme_color() == RED

    del daemon.http.headers["Tidings-Tenant"]
    await add_ana(daemon)
    await sign_in(page, daemon)
    assert (await page.reload()).headers["content-security-policy"] == POLICY
    await expect(page.locator("#badge")).to_have_css("background-color", in_css("#0f6b66"))
    await expect(page.locator(".logo")).to_have_count(0)
    assert await theme_color() == "#0f6b66"


async def test_a_files_expired_link_has_its_tenants_look(site, daemon):
    site.configure(attachments={"link_lifetime": "1h"})
    await daemon.post("/v1/reload")
    await set_acme(daemon, color=RED)
    event = await daemon.send("Gate", to="ana", attachments=[inline("a.png", PNG)])
    [file] = (await daemon.get(f"/v1/events/{event}"))["attachments"]
    await daemon.advance(7200)
    response = await daemon.http.get(file["path"])
    assert (response.status_code, "colors/b3261e.css" in response.text) == (410, True)
    icon = await daemon.http.get(re.search('rel="icon" href="(.*?)"', response.text)[1])
    assert re.findall('fill="(.*?)"', icon.text) == [RED, "#ffffff"]


@pytest.mark.parametrize("name", ["red.css", "B3261E.css", "b3261e0.svg", "b3261e%0A.css"])
async def test_only_a_colour_has_a_style_sheet_and_an_icon(daemon, name):
    assert (await daemon.http.get(f"/app/colors/{name}")).status_code == 404


@pytest.mark.parametrize("color", HARD_COLORS)
async def test_the_widget_has_them_unless_its_page_sets_a_colour(
    site, daemon, logos, new_page, color
):
    await set_acme(daemon, logo=f"{logos.origin}/logo.svg", color=color)
    await daemon.send("Full", to="ana", priority="high")
    page = await new_page(viewport=PHONE)
    host_page = HOST_PAGE.format(daemon=daemon.url, token=await token_of(daemon, "ana"))
    async with serving({"/": ("text/html", host_page)}) as host:
        await allow(site, daemon, host.origin)
        await page.goto(host.origin)
        badge, widget = page.locator(".badge"), page.locator("tidings-inbox")
        await expect(badge).to_have_text("1")
        await expect(badge).to_have_css("background-color", in_css(color))
        assert logos.requests == []

        await button(page, "Notifications, 1 unread").click()
        await expect(page.get_by_alt_text("Acme")).to_have_js_property("naturalWidth", 600)
        await button(page, "Unread").click()
        await assert_accessible(page)
        assert not any("referer:" in each for each in logos.requests)

        await widget.evaluate("(e, color) => e.style.setProperty('--tidings-accent', color)", RED)
        await expect(badge).to_have_css("background-color", RED_IN_CSS)
        await expect(badge).to_have_css("color", "color(srgb 1 1 1)")


async def test_times_are_in_the_tenants_zone_until_the_person_has_one(daemon, new_page):
    await set_acme(daemon, timezone="Asia/Tokyo")
    await daemon.send("Hello", to="ana")
    page = await new_page(timezone_id="America/Los_Angeles")
    await sign_in(page, daemon)
    moment = page.locator(".row time")
    hour = (int(daemon.clock.now()) // 3600 + 9) % 12 or 12
    await expect(moment).to_have_attribute("title", re.compile(rf"\b{hour}:\d\d"))

    await page.locator("nav a").last.click()
    await expect(page.locator("#timezone :checked")).to_have_text("Default (Asia/Tokyo)")
    me = await saved(page, "/v1/me", page.locator("#quiet [type=checkbox]").first.check())
    assert (me["timezone"], me["chosen"]) == ("Asia/Tokyo", ["quiet_hours"])
    await expect(page.locator("#quiet")).to_contain_text("in the zone Asia/Tokyo.")
