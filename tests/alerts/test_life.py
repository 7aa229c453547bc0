"""An alert from its first firing to its end."""

import pytest

from daemon.channels import Outcome
from tests.alerts.conftest import ROUTE
from tests.alerts.support import EDITING, fire, open_alerts, resolve, told
from tests.catalog.support import declare, saying
from tests.support.consistency import broken_rules
from tests.support.people import DAY, change, opt_out, reload, replay, start_quiet_hours
from tests.support.scripted import FAULT, scripted, scripted_chat
from tests.support.site import bearer
from tests.timing.support import HOUR, MINUTE, NOON, person, seconds, step_states

FULL, FINE, LEA = ("ana@", "Disk full"), ("ana@", "Disk fine"), ("lea@", "Disk full")


async def test_firing_again_tells_nobody_and_escalates_once(run, mail):
    async with run() as daemon:
        await fire(daemon)
        await daemon.advance(5 * MINUTE)
    async with run() as daemon:
        again = await fire(daemon)
        await daemon.advance(HOUR)
        assert "open already" in (await daemon.get(f"/v1/events/{again}"))["note"]
    assert told(mail) == [FULL, LEA]


async def test_a_higher_priority_is_told_but_a_lower_one_is_not(run, mail):
    async with run() as daemon:
        for priority in ("high", "low", "high", "critical", "critical"):
            await fire(daemon, priority=priority)
    assert [each.message.priority for each in mail.sent] == ["high", "critical"]


@pytest.mark.parametrize("on", ["route", "type"])
async def test_it_is_told_again_after_the_repeat_interval(run, site, mail, on):
    site.configure(routes=[{"to": "ana", "channels": "mail"} | {"repeat": "4h"}] * (on == "route"))
    if on == "type":
        declare(site, {"disk.full": saying("Full", to=["ana"], channels=["mail"], repeat="4h")})
    async with run() as daemon:
        counts = []
        for _ in range(9):
            await fire(daemon, None if on == "type" else "Full")
            counts.append(len(mail.sent))
            await daemon.advance(HOUR)
    assert counts == [1, 1, 1, 1, 2, 2, 2, 2, 3]


async def test_a_changed_text_is_shown_only_where_nobody_notices(run, chat, mail):
    routes = [ROUTE | {"channels": ["chat", "mail"]}]
    async with run(channels={"chat": EDITING, "mail": scripted()}, routes=routes) as daemon:
        await fire(daemon, "91%")
        await daemon.advance(6 * MINUTE)
        await fire(daemon, "95%")
        assert (chat.titles, mail.titles) == (["91%", "95%"], ["91%"])
        assert chat.sent[1].message.update.is_silent
        await daemon.advance(4 * MINUTE)
    assert told(mail)[1:] == [("lea@", "95%")]


async def test_a_changed_text_takes_the_place_of_a_mail_that_has_not_left(run, mail):
    mail.answer = FAULT
    async with run() as daemon:
        await fire(daemon, "91%")
        await fire(daemon, "95%")
        mail.answer = None
        await daemon.advance(MINUTE)
    assert mail.titles == ["95%"]


async def test_resolving_stops_the_escalation_and_says_how_long_it_lasted(run, mail):
    async with run() as daemon:
        firing = await fire(daemon)
        await daemon.advance(9 * MINUTE)
        await resolve(daemon)
        assert await step_states(daemon, firing) == ["resolved"]
        await daemon.advance(HOUR)
        assert await open_alerts(daemon) == []
    assert told(mail) == [FULL, FINE]
    assert "9 minutes" in mail.sent[1].message.body.plain
    assert mail.sent[1].message.acknowledgement is None


async def test_a_resolve_needs_no_text_of_its_own(run, mail):
    async with run() as daemon:
        await fire(daemon)
        await daemon.send(alert={"key": "disk", "status": "resolved"})
    assert mail.titles == ["Disk full", "Resolved: Disk full"]


async def test_all_who_were_told_hear_of_the_end_and_nobody_else(run, mail):
    async with run() as daemon:
        await fire(daemon)
        await daemon.advance(10 * MINUTE)
        await resolve(daemon, to=["bob"])
    assert sorted(told(mail)[2:]) == [FINE, ("lea@", "Disk fine")]


@pytest.mark.parametrize("trouble", [FAULT, Outcome.rejected("550")], ids=["queued", "dead"])
async def test_whoever_never_heard_of_it_hears_nothing(run, mail, trouble):
    mail.answer = trouble
    async with run() as daemon:
        await fire(daemon)
        await resolve(daemon)
        mail.answer = None
        await replay(daemon)
        await daemon.advance(HOUR)
    assert mail.sent == []


@pytest.mark.parametrize(
    ("outcome", "wanted"), [(Outcome.sent(), ["Disk full", "Disk fine"]), (FAULT, [])]
)
async def test_a_resolve_waits_to_learn_whether_the_firing_arrives(run, mail, outcome, wanted):
    mail.hanging = True
    async with run() as daemon:
        await fire(daemon)
        await resolve(daemon)
        assert len(mail.tries) == 1
        mail.release_all(outcome)
        await daemon.advance(HOUR)
        await daemon.advance(HOUR)
    assert mail.titles == wanted


async def test_the_end_is_told_where_the_firing_fell_back_to(run, chat, mail):
    chat.answer = Outcome.address_gone("blocked")
    channels = {"chat": scripted_chat(fallback="mail"), "mail": scripted()}
    async with run(channels=channels, routes=[ROUTE | {"channels": "chat"}]) as daemon:
        await fire(daemon)
        await resolve(daemon)
    assert told(mail) == [FULL, FINE]


async def test_a_resolved_notice_waits_for_the_end_of_quiet_hours(run, mail):
    async with run() as daemon:
        await start_quiet_hours(daemon, "ana")
        await fire(daemon, priority="critical")
        resolved = await resolve(daemon, priority="critical")
        assert await daemon.fate(resolved) == ("held", "quiet_hours")
        await daemon.advance(3 * HOUR)
    assert told(mail) == [FULL, FINE]


async def test_what_fires_and_resolves_in_quiet_hours_is_never_sent(run, mail):
    async with run() as daemon:
        await start_quiet_hours(daemon, "ana")
        await fire(daemon)
        await resolve(daemon)
        await daemon.advance(3 * HOUR)
    assert mail.sent == []


async def test_a_new_firing_is_not_followed_by_the_end_of_the_last(run, mail):
    async with run(routes=[ROUTE | {"escalate": []}]) as daemon:
        await start_quiet_hours(daemon, "ana")
        await fire(daemon, priority="critical")
        await resolve(daemon)
        await fire(daemon, priority="critical")
        await daemon.advance(3 * HOUR)
    assert told(mail) == [FULL, FULL]


async def test_an_opt_out_holds_for_the_resolved_notice(run, mail):
    async with run(recipients={}, routes=[ROUTE | {"escalate": []}]) as daemon:
        await change(daemon, "ana", **person("ana"))
        await fire(daemon)
        await opt_out(daemon, "ana")
        await resolve(daemon)
    assert told(mail) == [FULL]


async def test_a_resolve_without_an_open_alert_is_stored_and_tells_nobody(run, mail):
    async with run() as daemon:
        event = await daemon.get(f"/v1/events/{await resolve(daemon)}")
    assert (event["deliveries"], mail.sent) == ([], [])
    assert "not open" in event["note"]


async def test_an_alert_goes_stale_silently_and_can_then_fire_anew(run, mail):
    async with run(alerts={"stale_after": "5m"}) as daemon:
        await fire(daemon)
        await daemon.advance(4 * MINUTE)
        await fire(daemon)
        await daemon.advance(4 * MINUTE)
        assert len(await open_alerts(daemon)) == 1
        await daemon.advance(MINUTE)
        assert await open_alerts(daemon) == []
        await daemon.advance(HOUR)
        await fire(daemon)
    assert told(mail) == [FULL, FULL]


@pytest.mark.parametrize("ends_firing", [False, True])
async def test_flapping_is_said_once_and_then_how_it_has_settled(run, mail, ends_firing):
    async with run(routes=[ROUTE | {"escalate": []}]) as daemon:
        for _ in range(20):
            await fire(daemon)
            await daemon.advance(MINUTE)
            await resolve(daemon)
            await daemon.advance(MINUTE)
        if ends_firing:
            await fire(daemon)
        assert mail.titles == [*["Disk full", "Disk fine"] * 2, "Flapping: Disk full"]
        assert [each["status"] for each in await open_alerts(daemon)] == ["flapping"]
        await daemon.advance(15 * MINUTE)
        assert [each["status"] for each in await open_alerts(daemon)] == ["firing"] * ends_firing
    assert mail.titles[5:] == ["Disk full" if ends_firing else "Resolved: Disk full"]


async def test_the_list_says_since_when_who_was_told_and_who_acknowledged(run, mail):
    async with run() as daemon:
        await fire(daemon, key="db/disk")
        await daemon.advance(MINUTE)
        await daemon.post("/v1/alerts/db/disk/ack")
        await fire(daemon, "Still full", key="db/disk")
        await daemon.advance(HOUR)
        [alert] = await open_alerts(daemon)
        assert (alert["key"], seconds(alert["since"])) == ("db/disk", NOON)
        assert (alert["told"], alert["acknowledged_by"]) == (["ana"], "key admin")
        await daemon.post(f"/v1/alerts/{alert['id']}/resolve")
        await daemon.settle()
        assert (await daemon.http.post("/v1/alerts/db/disk/resolve")).status_code == 404
    assert told(mail) == [FULL, ("ana@", "Resolved: Still full")]


async def test_acknowledging_the_first_message_stops_the_escalation_of_a_later_text(run, mail):
    async with run() as daemon:
        first = await fire(daemon)
        await fire(daemon, "Still full")
        await daemon.post(f"/v1/events/{first}/ack")
        await daemon.advance(HOUR)
    assert told(mail) == [FULL]


async def test_keys_are_per_tenant(run, site):
    keys = {"north": {"token": "the-north-token", "role": "app", "tenant": "north"}}
    north = bearer("the-north-token")
    async with run(tenants={"north": {}}, keys=keys) as daemon:
        await daemon.put("/v1/recipients/nils", {}, headers=north)
        await fire(daemon)
        await fire(daemon, to="nils", headers=north)
        [theirs] = await open_alerts(daemon, headers=north)
        assert theirs["told"] == ["nils"]
        await resolve(daemon, headers=north)
        [ours] = await open_alerts(daemon)
        refusal = await daemon.http.post(f"/v1/alerts/{ours['id']}/resolve", headers=north)
        assert (ours["tenant"], refusal.status_code) == ("default", 404)


async def test_an_open_alert_outlives_the_pruning_of_history(run, site, mail):
    async with run(retention={"history": "1h"}, alerts={"stale_after": "30d"}) as daemon:
        await fire(daemon)
        await daemon.post("/v1/alerts/disk/ack")
        await daemon.advance(3 * DAY)
        await resolve(daemon)
        assert told(mail) == [FULL, FINE]
        for _ in range(3):
            await daemon.advance(10 * DAY)
    assert site.query("SELECT id FROM alerts UNION SELECT id FROM events") == []
    assert broken_rules(site) == []


async def test_an_alert_is_erased_with_the_only_person_who_had_it(run, site):
    async with run() as daemon:
        await change(daemon, "zoe", **person("zoe"))
        await fire(daemon, "Zoe's pump", key="zoe/pump", type="pump", to="zoe")
        await daemon.call("DELETE", "/v1/recipients/zoe")
        assert await open_alerts(daemon) == []
    assert site.query("SELECT id FROM alerts") == []


async def test_an_unreadable_alert_stops_no_other(run, site):
    async with run(alerts={"stale_after": "5m"}) as daemon:
        await fire(daemon, key="bad")
        await fire(daemon, key="good")
        site.execute("UPDATE alerts SET document = '{' WHERE alert_key = 'bad'")
        assert [each["key"] for each in await open_alerts(daemon)] == ["good"]
        await daemon.advance(5 * MINUTE)
        assert daemon.services.status.troubles() == []
    assert site.query("SELECT id FROM alerts") == []


async def test_a_batch_of_alerts_is_one_message_and_has_a_limit(run, mail):
    events = [{"type": "disk.full", "title": "Full", "alert": {"key": str(n)}} for n in range(201)]
    async with run() as daemon:
        refusal = await daemon.http.post("/v1/events/batch", json=events)
        assert (refusal.status_code, "200 events" in refusal.text) == (422, True)
        await daemon.post("/v1/events/batch", events[:50])
        await daemon.settle()
    assert [len(each.message.events) for each in mail.sent] == [50]


@pytest.mark.slow
async def test_a_large_audience_hears_of_the_end_even_if_it_comes_at_once(run, mail):
    people = [
        {"id": f"p{n}", "addresses": {"mail": f"p{n}@"}, "groups": ["all"]} for n in range(700)
    ]
    async with run() as daemon:
        await daemon.put("/v1/recipients", people)
        await daemon.publish("Down", alert={"key": "net"}, to="group:all", channels="mail")
        await resolve(daemon, "Up", key="net")
        await fire(daemon, "Again", key="net", type="net", to="group:all", channels="mail")
        await resolve(daemon, "Up", key="net")
    by_address = {}
    for address, title in told(mail):
        by_address.setdefault(address, []).append(title)
    assert len(by_address) == 700
    assert {tuple(each) for each in by_address.values()} <= {
        ("Down", "Up", "Again", "Up"),
        ("Again", "Up"),
    }


async def test_an_acknowledgement_outlasts_the_settling_of_a_flapping_alert(run, mail):
    async with run() as daemon:
        for step in (fire, resolve, fire, resolve, fire):
            await step(daemon)
        await daemon.post("/v1/alerts/disk/ack")
        for _ in range(3):
            await daemon.advance(15 * MINUTE)
        [alert] = await open_alerts(daemon)
    assert mail.titles[4:] == ["Flapping: Disk full"]
    assert (alert["status"], alert["acknowledged_by"]) == ("firing", "key admin")


async def test_one_that_reached_nobody_is_told_once_its_route_is_mended(run, site, mail):
    async with run(routes=[ROUTE | {"types": "dsik.*"}]) as daemon:
        await fire(daemon)
        await reload(site, daemon, routes=[ROUTE])
        for _ in range(2):
            await fire(daemon)
        await daemon.advance(10 * MINUTE)
    assert told(mail) == [FULL, LEA]


async def test_cancelling_the_first_event_stops_what_a_later_text_has_taken_over(run, mail):
    async with run() as daemon:
        first = await fire(daemon)
        await fire(daemon, "Still full")
        assert await daemon.post("/v1/events/cancel", {"ids": [first]}) == {"cancelled": 1}
        await daemon.advance(HOUR)
    assert told(mail) == [FULL]


@pytest.mark.parametrize("resolves", [True, False])
async def test_after_an_outage_a_step_waits_a_moment_for_a_resolve(run, site, mail, resolves):
    async with run() as daemon:
        await fire(daemon)
    site.clock.advance(HOUR)
    async with run() as daemon:
        await daemon.advance(MINUTE)
        if resolves:
            await resolve(daemon)
        await daemon.advance(30)
    assert told(mail) == [FULL, FINE if resolves else LEA]
