"""Who may do what."""

import re

import pytest

from daemon.channels import Outcome
from tests.support.scripted import scripted
from tests.support.site import bearer

KEYS = {
    "cron": {},
    "other": {"role": "publish"},
    "narrow": {
        "role": "publish",
        "types": ["backup.*"],
        "to": ["ana"],
        "channels": ["inbox"],
        "max_priority": "normal",
    },
    "to-ana": {"to": ["ana"]},
    "shop": {"role": "app"},
    "prometheus": {"role": "metrics"},
    "north": {"role": "app", "tenant": "north"},
    "platform": {"role": "app", "tenant": "*"},
}
ADMIN_ONLY = ("/v1/stats", "/v1/status", "/metrics", "/v1/reload", "/v1/backup", "/v1/channels")
ADMIN_ONLY += ("/v1/tenants", "/v1/console", "/v1/keys", "/v1/review", "/v1/audit", "/v1/activity")
FOR_PUBLISHERS = ("/v1/events", "/v1/types", "/v1/push-key")


def key(name):
    return bearer(f"token-of-{name}")


@pytest.fixture
async def daemon(site):
    keys = {name: {"token": f"token-of-{name}"} | table for name, table in KEYS.items()}
    people = {"ana": {"addresses": {"out": "ana@desk"}}}
    async with site.run(
        keys=keys, recipients=people, channels={"out": scripted(to=["x"])}
    ) as daemon:
        yield daemon


async def operations(daemon):
    paths = (await daemon.get("/openapi.json"))["paths"]
    return [(m, re.sub(r"\{.*?\}", "x", path)) for path in paths for m in paths[path]]


async def statuses(daemon, routes, headers):
    return {
        (method, path): (await daemon.http.request(method, path, headers=headers)).status_code
        for method, path in routes
    }


@pytest.mark.parametrize("header", ["", "Bearer wrong", "Bearer", "Basic the-admin-token"])
async def test_no_route_but_health_is_open_without_a_key(daemon, header):
    routes = [*await operations(daemon), ("get", "/openapi.json")]
    found = await statuses(daemon, routes, {"Authorization": header})
    assert len(found) > 40
    assert {route: s for route, s in found.items() if s != 401} == {("get", "/healthz"): 200}


@pytest.mark.parametrize("without_a_role", ["cron", "to-ana"])
async def test_each_role_is_kept_from_what_is_above_it(daemon, without_a_role):
    routes = [route for route in await operations(daemon) if route[1] != "/healthz"]
    for_admins = [route for route in routes if route[1].startswith(ADMIN_ONLY)]
    for_apps = [route for route in routes if not route[1].startswith(FOR_PUBLISHERS)]
    for_apps.remove(("post", "/v1/bounces"))
    assert set((await statuses(daemon, for_admins, key("shop"))).values()) == {403}
    assert set((await statuses(daemon, for_apps, key(without_a_role))).values()) == {403}


async def test_a_metrics_key_reads_the_metrics_and_can_do_nothing_else(daemon):
    routes = [*await operations(daemon), ("get", "/openapi.json")]
    found = await statuses(daemon, routes, key("prometheus"))
    allowed = {route: status for route, status in found.items() if status != 403}
    assert allowed == {("get", "/healthz"): 200, ("get", "/metrics"): 200}
    login = await daemon.http.post(
        "/admin/login", json={"token": "token-of-prometheus"}, headers={"Tidings-Page": "1"}
    )
    assert login.status_code == 401


async def test_a_session_reaches_only_what_is_its_own(daemon):
    await daemon.put("/v1/recipients/ben", {})
    session = bearer((await daemon.post("/v1/recipients/ben/sessions"))["token"])
    open_to_it = ("/healthz", "/v1/inbox", "/v1/me", "/v1/push-key")
    routes = [
        (method, path.replace("/recipients/x", "/recipients/ana"))
        for method, path in await operations(daemon)
        if not path.startswith(open_to_it)
        and path != "/v1/types"
        and not path.endswith(("/ack", "/answer"))
    ]
    assert set((await statuses(daemon, routes, session)).values()) == {403}
    assert await daemon.get("/v1/recipients/ben/preferences", headers=session) == {}
    assert (
        await daemon.http.post("/v1/recipients/ben/sessions", headers=session)
    ).status_code == 403


async def test_a_publish_key_sees_and_cancels_only_its_own_and_no_addresses(daemon):
    later = daemon.clock.now() + 60
    event = await daemon.publish("Hello", to=["ana"], send_at=later, headers=key("cron"))
    assert (await daemon.http.get(f"/v1/events/{event}", headers=key("other"))).status_code == 404
    assert (await daemon.get("/v1/events", headers=key("other")))["items"] == []
    assert (
        "ana@desk" not in (await daemon.http.get(f"/v1/events/{event}", headers=key("cron"))).text
    )
    for name, count in [("other", 0), ("north", 0), ("cron", 2)]:
        reply = await daemon.post("/v1/events/cancel", {"ids": [event]}, headers=key(name))
        assert reply == {"cancelled": count}


async def test_a_key_without_a_role_sees_the_state_of_its_events_and_no_text(daemon, providers):
    providers["out"].answer = Outcome.rejected("550 ana@desk does not want SECRET")
    written = {
        "title": "SECRET",
        "body": "SECRET",
        "url": "/SECRET",
        "tags": ["SECRET"],
        "payload": {"SECRET": 1},
        "actor": "SECRET",
        "subject": {"type": "SECRET", "id": "SECRET"},
    }
    event = await daemon.send(**written, to=["ana"], headers=key("cron"))
    await daemon.services.store.write(lambda tx: tx.events.note(int(event), "Left out: SECRET"))
    for path in ("/v1/events", f"/v1/events/{event}", f"/v1/events/{event}/deliveries"):
        seen = str(await daemon.get(path, headers=key("cron")))
        assert ("dead" in seen, "SECRET" in seen, "ana@desk" in seen) == (True, False, False)

    state, whole = [
        await daemon.get(f"/v1/events/{event}", headers=key(n)) for n in ("cron", "shop")
    ]
    assert (state.keys(), state["counts"]) == (whole.keys(), {"dead": 1, "sent": 1})
    assert {name: whole[name] for name in written} == written
    assert whole["note"] == "Left out: SECRET"


@pytest.mark.parametrize("guess", ["SECRET", "wrong"])
async def test_a_key_without_a_role_cannot_search_the_text(daemon, guess):
    await daemon.send("SECRET", to=["ana"], headers=key("cron"))
    response = await daemon.http.get("/v1/events", params={"q": guess}, headers=key("cron"))
    assert (response.status_code, response.json()["field"]) == (403, "q")


@pytest.mark.parametrize(
    ("name", "change", "field"),
    [
        ("narrow", {"type": "deploy"}, "type"),
        ("narrow", {"type": None}, "type"),
        ("narrow", {"to": ["ana", "group:all"]}, "to"),
        ("narrow", {"channels": ["out"]}, "channels"),
        ("narrow", {"priority": "high"}, "priority"),
        ("to-ana", {"to": None, "channels": ["out"]}, "to"),
    ],
)
async def test_a_limited_key_is_refused_beyond_its_limits(daemon, name, change, field):
    event = {"type": "backup.db", "title": "Hello", "to": ["ana"]} | change
    response = await daemon.http.post("/v1/events", json=event, headers=key(name))
    assert (response.status_code, response.json()["field"]) == (403, field)


async def test_leaving_channels_out_does_not_lift_a_keys_limit(daemon):
    event = await daemon.send("Hello", type="backup", to=["ana"], headers=key("narrow"))
    assert [delivery["channel"] for delivery in await daemon.deliveries(event)] == ["inbox"]


async def test_tenants_share_no_people_events_dead_letters_or_idempotency_keys(daemon, providers):
    providers["out"].answer = Outcome.rejected("550")
    once = {"Idempotency-Key": "k"}
    ours = await daemon.send("ours", to=["ana"], headers=key("shop") | once)
    theirs = await daemon.send("theirs", to=["ana"], headers=key("north") | once)
    assert await daemon.fate(theirs) == ("skipped", "unknown_recipient")
    for path in (f"/v1/events/{ours}", "/v1/recipients/ana", "/v1/recipients/ana/inbox"):
        assert (await daemon.http.get(path, headers=key("north"))).status_code == 404
    assert (await daemon.get("/v1/dead-letters", headers=key("north")))["items"] == []
    [letter] = (await daemon.get("/v1/dead-letters", headers=key("shop")))["items"]
    replay = await daemon.post(
        "/v1/dead-letters/replay", {"ids": [letter["id"]]}, headers=key("north")
    )
    assert replay["replayed"] == 0


async def test_only_a_key_for_all_tenants_picks_one(daemon):
    north = {"Tidings-Tenant": "north"}
    event = await daemon.publish("Hello", headers=key("platform") | north)
    assert (await daemon.get(f"/v1/events/{event}", headers=key("north")))["tenant"] == "north"
    assert (
        await daemon.http.get(f"/v1/events/{event}", headers=key("platform"))
    ).status_code == 404
    assert (await daemon.http.get("/v1/events", headers=key("shop") | north)).status_code == 403


async def test_an_app_key_cannot_change_a_recipient_from_the_config(daemon):
    for method in ("PUT", "DELETE"):
        response = await daemon.http.request(
            method, "/v1/recipients/ana", json={}, headers=key("shop")
        )
        assert response.status_code == 403
