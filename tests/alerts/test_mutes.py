import pytest

from tests.alerts.conftest import ROUTE
from tests.alerts.support import fire, mute, open_alerts, resolve, told
from tests.catalog.support import declare, saying
from tests.support.scripted import FAULT
from tests.support.site import bearer
from tests.timing.support import HOUR, MINUTE, NOON

FULL, LEA = ("ana@", "Disk full"), ("lea@", "Disk full")


async def test_a_muted_event_is_stored_and_its_history_names_the_mute(run, mail):
    async with run() as daemon:
        number = await mute(daemon, types=["disk.*"], reason="new disks")
    async with run() as daemon:
        muted = await daemon.send("Muted", type="disk.full")
        await daemon.send("Other", type="load", to="ana", channels="mail")
        [delivery] = await daemon.deliveries(muted)
        assert (delivery["status"], delivery["reason"]) == ("skipped", "muted")
        assert f"mute {number} (new disks)" in delivery["detail"]
        await daemon.advance(2 * HOUR)
        assert (await daemon.get("/v1/mutes"))["items"] == []
    assert mail.titles == ["Other"]


async def test_by_channel_and_by_key_pattern(run, chat, mail):
    async with run(routes=[{"to": "ana", "channels": ["chat", "mail"]}]) as daemon:
        await mute(daemon, channels=["chat"])
        number = await mute(daemon, alerts=["db?/*"])
        await fire(daemon, "Database", key="db1/disk")
        await fire(daemon, "Web", key="web1/disk")
        assert [each["muted_by"][-1] == number for each in await open_alerts(daemon)] == [0, 1]
    assert (chat.titles, mail.titles) == ([], ["Web"])


async def test_one_that_starts_later(run, mail):
    async with run() as daemon:
        await mute(daemon, types=["*"], starts_at=NOON + HOUR)
        assert [each["is_active"] for each in (await daemon.get("/v1/mutes"))["items"]] == [False]
        for title in ("Before", "During", "After"):
            await daemon.send(title, to="ana", channels="mail")
            await daemon.advance(HOUR)
    assert mail.titles == ["Before", "After"]


@pytest.mark.parametrize("how", ["by itself", "by hand", "while the daemon is down"])
async def test_what_still_fires_at_its_end_is_sent_and_escalates(run, site, mail, how):
    async with run() as daemon:
        number = await mute(daemon, types=["disk.*"])
        await fire(daemon, "Passing", key="other")
        await fire(daemon, "Filling")
        await daemon.advance(30 * MINUTE)
        await fire(daemon)
        await resolve(daemon, key="other")
        assert mail.sent == []
        if how == "by hand":
            await daemon.call("DELETE", f"/v1/mutes/{number}")
        await daemon.advance(30 * MINUTE * (how == "by itself"))
    site.clock.advance(HOUR * (how == "while the daemon is down"))
    async with run() as daemon:
        assert told(mail) == [FULL]
        await daemon.advance(10 * MINUTE)
        await daemon.advance(2 * HOUR)
    assert told(mail) == [FULL, LEA]


async def test_its_end_repeats_nothing_that_was_told_before_it(run, mail):
    async with run(routes=[ROUTE | {"escalate": []}]) as daemon:
        await fire(daemon)
        await mute(daemon, types=["disk.*"])
        await fire(daemon)
        await daemon.advance(2 * HOUR)
    assert told(mail) == [FULL]


async def test_it_holds_back_an_escalation_and_a_retry_until_its_end(run, mail):
    mail.next.append(FAULT)
    async with run() as daemon:
        await fire(daemon)
        await mute(daemon, types=["disk.*"])
        await daemon.advance(59 * MINUTE)
        assert mail.sent == []
        await daemon.advance(MINUTE)
        await daemon.advance(HOUR)
    assert sorted(told(mail)) == [FULL, LEA]


async def test_of_two_the_later_end_counts(run, mail):
    async with run(routes=[ROUTE | {"escalate": []}]) as daemon:
        await mute(daemon, "1h", types=["disk.*"])
        await mute(daemon, "2h", alerts=["disk"])
        await fire(daemon)
        await daemon.advance(HOUR)
        assert mail.sent == []
        await daemon.advance(HOUR)
    assert told(mail) == [FULL]


async def test_the_end_of_a_channels_mute_reaches_only_that_channel(run, chat, mail):
    async with run(routes=[{"to": "ana", "channels": ["chat", "mail"]}]) as daemon:
        await mute(daemon, channels=["chat"])
        await fire(daemon)
        await daemon.advance(HOUR)
    assert (chat.titles, mail.titles) == (["Disk full"], ["Disk full"])


async def test_it_takes_its_alerts_out_of_a_group(run, mail):
    hosts = [{"labels": {"alertname": "Down", "host": host}} for host in ("db", "web")]
    async with run(routes=[{"to": "ana", "channels": "mail"}]) as daemon:
        await mute(daemon, alerts=["*host=db*"])
        await daemon.post("/v1/inbound/alertmanager", {"alerts": hosts})
        await daemon.advance(HOUR)
    assert [each.message.body.plain.split()[-1] for each in mail.sent] == ["host=web", "host=db"]


async def test_a_mandatory_type_is_muted_only_by_name(run, site, mail):
    declare(site, {"reset": saying("Reset", mandatory=True)})
    async with run() as daemon:
        for muted in ({"types": ["*"]}, {"channels": ["mail"]}, {"types": ["reset"]}):
            await mute(daemon, **muted)
            await daemon.send(type="reset", to="ana", channels="mail")
    assert mail.titles == ["Reset", "Reset"]


async def test_a_tenant_mutes_only_its_own(run, mail):
    keys = {"north": {"token": "the-north-token", "role": "app", "tenant": "north"}}
    north = bearer("the-north-token")
    async with run(tenants={"north": {}}, keys=keys) as daemon:
        ours = await mute(daemon, types=["load"])
        await daemon.post("/v1/mutes", {"types": ["*"], "duration": "1h"}, headers=north)
        await fire(daemon)
        assert (await daemon.http.delete(f"/v1/mutes/{ours}", headers=north)).status_code == 404
    assert told(mail) == [FULL]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"duration": "1h"}, "say what to mute"),
        ({"types": ["a"]}, "either a duration"),
        ({"channels": ["mial"], "duration": "1h"}, "mail"),
        ({"types": ["a"], "ends_at": "2020-01-01T00:00:00Z"}, "over before it began"),
    ],
)
async def test_a_mistake_is_named(run, given, cause):
    async with run() as daemon:
        reply = await daemon.http.post("/v1/mutes", json=given)
    assert (reply.status_code, cause in reply.text) == (422, True)


async def test_the_patterns_of_a_tenant_are_bounded(run):
    wanted = {"alerts": [f"host{number}" for number in range(10)], "duration": "1h"}
    async with run() as daemon:
        replies = [await daemon.http.post("/v1/mutes", json=wanted) for _ in range(6)]
    assert [reply.status_code for reply in replies] == [201] * 5 + [422]


async def test_several_mutes_may_cover_a_group_between_them(run, mail):
    hosts = [{"labels": {"alertname": "Down", "host": host}} for host in ("db", "web")]
    async with run(routes=[ROUTE | {"types": "*"}]) as daemon:
        await daemon.post("/v1/inbound/alertmanager", {"alerts": hosts})
        await daemon.settle()
        await mute(daemon, "1h", alerts=["*host=db*"])
        await mute(daemon, "5h", alerts=["*host=web*"])
        await daemon.advance(59 * MINUTE)
        assert [address for address, _ in told(mail)] == ["ana@"]
        for seconds in (MINUTE, 10 * MINUTE, 1):
            await daemon.advance(seconds)
    assert [address for address, _ in told(mail)] == ["ana@", "lea@"]


@pytest.mark.parametrize("is_acknowledged", [False, True])
async def test_a_muted_step_is_made_up_for_only_where_it_was_muted(
    run, chat, mail, is_acknowledged
):
    steps = [{"after": "10m", "to": "lea", "channels": ["chat", "mail"]}]
    async with run(routes=[ROUTE | {"escalate": steps}]) as daemon:
        await mute(daemon, channels=["chat"])
        await fire(daemon)
        await daemon.advance(10 * MINUTE)
        if is_acknowledged:
            await daemon.post("/v1/alerts/disk/ack")
        for _ in range(3):
            await daemon.advance(HOUR)
    assert told(mail) == [FULL, LEA]
    assert told(chat) == [("@lea", "Disk full")] * (not is_acknowledged)


async def test_its_end_sends_no_flapping_alert_that_is_resolved(run, mail):
    async with run() as daemon:
        await mute(daemon, "1m", types=["disk.*"])
        for step in (fire, resolve) * 3:
            await step(daemon)
        for seconds in (MINUTE, 11 * MINUTE, HOUR):
            await daemon.advance(seconds)
    assert mail.sent == []


async def test_the_repeat_interval_counts_from_its_end(run, mail):
    async with run(routes=[ROUTE | {"escalate": [], "repeat": "1h"}]) as daemon:
        await mute(daemon, "55m", types=["disk.*"])
        for seconds in (55 * MINUTE, 10 * MINUTE, 0):
            await fire(daemon)
            await daemon.advance(seconds)
    assert told(mail) == [FULL]
