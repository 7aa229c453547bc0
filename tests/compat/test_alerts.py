import json
from datetime import UTC, datetime

import pytest

from tests.compat.support import AUTH, OTHER, TOKEN, events, latest
from tests.support.scripted import FAULT
from tests.support.site import bearer


def alert(name, status="firing", severity="critical", **more):
    labels = {"alertname": name, "severity": severity}
    return {"status": status, "labels": labels, "fingerprint": name, **more}


async def post(daemon, *alerts, token=TOKEN, path="alertmanager", **more):
    group = {"groupKey": "{}:{}", "alerts": alerts, **more}
    reply = await daemon.sender.post(f"/v1/inbound/{path}", json=group, headers=bearer(token))
    assert reply.status_code == 200, reply.text
    await daemon.settle()


async def test_a_group_is_one_readable_message_as_urgent_as_its_worst_alert(run):
    words = {"summary": "Disk is full", "runbook_url": "https://example.org/fix"}
    worst = alert("Disk", annotations=words, generatorURL="https://example.org/graph")
    async with run() as daemon:
        await post(daemon, alert("Load", severity="info"), worst, truncatedAlerts=3)
        [event] = await events(daemon)
    assert (event["title"], event["priority"]) == ("Firing (2): Load, Disk", "critical")
    assert event["url"] == "https://example.org/graph"
    assert event["body"].split("\n\n") == [
        "Disk is full\nrunbook_url: https://example.org/fix\nseverity=critical",
        "Load\nseverity=info",
        "The sender left out 3 more.",
    ]


async def test_severity_is_priority_but_good_news_wakes_nobody(run):
    async with run() as daemon:
        for severity in ("Critical", "warning", "odd", "info"):
            await post(daemon, alert(severity, severity=severity))
        await post(daemon, alert("Critical", "resolved"))
        priorities = [event["priority"] for event in await events(daemon)]
    assert priorities == ["critical", "high", "normal", "low", "normal"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("payloads", "arriving"),
    [
        (["A", "a"], []),
        (["A", "A", "a"], []),
        (["AB", "aB"], ["Firing: B"]),
        (["AB", "aB", "b"], []),
        (["A", "B", "a"], ["Firing: B"]),
        (["AB", "a"], ["Firing: B"]),
        (["A", "a", "A"], ["Firing: A"]),
        (["A", "AB"], ["Firing: A", "Firing: B"]),
    ],
)
async def test_after_an_outage_only_what_still_fires_arrives(run, provider, payloads, arriving):
    """A capital letter is a firing alert, and a small one the same alert resolved."""
    provider.answer = FAULT
    async with run(breaker={"threshold": 1000}) as daemon:
        for letters in payloads:
            alerts = [alert(c.upper(), "firing" if c.isupper() else "resolved") for c in letters]
            await post(daemon, *alerts)
        provider.answer = None
        await daemon.advance(60)
    assert sorted(provider.titles) == arriving


async def test_a_publish_key_withdraws_only_its_own(run, provider):
    provider.answer = FAULT
    async with run() as daemon:
        await post(daemon, alert("A"))
        await post(daemon, alert("A", "resolved"), token=OTHER)
        firing, _ = await events(daemon)
        assert (await daemon.fate(firing["id"]))[0] == "queued"
        await post(daemon, alert("A", "resolved"))
        assert (await daemon.fate(firing["id"]))[0] == "cancelled"


async def test_grafanas_own_words_are_kept(run):
    panel = alert("A", panelURL="https://example.org/panel", values={"B": 1}, silenceURL=None)
    async with run() as daemon:
        await post(daemon, panel, path="grafana", title="[FIRING:1] A", message="**Firing**")
        read = await latest(daemon, "title", "body", "format", "url")
        assert read == ("[FIRING:1] A", "**Firing**", "markdown", "https://example.org/panel")
        await post(daemon, path="grafana", message="From a custom payload")
        assert await latest(daemon, "body") == ("From a custom payload",)
        empty = await daemon.sender.put("/v1/inbound/grafana", json={}, auth=("grafana", TOKEN))
    assert empty.status_code == 400
    assert empty.json()["error"].startswith("alerts: ")


async def test_a_group_is_told_together_but_each_alert_has_its_own_life(run, provider):
    hosts = [alert("Down", fingerprint=f"h{n}") for n in range(50)]
    up = [each | {"status": "resolved"} for each in hosts]
    async with run() as daemon:
        await post(daemon, *hosts)
        await post(daemon, *hosts)
        assert len((await daemon.get("/v1/alerts"))["items"]) == 50
        await post(daemon, *up[:10], *hosts[10:])
        await post(daemon, *hosts[10:], alert("Disk"))
        assert len((await daemon.get("/v1/alerts"))["items"]) == 41
        await post(daemon, *up[10:], alert("Disk"))
        assert [each["key"] for each in (await daemon.get("/v1/alerts"))["items"]] == ["Disk"]
    assert provider.titles == [
        "Firing (50): Down",
        "Resolved (10): Down",
        "Firing: Disk",
        "Resolved (40): Down",
    ]


async def test_grafanas_test_always_arrives(run, provider):
    test = alert("A", labels={"alertname": "TestAlert", "instance": "Grafana"})
    async with run() as daemon:
        for _ in range(2):
            await post(daemon, test, path="grafana")
        assert (await daemon.get("/v1/alerts"))["items"] == []
    assert len(provider.sent) == 2


async def from_prometheus(daemon, *hosts, ends_in=240):
    ends_at = datetime.fromtimestamp(daemon.clock.now() + ends_in, UTC).isoformat()
    alerts = [{"labels": {"alertname": "Down", "host": h}, "endsAt": ends_at} for h in hosts]
    reply = await daemon.sender.post("/api/v2/alerts", json=alerts, headers=AUTH)
    assert reply.status_code == 200, reply.text
    await daemon.settle()


async def test_prometheus_repeats_leave_no_trace_and_an_end_in_the_past_resolves(run, provider):
    async with run() as daemon:
        for _ in range(10):
            await from_prometheus(daemon, "a", "b")
            await daemon.advance(60)
        assert len(await events(daemon)) == 1
        for _ in range(3):
            await from_prometheus(daemon, "a", "b", ends_in=-1)
            await daemon.advance(60)
        assert len(await events(daemon)) == 2
    assert provider.titles == ["Firing (2): Down", "Resolved (2): Down"]


async def test_an_alert_that_prometheus_stops_sending_ends_at_its_time(run, provider):
    async with run() as daemon:
        await from_prometheus(daemon, "a")
        await daemon.advance(239)
        assert provider.titles == ["Firing: Down"]
        await daemon.advance(1)
    assert provider.titles == ["Firing: Down", "Resolved: Down"]


async def test_our_own_outage_resolves_nothing_that_prometheus_could_not_repeat(
    run, site, provider
):
    async with run() as daemon:
        await from_prometheus(daemon, "a")
        await daemon.advance(2)
    site.clock.advance(3600)
    async with run() as daemon:
        await daemon.advance(60)
        await from_prometheus(daemon, "a")
    assert provider.titles == ["Firing: Down"]


async def test_alerts_that_come_in_several_requests_are_one_message(run, provider):
    async with run() as daemon:
        for host in "abc":
            await from_prometheus(daemon, host)
        await daemon.advance(2)
    [sent] = provider.sent
    assert all(f"host={host}" in sent.message.body.plain for host in "abc")


@pytest.mark.parametrize("as_form", [False, True])
async def test_uptime_kuma(run, provider, as_form):
    async def notify(status, message):
        monitor = {"id": 7, "name": "Shop", "url": "https://shop.example"}
        body = {"heartbeat": {"status": status, "msg": message}, "monitor": monitor}
        body = (body if status is not None else dict.fromkeys(body)) | {"msg": message}
        given = {"files": {"data": (None, json.dumps(body))}} if as_form else {"json": body}
        reply = await daemon.sender.post(f"/v1/inbound/uptime-kuma?token={TOKEN}", **given)
        assert reply.status_code == 200, reply.text
        await daemon.advance(60)

    async with run() as daemon:
        await notify(None, "Testing")
        await notify(1, "200 - OK")
        await notify(0, "timeout")
        await notify(0, "timeout")
        await notify(1, "200 - OK")
    assert provider.titles == ["Testing", "Shop is down", "Shop is up again"]
    down = provider.sent[1].message
    assert (down.priority, down.link) == ("high", "https://shop.example")


async def test_what_a_request_has_no_time_to_tell_follows(run, provider):
    groups = [[alert(name, fingerprint=f"{name}{n}") for n in range(1000)] for name in "AB"]
    async with run() as daemon:
        for group in groups:
            await post(daemon, *group)
        await post(daemon, *(group[0] | {"status": "resolved"} for group in groups))
        await daemon.advance(5)
    told = [event.title for each in provider.sent for event in each.message.events]
    assert sorted(told) == ["Firing (1000): A", "Firing (1000): B", "Resolved: A", "Resolved: B"]
