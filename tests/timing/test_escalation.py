import pytest

from daemon.channels import Outcome
from tests.catalog.support import DOCUMENT, declare, saying
from tests.support.site import bearer
from tests.timing.support import (
    HOUR,
    MINUTE,
    NOON,
    got,
    inbox,
    person,
    seconds,
    session,
    step_states,
)

LADDER = [{"after": "10m", "channels": ["mail"]}, {"after": "30m", "to": ["group:leads"]}]
IF_UNREAD = [{"after": "10m", "channels": ["mail"], "if_unread": True}]
ROUTE = {"types": "alert", "to": "ana", "channels": ["chat", "inbox"], "escalate": LADDER}


@pytest.fixture(autouse=True)
def alerts_escalate(site, run):
    site.configure(routes=[ROUTE])


def addresses(provider):
    return [each.address for each in provider.sent]


@pytest.mark.parametrize("on", ["route", "type"])
async def test_each_step_goes_at_its_time_across_restarts(run, site, chat, mail, on):
    if on == "type":
        site.configure(routes=[])
        declare(site, {"alert": saying("Down", to=["ana"], channels=["chat"], escalate=LADDER)})
    async with run() as daemon:
        event = await daemon.send("Down", type="alert")
        await daemon.advance(10 * MINUTE - 1)
        assert (addresses(chat), addresses(mail)) == (["@ana"], [])
    async with run() as daemon:
        await daemon.advance(1)
        assert (addresses(chat), addresses(mail)) == (["@ana"], ["ana@"])
        assert await step_states(daemon, event) == ["taken", "waiting"]
    site.clock.advance(HOUR)
    async with run() as daemon:
        assert (addresses(chat), addresses(mail)) == (["@ana", "@lea"], ["ana@", "lea@"])
        last = await daemon.deliveries(event, step=2)
        assert sorted(each["channel"] for each in last) == ["chat", "inbox", "mail"]


async def test_acknowledging_in_the_inbox_stops_the_rest_and_the_first_to_do_so_is_named(run, mail):
    async with run() as daemon:
        event = await daemon.send("Down", type="alert")
        await daemon.advance(10 * MINUTE)
        assert (await inbox(daemon, "ana"))[0]["can_acknowledge"]
        await daemon.post(f"/v1/events/{event}/ack", headers=await session(daemon, "ana"))
    async with run() as daemon:
        await daemon.advance(HOUR)
        again = await daemon.post(f"/v1/events/{event}/ack")
        assert (again["acknowledged_by"], seconds(again["acknowledged_at"])) == ("ana", NOON + 600)
        assert await step_states(daemon, event) == ["taken", "acknowledged"]
        [row] = await inbox(daemon, "ana")
        assert (row["can_acknowledge"], bool(row["read_at"])) == (False, True)
        assert addresses(mail) == ["ana@"]


async def test_only_those_it_reached_and_keys_that_see_it_can_acknowledge(run, mail):
    keys = {name: {"token": name, "role": "publish"} for name in ("monitor", "other")}
    async with run(keys=keys | {"north": {"token": "north", "tenant": "north"}}) as daemon:
        event = await daemon.send("Down", type="alert", headers=bearer("monitor"))
        path = f"/v1/events/{event}/ack"
        for stranger in (await session(daemon, "bob"), bearer("other"), bearer("north")):
            assert (await daemon.http.post(path, headers=stranger)).status_code == 404
        assert (await daemon.http.post(path, headers=bearer("wrong"))).status_code == 401
        assert (await daemon.post(path, headers=bearer("monitor")))[
            "acknowledged_by"
        ] == "key monitor"
        await daemon.advance(HOUR)
        assert mail.sent == []


async def test_a_step_that_is_still_queued_is_taken_back(run, mail):
    mail.next.append(Outcome.try_later("busy"))
    async with run() as daemon:
        event = await daemon.send("Down", type="alert")
        await daemon.advance(10 * MINUTE)
        await daemon.post(f"/v1/events/{event}/ack")
        await daemon.advance(HOUR)
        assert await daemon.fate(event, step=1) == ("cancelled", "acknowledged")
        assert mail.sent == []


async def test_mail_goes_only_to_those_who_have_not_read_it(run, mail):
    route = ROUTE | {"to": ["ana", "bob"], "channels": "inbox", "escalate": IF_UNREAD}
    async with run(routes=[route]) as daemon:
        event = await daemon.send("News", type="alert")
        [row] = await inbox(daemon, "ana")
        assert not row["can_acknowledge"]
        await daemon.post(f"/v1/recipients/ana/inbox/{row['id']}/read")
        await daemon.post(f"/v1/events/{event}/ack")
        await daemon.advance(10 * MINUTE)
        assert addresses(mail) == ["bob@"]
        assert await daemon.fate(event, step=1, recipient="ana") == ("skipped", "already_read")


async def test_reading_during_quiet_hours_still_spares_the_mail(run, mail):
    async with run(
        routes=[ROUTE | {"channels": "inbox", "escalate": IF_UNREAD}],
        recipients={"ana": person("ana", quiet_hours="11:00-12:00")},
    ) as daemon:
        event = await daemon.send("News", type="alert")
        await daemon.advance(10 * MINUTE)
        [row] = await inbox(daemon, "ana")
        await daemon.post(f"/v1/recipients/ana/inbox/{row['id']}/read")
        await daemon.advance(HOUR)
        assert (await daemon.fate(event, step=1), mail.sent) == (("skipped", "already_read"), [])


async def test_one_persons_night_delays_no_step_and_their_digest_has_the_event_once(
    run, site, mail
):
    people = site.config["recipients"] | {"ana": person("ana", quiet_hours="11:00-12:00")}
    async with run(recipients=people, routes=[ROUTE | {"channels": "mail"}]) as daemon:
        await daemon.send("Down", type="alert")
        await daemon.advance(30 * MINUTE)
        assert got(mail) == [("lea@", ["Down"])]
        await daemon.advance(30 * MINUTE)
        assert got(mail)[1:] == [("ana@", ["Down"])]


async def test_explain_counts_the_steps_from_when_the_event_leaves_as_history_does(run):
    async with run() as daemon:
        event = {"title": "Down", "type": "alert", "send_at": "2027-01-12T13:00+01:00"}
        steps = (await daemon.post("/v1/explain", event))["escalation"]
        assert [(seconds(s["due_at"]) - NOON, s["to"], s["channels"]) for s in steps] == [
            (HOUR + 10 * MINUTE, ["ana"], ["mail"]),
            (HOUR + 30 * MINUTE, ["group:leads"], None),
        ]
        assert (await daemon.get(f"/v1/events/{await daemon.send(**event)}"))["escalation"] == steps


@pytest.mark.parametrize("answer", [None, Outcome.rejected("no")])
@pytest.mark.parametrize("how", ["by subject", "by a later event"])
async def test_cancelling_ends_the_steps_also_of_what_never_arrived(
    run, site, chat, mail, how, answer
):
    declare(site, {"resolved": saying("Up", cancels=["alert"]), "alert": saying("Down")})
    chat.answer = answer
    async with run(routes=[ROUTE | {"channels": "chat"}]) as daemon:
        event = await daemon.send(type="alert", subject=DOCUMENT)
        await daemon.send(type="resolved", subject=DOCUMENT, to="bob", channels="inbox")
        assert await step_states(daemon, event) == ["waiting", "waiting"]
        if how == "by subject":
            await daemon.post("/v1/events/cancel", {"subjects": [DOCUMENT]})
        else:
            await daemon.send(type="resolved", subject=DOCUMENT, to="ana", channels="inbox")
        await daemon.advance(HOUR)
        assert (await step_states(daemon, event), mail.sent) == (["cancelled", "cancelled"], [])


@pytest.mark.parametrize("first_to", [["ana"], ["ana", "bob"]])
async def test_a_replaced_event_does_not_escalate_to_those_it_was_replaced_for(
    run, site, mail, first_to
):
    declare(site, {"edit": saying("Edit", debounce="1m", channels=["inbox"], escalate=IF_UNREAD)})
    async with run() as daemon:
        await daemon.send("Old", type="edit", subject=DOCUMENT, to=first_to)
        await daemon.send("New", type="edit", subject=DOCUMENT, to="ana")
        await daemon.advance(10 * MINUTE)
        assert mail.sent == []
        await daemon.advance(MINUTE)
        assert sorted(got(mail)) == [("ana@", ["New"]), ("bob@", ["Old"])][: len(first_to)]


async def test_history_keeps_an_event_for_its_steps_and_its_inbox_row_can_be_acknowledged_after(
    run, mail
):
    route = ROUTE | {"escalate": [{"after": "3d", "channels": "mail"}]}
    async with run(routes=[route], retention={"history": "1d"}) as daemon:
        event = await daemon.send("Down", type="alert")
        for _ in range(6):
            await daemon.advance(24 * HOUR)
        assert mail.titles == ["Down"]
        assert (await daemon.http.get(f"/v1/events/{event}")).status_code == 404
        await daemon.post(f"/v1/events/{event}/ack", headers=await session(daemon, "ana"))
        assert not (await inbox(daemon, "ana"))[0]["can_acknowledge"]


async def test_deleting_a_person_forgets_that_it_was_they_who_acknowledged(run):
    async with run() as daemon:
        await daemon.put("/v1/recipients/eve", {})
        event = await daemon.send("Down", type="alert", to="eve")
        await daemon.post(f"/v1/events/{event}/ack", headers=await session(daemon, "eve"))
        await daemon.call("DELETE", "/v1/recipients/eve")
        found = await daemon.get(f"/v1/events/{event}")
        assert (bool(found["acknowledged_at"]), found["acknowledged_by"]) == (True, None)
