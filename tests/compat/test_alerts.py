import pytest

from tests.compat.support import OTHER, TOKEN, events, latest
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
            await post(daemon, alert("A", severity=severity))
        await post(daemon, alert("A", "resolved"))
        priorities = [event["priority"] for event in await events(daemon)]
    assert priorities == ["critical", "high", "normal", "low", "normal"]


@pytest.mark.parametrize(
    ("payloads", "arriving"),
    [
        (["A", "a"], ["Resolved: A"]),
        (["A", "A", "a"], ["Resolved: A"]),
        (["AB", "aB"], ["Firing: B", "Resolved: A"]),
        (["AB", "aB", "b"], ["Resolved: A", "Resolved: B"]),
        (["A", "B", "a"], ["Firing: B", "Resolved: A"]),
        (["AB", "a"], ["Firing (2): A, B", "Resolved: A"]),
        (["A", "a", "A"], ["Firing: A", "Resolved: A"]),
    ],
)
async def test_a_resolved_alert_withdraws_only_what_is_stale(run, provider, payloads, arriving):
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
