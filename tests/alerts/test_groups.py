"""Alerts that were told together, and then go separate ways."""

import pytest

from tests.alerts.conftest import LADDER
from tests.alerts.support import open_alerts, told
from tests.support.people import start_quiet_hours
from tests.timing.support import HOUR, MINUTE

ALL = {"to": "ana", "channels": "mail"}
CRITICAL = ALL | {"min_priority": "critical", "escalate": LADDER}


def alert(name, status="firing", severity="critical", **labels):
    return {"status": status, "labels": {"alertname": name, "severity": severity, **labels}}


async def report(daemon, *alerts, path="/v1/inbound/alertmanager"):
    await daemon.post(path, alerts if path.startswith("/api") else {"alerts": alerts})
    await daemon.settle()


@pytest.mark.parametrize(
    ("resolved", "again", "in_the_morning"),
    [
        ("AB", "A", ["Resolved: B"]),
        ("AB", "AC", ["Resolved: B"]),
        ("AB", "AB", []),
        ("A", "A", []),
    ],
)
async def test_no_old_resolved_notice_follows_a_new_firing(
    run, mail, resolved, again, in_the_morning
):
    async with run(routes=[ALL]) as daemon:
        await start_quiet_hours(daemon, "ana")
        await report(daemon, alert("A"), alert("B"))
        await report(daemon, *(alert(name, "resolved") for name in resolved))
        await report(daemon, *map(alert, again))
        assert [title.split()[0].rstrip(":") for title in mail.titles] == ["Firing", "Firing"]
        await daemon.advance(3 * HOUR)
    assert mail.titles[2:] == in_the_morning


async def test_the_escalation_ends_with_the_alerts_that_it_was_for(run, mail):
    async with run(routes=[ALL, CRITICAL]) as daemon:
        await report(daemon, alert("A"), alert("B", severity="warning"))
        await report(daemon, alert("A", "resolved"))
        await daemon.advance(HOUR)
    assert told(mail) == [("ana@", "Firing (2): A, B"), ("ana@", "Resolved: A")]


async def test_the_escalation_goes_on_for_the_rest(run, mail):
    async with run(routes=[ALL | {"escalate": LADDER}]) as daemon:
        await report(daemon, alert("A"), alert("B", severity="warning"))
        await report(daemon, alert("A", "resolved"))
        await daemon.advance(10 * MINUTE)
    assert told(mail)[2:] == [("lea@", "Firing: B")]


async def test_gathered_alerts_are_named_and_those_of_one_rule_are_acknowledged_together(run, mail):
    async with run(routes=[CRITICAL]) as daemon:
        for each in (alert("Disk"), alert("Down", host="a"), alert("Down", host="b")):
            await report(daemon, each, path="/api/v2/alerts")
        await daemon.advance(2)
        await daemon.post(f"/v1/alerts/{(await open_alerts(daemon))[0]['key']}/ack")
        for seconds in (10 * MINUTE, 4):
            await daemon.advance(seconds)
    assert told(mail) == [("ana@", "Firing: Disk, Down (3)"), ("lea@", "Firing: Disk")]
