"""Events that cancel others, and cancelling through the API."""

import pytest

from daemon.channels import Outcome
from tests.catalog.support import DOCUMENT
from tests.routing.support import heard, inbox_titles
from tests.support.scripted import FAULT, scripted

OTHER = {"type": "document", "id": "2"}


def about(kind, to="ana", subject=DOCUMENT, **fields):
    return {"type": f"board.{kind}", "to": to, "subject": subject} | fields


async def cancel(daemon, **wanted):
    return (await daemon.post("/v1/events/cancel", wanted))["cancelled"]


async def test_it_withdraws_for_its_subject_and_recipients_and_is_then_suppressed(run, mail):
    async with run() as daemon:
        added = await daemon.send(**about("added", ["ana", "bob"], payload={"n": 1}))
        await daemon.send(**about("added", subject=OTHER, payload={"n": 2}))
        undone = await daemon.send(**about("unassigned"))
        await daemon.advance(100)
        assert (heard(mail, "ana"), heard(mail, "bob")) == (["Added 2"], ["Added 1"])
        assert await inbox_titles(daemon, "ana") == ["Added 2"]
        fate = await daemon.fate(added, recipient="ana", channel="mail")
        assert fate == ("cancelled", "withdrawn")
        assert await daemon.fate(undone, channel="mail") == ("skipped", "suppressed")


@pytest.mark.parametrize("subject", [DOCUMENT, None])
async def test_with_nothing_to_withdraw_it_goes(run, mail, subject):
    async with run() as daemon:
        await daemon.send(**about("edited", subject=subject, payload={"n": 1}))
        await daemon.send(**about("added", subject=None, payload={"n": 2}))
        await daemon.send(**about("unassigned", subject=subject))
        await daemon.advance(100)
        assert [len(each.message.events) for each in mail.sent] == [1, 2]


async def test_whoever_heard_anything_of_the_subject_hears_it(run, mail):
    async with run() as daemon:
        await daemon.send(**about("assigned"))
        await daemon.send(**about("added", ["ana", "bob"]))
        await daemon.send(**about("unassigned", ["ana", "bob"]))
        await daemon.advance(100)
        assert (heard(mail, "ana"), heard(mail, "bob")) == (["Assigned", "Unassigned"], [])


@pytest.mark.parametrize(
    ("outcome", "by_mail"),
    [(FAULT, []), (Outcome.channel_fault("the line was cut", uncertain=True), ["Unassigned"])],
)
async def test_suppression_is_decided_for_each_channel(run, mail, outcome, by_mail):
    mail.next.append(outcome)
    async with run() as daemon:
        await daemon.send(**about("assigned"))
        await daemon.send(**about("unassigned"))
        await daemon.advance(100)
        assert mail.titles == by_mail
        assert await inbox_titles(daemon, "ana") == ["Unassigned", "Assigned"]


@pytest.mark.parametrize(
    ("outcome", "fate"), [(None, ("sent", "accepted")), (FAULT, ("cancelled", "withdrawn"))]
)
async def test_a_race_with_the_send_ends_one_way_and_history_says_which(run, mail, outcome, fate):
    mail.hanging = True
    async with run() as daemon:
        assigned = await daemon.send(**about("assigned", channels="mail"))
        mail.hanging = False
        await daemon.send(**about("unassigned", channels="mail"))
        mail.release(outcome)
        await daemon.advance(100)
        assert await daemon.fate(assigned) == fate
        assert mail.tried_titles == ["Assigned", "Unassigned"]


async def test_it_withdraws_for_someone_who_shares_an_address_with_another(run, mail):
    async with run() as daemon:
        await daemon.put("/v1/recipients/bob", {"addresses": {"mail": "ana@"}})
        added = await daemon.send(**about("added", "bob", channels="mail"))
        await daemon.send(**about("unassigned", ["ana", "bob"], channels="mail"))
        assert await daemon.fate(added) == ("cancelled", "withdrawn")


async def test_it_leaves_the_own_addresses_of_other_channels_alone(run, providers):
    channels = {"mail": scripted(to=["desk"]), "chat": scripted(to=["room"])}
    async with run(channels=channels) as daemon:
        await daemon.send(**about("added", None, channels=["mail", "chat"], payload={"n": 1}))
        await daemon.send(**about("unassigned", None, channels="chat"))
        await daemon.advance(100)
        assert (providers["mail"].titles, providers["chat"].titles) == (["Added 1"], [])


async def test_the_api_cancels_by_event_and_by_subject(run, mail):
    async with run() as daemon:
        later = await daemon.send("Later", to="ana", send_at="8000-01-01T00:00:00Z")
        await daemon.send(**about("added", ["ana", "bob"]))
        sent = await daemon.send(**about("assigned"))
        assert await cancel(daemon, ids=[later, sent, "0", "nonsense"]) == 2
        assert await cancel(daemon, subjects=[DOCUMENT]) == 4
        assert await cancel(daemon, ids=[later], subjects=[DOCUMENT]) == 0
        await daemon.advance(100)
        assert await daemon.fate(later, channel="mail") == ("cancelled", "requested")
        assert mail.titles == await inbox_titles(daemon, "ana") == ["Assigned"]


@pytest.mark.parametrize(("cancelled", "titles"), [(slice(1, 3), ["Added 0"]), (slice(3), [])])
async def test_events_are_taken_out_of_a_digest_that_waits(run, mail, cancelled, titles):
    mail.next.append(FAULT)
    async with run() as daemon:
        events = [
            await daemon.send(**about("added", subject=None, payload={"n": n})) for n in "012"
        ]
        await daemon.advance(100)
        assert await cancel(daemon, ids=events[cancelled]) == 3 - len(titles)
        await daemon.advance(100)
        assert mail.titles == titles
        assert (await daemon.stats("mail"))["queued"] == 0
        assert await daemon.fate(events[2], channel="mail") == ("cancelled", "requested")
