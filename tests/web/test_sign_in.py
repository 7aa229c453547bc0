"""Getting in and out, as HTTP sees it."""

import asyncio
from http.cookies import SimpleCookie
from urllib.parse import urlsplit

import httpx
import pytest

from tests.support.site import ADMIN_TOKEN

PEOPLE = {"ana": {"name": "Ana"}}
FROM_PAGE = {"Tidings-Page": "1"}


def visitor(daemon, **options):
    return httpx.AsyncClient(base_url=daemon.url, trust_env=False, **options)


async def link(daemon, path="/v1/recipients/ana/sessions"):
    return urlsplit((await daemon.post(path))["url"]).path


@pytest.fixture
async def daemon(site):
    keys = {"shop": {"token": "the-shop-token", "role": "app"}}
    async with site.run(recipients=PEOPLE, keys=keys) as daemon:
        yield daemon


@pytest.fixture
async def ana(daemon):
    async with visitor(daemon) as client:
        yield client


async def test_a_link_signs_in_once_however_many_follow_it_at_a_time(daemon):
    async def follow(path):
        async with visitor(daemon) as client:
            return (await client.get(path)).status_code

    path = await link(daemon)
    assert sorted(await asyncio.gather(*(follow(path) for _ in range(4)))) == [303, 401, 401, 401]


async def test_head_leaves_the_link_and_a_used_one_says_so_and_signs_nobody_out(daemon, ana):
    path = await link(daemon)
    assert "set-cookie" not in (await ana.head(path)).headers
    assert "set-cookie" in (await ana.get(path)).headers
    again = await ana.get(path)
    assert (again.status_code, "Continue as" in again.text) == (401, True)
    assert (await ana.get("/v1/me")).json()["id"] == "ana"


@pytest.mark.parametrize(
    ("public_url", "prefix", "secure"),
    [("http://notify.example.org", "", ""), ("https://example.org/notify", "/notify", True)],
)
async def test_the_cookie_is_kept_from_scripts_and_other_sites(site, public_url, prefix, secure):
    server = {"public_url": public_url}
    async with site.run(recipients=PEOPLE, server=server) as daemon, visitor(daemon) as ana:
        response = await ana.get(await link(daemon))
    cookie = SimpleCookie(response.headers["set-cookie"])["tidings_session"]
    assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (True, "lax", secure)
    assert (cookie["path"], response.headers["location"]) == (prefix or "/", f"{prefix}/app/")
    assert response.headers["cache-control"] == "no-store"
    assert response.headers["referrer-policy"] == "no-referrer"


@pytest.mark.parametrize("path", ["/app/", "/app/settings", "/app/login/x", "/admin/"])
async def test_strangers_are_told_how_to_get_in_under_a_strict_policy(ana, path):
    response = await ana.get(path)
    assert (response.status_code, "sign-in link" in response.text) == (401, True)
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


async def test_a_stranger_is_answered_in_the_browsers_language(ana):
    page = (await ana.get("/app/", headers={"Accept-Language": "pt-BR,de-AT;q=0.8,en;q=0.5"})).text
    assert '<html lang="de">' in page
    assert "maschinell übersetzt" in page


async def test_only_get_is_redirected_from_the_root(ana):
    targets = [(await ana.get(path)).headers["location"] for path in ("/", "/app", "/admin")]
    assert targets == ["/app/", "/app/", "/admin/"]
    assert not (await ana.post("/")).is_redirect


async def test_a_link_signs_in_only_where_it_was_made_for(daemon, ana):
    own, admins = await link(daemon), await link(daemon, "/v1/console/sessions")
    assert (await ana.get(own.replace("/app/", "/admin/"))).status_code == 401
    assert (await ana.get(admins.replace("/admin/", "/app/"))).status_code == 401
    await ana.get(own)
    ana.cookies["tidings_console"] = ana.cookies["tidings_session"]
    assert (await ana.get("/admin/")).status_code == 401
    ana.cookies.clear()
    assert (await ana.get(admins, follow_redirects=True)).status_code == 200
    assert (await ana.get("/app/")).status_code == 401


async def test_links_and_sessions_expire(daemon, ana):
    late = await link(daemon)
    await daemon.advance(86401)
    assert (await ana.get(late)).status_code == 401
    assert (await ana.get(await link(daemon), follow_redirects=True)).status_code == 200
    await daemon.advance(30 * 86400 + 1)
    assert (await ana.get("/app/")).status_code == 401


async def test_someone_inactive_cannot_use_their_link(daemon, ana):
    path = await link(daemon)
    await daemon.put("/v1/recipients/ana", {"active": False})
    assert (await ana.get(path)).status_code == 401


async def test_a_handed_over_session_ends_with_the_one_that_made_it(daemon, ana):
    await ana.get(await link(daemon))
    await daemon.advance(29 * 86400)
    url = (await ana.post("/app/handover", headers=FROM_PAGE)).json()["url"]
    async with visitor(daemon) as phone:
        assert (await phone.post("/app/handover", headers=FROM_PAGE)).status_code == 401
        assert (await phone.get(url, follow_redirects=True)).status_code == 200
        await daemon.advance(86401)
        assert (await phone.get("/app/")).status_code == 401


async def test_only_an_admins_token_opens_the_console_and_signing_out_ends_it(ana):
    for token, status in (("wrong", 401), ("the-shop-token", 401), (ADMIN_TOKEN, 204)):
        response = await ana.post("/admin/login", json={"token": token}, headers=FROM_PAGE)
        assert response.status_code == status
    assert (await ana.get("/admin/")).status_code == 200
    cookie = ana.cookies["tidings_console"]
    await ana.post("/admin/logout", headers=FROM_PAGE)
    assert not ana.cookies
    ana.cookies["tidings_console"] = cookie
    assert (await ana.get("/admin/")).status_code == 401


@pytest.mark.parametrize(
    "path", ["/app/logout", "/app/handover", "/admin/login", "/admin/logout", "/v1/inbox/read-all"]
)
async def test_a_change_that_another_site_could_ask_for_is_refused(daemon, ana, path):
    await ana.get(await link(daemon))
    assert (await ana.post(path, json={"token": ADMIN_TOKEN})).status_code == 403
    assert (await ana.get("/app/")).status_code == 200


@pytest.mark.parametrize(("proxy", "status"), [("127.0.0.1/32", 200), ("127.0.0.2/32", 401)])
async def test_a_header_names_the_person_only_from_a_trusted_proxy(site, proxy, status):
    async with (
        site.run(recipients=PEOPLE, web={"trusted_proxies": [proxy]}) as daemon,
        visitor(daemon, headers={"Remote-User": "ana"}) as ana,
    ):
        assert (await ana.get("/app/")).status_code == status
        assert (await ana.get("/admin/")).status_code == 401


@pytest.mark.parametrize("path", ["%2e%2e/visit.py", "%00", "lib", "x" * 5000])
async def test_only_static_files_are_served_as_such(ana, path):
    assert (await ana.get(f"/app/static/{path}")).status_code == 404
