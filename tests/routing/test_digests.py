"""A digest hides nothing, whatever its size, and outlasts the pruning of its events."""

from functools import partial

import pytest

from daemon.channels import Outcome
from daemon.model.delivery import Delivery, Hold, Reason
from daemon.model.event import Event
from daemon.queue import lifecycle
from daemon.queue.transitions import Cause, Change
from daemon.routing.digests import MOST_EVENTS
from tests.support.consistency import broken_rules
from tests.support.people import DAY, change, got, run_with_people, start_quiet_hours
from tests.support.scripted import Scripted, scripted, scripted_chat


async def through_quiet_hours(daemon, events):
    await start_quiet_hours(daemon, "ana")
    await daemon.post("/v1/events/batch", [each | {"to": "ana"} for each in events])
    await daemon.advance(3 * 3600)


async def test_a_long_log_does_not_cost_a_short_message_its_text(site, mail):
    log = {"title": "Log", "body": "a line of the log\n" * 1300 + "the end"}
    async with run_with_people(site) as daemon:
        await through_quiet_hours(daemon, [log, {"title": "Code", "body": "The code is 4711"}])
    assert sorted(each.message.body.text for each in mail.sent) == ["The code is 4711", log["body"]]


async def test_one_that_is_too_long_is_split_with_the_most_urgent_first(site, mail):
    events = [{"title": f"Low {n}", "body": f"<{n}> " * 200, "priority": "low"} for n in range(55)]
    events.append({"title": "High", "body": "Look at this", "priority": "high"})
    async with run_with_people(site) as daemon:
        await through_quiet_hours(daemon, events)
    texts = [each.message.body.plain for each in mail.sent]
    assert len(texts) == 3
    assert texts[0].startswith("• High\nLook at this")
    assert max(len(text.encode()) for text in texts) <= Scripted.digest_bytes
    assert all("".join(texts).count(event["body"]) == 1 for event in events)


def hold_events(names, count, now, tx):
    """Stores what as many requests in quiet hours would, in a fraction of their time."""
    for name in names:
        changes = []
        for number in range(first := tx.new_id(count), first + count):
            tx.events.add(Event(id=number, created_at=now, title="x"))
            draft = Delivery(0, "default", number, "mail", name, f"{name}@")
            changes.append(
                Change(draft, Cause.HOLD, Reason.QUIET_HOURS, params=Hold(0, 0, "quiet"))
            )
        lifecycle.apply(tx, changes, now)


@pytest.mark.slow
async def test_more_events_than_a_statement_has_parameters_leave_and_hold_up_nobody(
    site, mail, monkeypatch
):
    monkeypatch.setattr(Scripted, "digest_bytes", 10**6)
    names = [f"p{number}" for number in range(8)]
    channels = {"mail": scripted(concurrency=100)}
    async with run_with_people(site, *names, channels=channels) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        await daemon.services.store.write(partial(hold_events, names, 8500, daemon.clock.now()))
        await daemon.settle(600)
        await daemon.post("/v1/channels/mail/resume")
        await daemon.publish("Afterwards", to="p0")
        await daemon.settle(600)
        assert (await daemon.get("/v1/status"))["troubles"] == []
    sizes = [len(each.message.events) for each in mail.sent]
    assert (sum(sizes), max(sizes)) == (8 * 8500 + 1, MOST_EVENTS)


async def test_a_list_of_any_length_can_be_read_and_too_many_parameters_are_no_outage(site):
    async with run_with_people(site) as daemon:
        event, store = int(await daemon.send("Hello", to="ana")), daemon.services.store
        ids = range(event - 70_000, event + 1)
        assert list(await store.write(lambda tx: tx.events.get_many(ids))) == [event]
        names = list(map(str, range(300_000)))
        with pytest.raises(Exception, match=r"parameters|too many SQL variables"):
            await store.write(lambda tx: tx.events.types_in_use(names))
        assert store.trouble is None


async def test_a_digest_stays_while_an_older_member_needs_it(site, providers, mail):
    channels = {"chat": scripted_chat(fallback="mail"), "mail": scripted()}
    async with run_with_people(site, channels=channels) as daemon:
        await change(daemon, "ana", addresses={"chat": "@ana", "mail": "ana@"})
        await daemon.post("/v1/channels/chat/pause")
        await start_quiet_hours(daemon, "ana")
        older = await daemon.send("Older", to="ana", channels=["mail", "chat"])
        newer = await daemon.send("Newer", to="ana", channels="mail")
        await change(daemon, "ana", quiet_hours="off")
        await daemon.advance(31 * DAY)
        assert (await daemon.http.get(f"/v1/events/{newer}")).status_code == 404
        assert await daemon.fate(older, channel="mail") == ("sent", "accepted")

        providers["chat"].answer = Outcome.rejected("400")
        await daemon.post("/v1/channels/chat/resume")
        await daemon.send("Falls back", to="ana", channels="chat")
        assert got(mail) == [("ana@", "Older", "Newer"), ("ana@", "Falls back")]
        for days in (13, 3, 31):
            await daemon.advance(days * DAY)
        assert (broken_rules(site), site.query("SELECT id FROM deliveries")) == ([], [])
