"""Routes that match a key, tags, a mail's addresses or the title, set a priority, or drop."""

import asyncio

import pytest
from typer.testing import CliRunner

from daemon.cli.root import app
from daemon.config.problems import ConfigError, Diagnostics
from daemon.loading import load_setup
from tests.catalog.support import declare, saying
from tests.compat.support import AUTH, KEYS, OTHER, latest
from tests.support.people import HOUR, got, reload, run_with_people, start_quiet_hours
from tests.support.site import bearer

DROP = {"title": "[nas] daily*", "drop": "nobody reads it"}


def run_sorting(site, *routes):
    return run_with_people(site, "ana", "ben", keys=KEYS, routes=list(routes))


async def mail(daemon, subject, to="root", sender="NAS <nas@example.org>", headers=AUTH):
    raw = f"From: {sender}\nSubject: {subject}\n\nText"
    await daemon.http.post("/v1/inbound/mail", content=raw, params={"to": to}, headers=headers)
    await daemon.settle()


@pytest.mark.parametrize(
    ("condition", "taken"),
    [
        ({"keys": "other"}, ["Other's"]),
        ({"mail_from": "UPS@*"}, ["Power"]),
        ({"mail_to": ["x", "storage@example.org"]}, ["[nas] Disk 2"]),
        ({"title": "[NAS] disk ?"}, ["[nas] Disk 2"]),
        ({"title": "disk"}, []),
        ({"title": "backup failed"}, [""]),
        ({"tags": ["DB", "x"]}, [""]),
        ({"keys": "nas", "title": ["*"], "mail_from": "nas@example.org"}, ["[nas] Disk 2"]),
    ],
)
async def test_each_condition_picks_its_events(site, providers, condition, taken):
    async with run_sorting(site, condition | {"to": "ana"}) as daemon:
        await mail(daemon, "[nas] Disk 2", to=["root", "storage@example.org"])
        await mail(daemon, "Power", sender="ups@example.org (The UPS)")
        await mail(daemon, "Other's", headers=bearer(OTHER))
        await daemon.send(body="\x1b[31mBackup failed\x1b[0m\nMore", tags=["db"])
    assert [title for _, title in got(providers["mail"])] == taken


async def test_a_final_route_keeps_its_events_from_later_ones(site, providers):
    routes = {"title": "*disk*", "to": "ana", "final": True}, {"to": "ben"}
    async with run_sorting(site, *routes) as daemon:
        await mail(daemon, "Disk")
        await mail(daemon, "Fan")
    assert got(providers["mail"]) == [("ana@", "Disk"), ("ben@", "Fan")]


async def test_a_routes_priority_counts_for_later_routes_quiet_hours_and_updates(site, providers):
    routes = (
        {"min_priority": "high", "to": "ana"},
        {"title": "*degraded*", "priority": "critical"},
        {"title": "*pool*", "min_priority": "high", "priority": "low", "to": "ben"},
    )
    async with run_sorting(site, *routes) as daemon:
        await start_quiet_hours(daemon, "ana")
        event = await daemon.send("Pool degraded")
        assert await latest(daemon, "priority", "note") == (
            "critical",
            "A route has changed its priority from normal to critical.",
        )
        await daemon.send("Pool scrubbed", priority="high")
        assert got(providers["mail"]) == [("ana@", "Pool degraded"), ("ben@", "Pool scrubbed")]
        await daemon.send("Mended", replaces=event)
        assert await latest(daemon, "priority") == ("normal",)


async def test_an_alert_keeps_its_routes_priority_but_resolves_quietly(site, providers):
    route = {"keys": "nas", "priority": "critical", "to": "ana", "repeat": "1h"}
    async with run_sorting(site, route) as daemon:
        for status in ("firing", "firing", "firing", "resolved"):
            await daemon.send("Down", alert={"key": "k", "status": status}, headers=AUTH)
            await daemon.advance(0.6 * HOUR)
    priorities = [each.message.priority for each in providers["mail"].sent]
    assert priorities == ["critical", "critical", "normal"]


async def test_a_dropped_event_is_recorded_and_never_goes_anywhere(site, providers):
    async with run_sorting(site, {"to": "ana"}, DROP) as daemon:
        await reload(site, daemon, routes=[DROP])
        await daemon.send("[nas] Daily report", to="ben")
        assert await latest(daemon, "note") == ("routes[0] has dropped it: nobody reads it.",)
        await daemon.send("[nas] Daily alert", to="ben", alert={"key": "k"})
        await reload(site, daemon, routes=[{"to": "ana"}])
        await daemon.advance(HOUR)
        assert site.query("SELECT id FROM deliveries") == site.query("SELECT id FROM alerts") == []


async def test_only_the_alerts_and_mails_that_it_is_meant_for_are_dropped(site, providers):
    async def report(**statuses):
        alerts = [{"labels": {"alertname": name}, "status": s} for name, s in statuses.items()]
        await daemon.post("/v1/inbound/alertmanager", {"alerts": alerts})
        await daemon.settle()

    routes = {"title": "*noise*", "drop": "noise"}, {"mail_to": "junk@*", "drop": "junk"}
    async with run_sorting(site, *routes, {"to": "ana"}) as daemon:
        await report(Db="firing", noiseFan="firing")
        assert "routes[0] has dropped it: noise" in (await latest(daemon))["note"]
        await report(Db="resolved", noiseFan="firing")
        await report(noiseFan="firing")
        await mail(daemon, "Only junk", to="junk@example.org")
        await mail(daemon, "Also wanted", to=["junk@example.org", "ana@example.org"])
    titles = [title for _, title in got(providers["mail"])]
    assert titles == ["Firing: Db", "Resolved: Db", "Also wanted"]


async def test_what_is_mandatory_is_dropped_only_by_name(site, providers):
    declare(site, {name: saying("Text", mandatory=True) for name in ("receipt", "invoice")})
    async with run_sorting(site, DROP | {"types": ["*", "invoice"]}) as daemon:
        for kind in ("receipt", "invoice"):
            await daemon.send("[nas] Daily", type=kind, to="ana")
    assert [each.message.events[0].type for each in providers["mail"].sent] == ["receipt"]


async def test_explain_stands_in_for_a_sender(site):
    routes = DROP, {"keys": "nas", "mail_to": "storage@*", "priority": "high", "to": "ana"}

    async def explain(*options):
        line = ["explain", "--config", str(site.path), "--key", "nas", *options]
        return (await asyncio.to_thread(CliRunner().invoke, app, line)).output

    async with run_sorting(site, *routes):
        raised = await explain("--mail-to", "storage@example.org")
        assert "routes[1] matches" in raised
        assert "from normal to high" in raised
        assert "it takes only mail to storage@*" in await explain("--mail-to", "root")
        assert "has dropped it: nobody reads it" in await explain("--title", "[nas] Daily")
        assert "no such key" in await explain("--key", "nobody")


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("route", "words"),
    [
        ({"drop": "all"}, "add a condition"),
        ({"title": "x", "drop": True}, "the reason that history shows"),
        (DROP | {"to": "ana"}, "takes no `to`"),
        ({"priority": "low", "throttle": "1/m"}, "need a route with `to`"),
        ({"tags": [], "to": "ana"}, r"routes\[0\].tags"),
    ],
)
def test_a_route_that_cannot_be_meant_is_refused(site, route, words):
    site.configure(routes=[route])
    with pytest.raises(ConfigError, match=words):
        load_setup(site.path, Diagnostics())
