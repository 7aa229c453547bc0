"""Consent and address are read just before sending, on every path."""

import pytest

from daemon.channels import Outcome
from tests.catalog.support import declare, saying
from tests.support.consistency import broken_rules
from tests.support.people import (
    DAY,
    HOUR,
    change,
    got,
    opt_out,
    reload,
    replay,
    run_with_people,
    start_quiet_hours,
)
from tests.support.scripted import FAULT, scripted, scripted_chat

LATER, REFUSED = Outcome.try_later("450"), Outcome.rejected("550")
OBJECTIONS = {
    "preference": lambda daemon: opt_out(daemon, "ana"),
    "inactive": lambda daemon: change(daemon, "ana", active=False),
    "no_address": lambda daemon: change(daemon, "ana", addresses={}),
    "left_audience": lambda daemon: change(daemon, "ana", groups=[]),
}


@pytest.fixture
def mail(providers):
    return providers["mail"]


async def as_digest(daemon, *types):
    """Sends one event of each type to Ana, and lets them leave as a digest."""
    await start_quiet_hours(daemon, "ana")
    events = [await daemon.send(each, type=each, to="ana", channels="mail") for each in types]
    await change(daemon, "ana", quiet_hours="off")
    return events


@pytest.mark.parametrize("reason", OBJECTIONS)
@pytest.mark.parametrize("outcome", [LATER, REFUSED], ids=["retry", "replay"])
async def test_a_retry_or_replay_does_not_reach_someone_who_no_longer_wants_it(
    site, mail, outcome, reason
):
    mail.next.append(outcome)
    async with run_with_people(site) as daemon:
        await change(daemon, "ana", groups=["ops"])
        event = await daemon.send("Hello", to="group:ops", channels="mail")
        await OBJECTIONS[reason](daemon)
        result = await replay(daemon)
        await daemon.advance(60)
        assert result == {"replayed": 0, "left": 0, "skipped": int(outcome is REFUSED)}
        assert (await daemon.fate(event), got(mail)) == (("skipped", reason), [])


async def test_what_waited_behind_an_open_breaker_respects_an_opt_out(site, mail):
    mail.answer = FAULT
    async with run_with_people(site, "ana", "ben") as daemon:
        for number in range(6):
            await daemon.send(str(number), to=["ana", "ben"], channels="mail")
        await opt_out(daemon, "ana")
        mail.answer = None
        await daemon.advance(15)
        assert sorted(got(mail)) == [("ben@", str(number)) for number in range(6)]


async def test_a_mandatory_type_is_retried_despite_an_opt_out(site, mail):
    declare(site, {"receipt": saying("Receipt", mandatory=True)})
    mail.next.append(LATER)
    async with run_with_people(site) as daemon:
        await daemon.send(type="receipt", to="ana")
        await opt_out(daemon, "ana")
        await daemon.advance(5)
        assert mail.titles == ["Receipt"]


@pytest.mark.parametrize("outcome", [LATER, REFUSED], ids=["retry", "replay"])
@pytest.mark.parametrize("types", [["a"], ["a", "b"]], ids=["alone", "digest"])
async def test_it_goes_to_the_address_that_the_person_has_now(site, mail, outcome, types):
    mail.next.append(outcome)
    async with run_with_people(site) as daemon:
        event, *_ = await as_digest(daemon, *types)
        await change(daemon, "ana", addresses={"mail": "new@"})
        await replay(daemon)
        await daemon.advance(5)
        assert got(mail) == [("new@", *types)]
        assert [each["address"] for each in await daemon.deliveries(event)] == ["new@"]
        assert broken_rules(site) == []


async def test_a_message_that_was_partly_sent_starts_again_at_a_new_address(site, mail):
    mail.next += [Outcome.partly_sent(progress="1"), LATER]
    async with run_with_people(site) as daemon:
        await daemon.send("Long", to="ana")
        await change(daemon, "ana", addresses={"mail": "new@"})
        await daemon.advance(5)
        assert [(each.address, each.message.progress) for each in mail.sent] == [("new@", None)]


@pytest.mark.parametrize("outcome", [LATER, REFUSED], ids=["retry", "replay"])
async def test_a_digest_is_checked_member_by_member(site, mail, outcome):
    mail.next += [Outcome.partly_sent(progress="1"), outcome]
    async with run_with_people(site) as daemon:
        _, unwanted, _ = await as_digest(daemon, "a", "b", "c")
        await opt_out(daemon, "ana", {"b": False})
        await replay(daemon)
        await daemon.advance(5)
        assert got(mail) == [("ana@", "a", "c")]
        assert mail.sent[0].message.progress is None
        assert await daemon.fate(unwanted) == ("skipped", "preference")


@pytest.mark.parametrize("outcome", [LATER, REFUSED], ids=["retry", "replay"])
async def test_a_digest_that_nothing_is_left_of_ends(site, mail, outcome):
    mail.next.append(outcome)
    async with run_with_people(site) as daemon:
        await as_digest(daemon, "a", "b")
        await opt_out(daemon, "ana")
        await replay(daemon)
        await daemon.advance(5)
        stats = await daemon.stats("mail")
        assert (stats["queued"], stats["dead"], got(mail)) == (0, 0, [])


@pytest.mark.parametrize("outcome", [LATER, REFUSED], ids=["retry", "replay"])
async def test_what_is_cancelled_while_its_digest_is_being_sent_does_not_go_again(
    site, mail, outcome
):
    mail.hanging = True
    async with run_with_people(site) as daemon:
        cancelled, *_ = await as_digest(daemon, "a", "b", "c")
        assert (await daemon.post("/v1/events/cancel", {"ids": [cancelled]}))["cancelled"] == 0
        mail.release_all(outcome)
        await daemon.advance(5)
        await replay(daemon)
        assert got(mail) == [("ana@", "b", "c")]
        assert await daemon.fate(cancelled) == ("cancelled", "requested")


async def test_a_cancelled_event_is_not_replayed(site, mail):
    mail.next.append(REFUSED)
    async with run_with_people(site) as daemon:
        event = await daemon.send("Wrong", to="ana", channels="mail")
        await daemon.post("/v1/events/cancel", {"ids": [event]})
        assert (await replay(daemon))["replayed"] == 0
        assert await daemon.fate(event) == ("dead", "rejected")


async def test_a_step_that_died_is_not_replayed_after_the_acknowledgement(site, mail):
    mail.answer = lambda attempt: REFUSED if attempt.address == "ben@" else None
    route = {"types": "alert", "to": "ana", "escalate": [{"after": "5m", "to": "ben"}]}
    async with run_with_people(site, "ana", "ben", routes=[route]) as daemon:
        event = await daemon.send("Down", type="alert")
        await daemon.advance(300)
        await daemon.post(f"/v1/events/{event}/ack")
        assert (await replay(daemon))["replayed"] == 0


async def test_quiet_hours_do_not_keep_a_failing_message_alive_for_ever(site, mail):
    mail.answer = LATER
    async with run_with_people(site) as daemon:
        event = await daemon.send("Hello", to="ana", channels="mail")
        await start_quiet_hours(daemon, "ana")
        for _ in range(7):
            for seconds in (700, 3 * HOUR, DAY - 3 * HOUR - 700):
                await daemon.advance(seconds)
        assert await daemon.fate(event) == ("dead", "expired")


@pytest.mark.parametrize("leaving", ["opts out", "moves", "is deleted"])
async def test_at_a_shared_address_one_persons_leaving_does_not_silence_the_other(
    site, mail, leaving
):
    mail.next.append(LATER)
    async with run_with_people(site, "ana", "ben") as daemon:
        await change(daemon, "ben", addresses={"mail": "ana@"})
        event = await daemon.send("Hello", to=["ana", "ben"], channels="mail")
        assert await daemon.fate(event, recipient="ben") == ("skipped", "shared_address")
        if leaving == "opts out":
            await opt_out(daemon, "ana")
        elif leaving == "moves":
            await change(daemon, "ana", addresses={"mail": "new@"})
        else:
            await daemon.call("DELETE", "/v1/recipients/ana")
        await daemon.advance(5)
        arrived = {each.message.recipient: each.address for each in mail.sent}
        assert arrived == {"ben": "ana@"} | ({"ana": "new@"} if leaving == "moves" else {})


async def test_one_who_takes_over_a_shared_address_still_waits_for_the_schedule(site, mail):
    async with run_with_people(site, "ana", "ben") as daemon:
        await change(daemon, "ben", addresses={"mail": "ana@"})
        await daemon.send("Later", to=["ana", "ben"], send_at=daemon.clock.now() + HOUR)
        await daemon.call("DELETE", "/v1/recipients/ana")
        await daemon.advance(HOUR - 1)
        assert got(mail) == []
        await daemon.advance(1)
        assert got(mail) == [("ana@", "Later")]


async def test_a_backlog_follows_a_mended_own_address(site, mail):
    mail.answer = lambda attempt: FAULT if attempt.address == "tpyo@" else None
    async with site.run(channels={"mail": scripted(to=["desk@", "tpyo@"])}) as daemon:
        await daemon.send("Hello", channels="mail")
        await reload(site, daemon, channels={"mail": scripted(to=["desk@", "typo@"])})
        assert got(mail) == [("desk@", "Hello"), ("typo@", "Hello")]


async def test_someone_whose_address_is_switched_off_keeps_getting_the_fallback(
    site, providers, mail
):
    providers["chat"].next.append(Outcome.address_gone("blocked"))
    channels = {"chat": scripted_chat(fallback="mail"), "mail": scripted()}
    async with run_with_people(site, channels=channels) as daemon:
        await change(daemon, "ana", addresses={"chat": "@ana", "mail": "ana@"})
        await daemon.send("First", to="ana", channels="chat")
        await daemon.send("Second", to="ana", channels="chat")
        await daemon.send("Later", to="ana", channels="chat", send_at=daemon.clock.now() + HOUR)
        assert got(mail) == [("ana@", "First"), ("ana@", "Second")]
        await daemon.advance(HOUR)
        assert got(mail)[2:] == [("ana@", "Later")]


async def test_a_hidden_subjects_current_data_reaches_only_those_who_may_see_it(site, mail):
    declare(site, {"edited": saying("{{ subject.name }}")})
    subject, later = {"type": "doc", "id": "1"}, site.clock.now() + HOUR
    async with run_with_people(site, "ana", "ben") as daemon:
        event = {"type": "edited", "subject": subject, "payload": {"name": "Draft"}}
        await daemon.send(**event, to=["ana", "ben"], send_at=later)
        await daemon.put("/v1/subjects/doc/1", {"data": {"name": "Secret"}, "visible_to": ["ana"]})
        await daemon.advance(HOUR)
        assert {t.address: t.message.title for t in mail.sent} == {
            "ana@": "Secret",
            "ben@": "Draft",
        }


async def test_consent_is_judged_alike_while_the_events_type_is_not_loaded(site, mail):
    types = {"receipt": saying("Receipt", mandatory=True), "offer": saying("Offer")}
    declare(site, types, {"key": "marketing"})
    mail.next += [LATER, LATER]
    async with run_with_people(site) as daemon:
        for name in types:
            await daemon.send(type=name, to="ana")
        await opt_out(daemon, "ana", {"marketing.*": False, "receipt": False})
        await reload(site, daemon, server={})
        await daemon.advance(5)
        assert mail.titles == ["Receipt"]


async def test_a_retry_does_not_go_to_an_own_address_that_was_removed(site, mail):
    mail.next.append(LATER)
    async with site.run(channels={"mail": scripted(to=["leaver@"])}) as daemon:
        await daemon.send("Hello", channels="mail")
        await reload(site, daemon, channels={"mail": scripted(to=["new@"])})
        await daemon.advance(5)
        assert got(mail) == [("new@", "Hello")]


async def share_a_mailbox(daemon):
    for name in ("ana", "ben", "cy"):
        await change(daemon, name, addresses={"mail": "home@", "chat": f"@{name}"})


@pytest.mark.parametrize("outcome", [FAULT, REFUSED])
async def test_each_who_shares_a_failing_address_gets_their_own_fallback(site, providers, outcome):
    providers["mail"].answer = outcome
    mail = scripted(fallback="chat", breaker={"threshold": 1, "cooldown": "1h"})
    async with site.run(channels={"mail": mail, "chat": scripted_chat()}) as daemon:
        await share_a_mailbox(daemon)
        await daemon.send("Hello", to=["ana", "ben", "cy"], channels="mail")
        for _ in range(3):
            await daemon.advance(121)
        assert sorted(got(providers["chat"])) == [(f"@{n}", "Hello") for n in ("ana", "ben", "cy")]


@pytest.mark.parametrize(
    ("off_for", "left"), [(["ana", "ben"], ["cy"]), (["ana", "ben", "cy"], [])]
)
async def test_a_withdrawal_for_some_at_a_shared_address_spares_the_rest(site, mail, off_for, left):
    declare(site, {"on": saying("On"), "off": saying("Off", cancels=["on"])})
    about = {"subject": {"type": "task", "id": "1"}, "channels": "mail"}
    async with run_with_people(site) as daemon:
        await share_a_mailbox(daemon)
        await daemon.send(
            type="on", to=["ana", "ben", "cy"], send_at=site.clock.now() + 60, **about
        )
        await daemon.send(type="off", to=off_for, **about)
        await daemon.advance(60)
        assert [t.message.recipient for t in mail.sent if t.message.title == "On"] == left


async def test_deleting_someone_during_a_send_to_a_shared_address_repeats_nothing(site, mail):
    mail.hanging = True
    async with run_with_people(site) as daemon:
        await share_a_mailbox(daemon)
        await daemon.send("Hello", to=["ana", "ben"], channels="mail")
        await daemon.call("DELETE", "/v1/recipients/ana")
        mail.release_all()
        await daemon.advance(5)
        assert got(mail) == [("home@", "Hello")]


async def test_what_was_skipped_while_an_address_was_off_is_reported_and_can_be_replayed(
    site, mail
):
    mail.next.append(Outcome.address_gone("blocked"))
    async with run_with_people(site) as daemon:
        await daemon.send("Died", to="ana", channels="mail")
        skipped = await daemon.send("Skipped", to="ana", channels="mail")
        assert (await daemon.get("/v1/stats"))["unrouted"] == 1
        await change(daemon, "ana", addresses={"mail": "ana@"})
        assert await daemon.fate(skipped) == ("dead", "address_off")
        await replay(daemon)
        assert got(mail) == [("ana@", "Died"), ("ana@", "Skipped")]


async def test_a_cancellation_is_for_everybody_at_a_shared_address(site, mail):
    async with run_with_people(site) as daemon:
        await share_a_mailbox(daemon)
        event = await daemon.send("Wrong", to=["ana", "ben"], send_at=site.clock.now() + 60)
        await daemon.post("/v1/events/cancel", {"ids": [event]})
        await daemon.advance(60)
        assert got(mail) == []


async def test_an_opt_out_starts_no_fallback(site, mail):
    channels = {"chat": scripted_chat(fallback="mail"), "mail": scripted()}
    async with site.run(channels=channels) as daemon:
        await share_a_mailbox(daemon)
        await opt_out(daemon, "ana", {"*": {"chat": False}})
        event = await daemon.send("Hello", to="ana", channels="chat")
        assert (await daemon.fate(event), got(mail)) == (("skipped", "preference"), [])


async def test_what_is_restored_for_a_replay_does_not_fall_back_as_well(site, providers, mail):
    providers["chat"].next.append(Outcome.address_gone("blocked"))
    async with run_with_people(site) as daemon:
        await share_a_mailbox(daemon)
        for title in ("Died", "Skipped"):
            await daemon.send(title, to="ana", channels="chat")
        channels = {"chat": scripted_chat(fallback="mail"), "mail": scripted()}
        await reload(site, daemon, channels=channels)
        await share_a_mailbox(daemon)
        assert ((await daemon.stats("chat"))["dead"], got(mail)) == (2, [])
