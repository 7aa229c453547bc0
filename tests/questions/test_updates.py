"""Questions whose event is updated, repeated, debounced, pruned or erased."""

from datetime import UTC, datetime

import pytest

from daemon.testing.faults import Fault
from tests.catalog.support import declare, saying
from tests.questions.support import YES_NO, answer, ask, state
from tests.questions.test_channels import code_of, in_chat
from tests.support.consistency import broken_rules
from tests.support.files import inline, stored_ids
from tests.support.people import HOUR, opt_out
from tests.support.providers import drain, links_in, run_with_providers

REWORDED = "This question has been changed"


async def test_no_time_to_answer_is_too_long_to_show(run):
    async with run() as daemon:
        body = {"title": "Q", "to": "ana", "actions": YES_NO, "answer_within": "9999999d"}
        assert (await daemon.http.post("/v1/events", json=body)).json()["field"] == "answer_within"
        event = await ask(daemon, expire_after="9999999d")
        assert await state(daemon, event, "state") == ("open",)
        assert len((await daemon.get("/v1/inbox", headers=daemon.sessions["ana"]))["items"]) == 1


@pytest.mark.parametrize("trouble", ["blocked", "down", "opted out"])
async def test_erasure_takes_the_copy_that_closed_the_question(site, trouble):
    async with run_with_providers(site) as daemon:
        if trouble == "blocked":
            daemon.at.tg.block(1001)
        daemon.at.tg.fault = Fault.FAIL if trouble == "down" else None
        event = await ask(daemon, ["ana"], attachments=[inline()], channels=["tg", "inbox"])
        if trouble == "opted out":
            await opt_out(daemon, "ana")
        assert await answer(daemon, "ana", event, "yes") == 200
        await drain(daemon)
        await daemon.call("DELETE", "/v1/recipients/ana")
        assert site.query("SELECT id FROM events WHERE question IS NOT NULL") == []
        assert stored_ids(site) == set()


async def test_nobody_agrees_to_a_wording_that_they_have_not_seen(site):
    async with run_with_providers(site, receive=True) as daemon:
        first = await ask(daemon, title="To staging?", channels=["mail", "tg", "inbox"])
        await drain(daemon)
        links = {
            m.recipients[0][:3]: links_in(m.text, "answer")[-1] for m in daemon.at.mail.received
        }
        stale = code_of(in_chat(daemon.at.tg, 1002)[0])
        await ask(daemon, ["ana"], title="To production?", replaces=first, channels=["mail"])

        assert REWORDED in await daemon.at.tg.press(stale, by=1002)
        assert await answer(daemon, "ben", first, "yes") == 409
        to_ben = (await daemon.http.get(links["ben"])).text
        assert (REWORDED in to_ben, "production" in to_ben, "<form" in to_ben) == (
            True,
            False,
            False,
        )

        to_ana = (await daemon.http.get(links["ana"])).text
        assert ("production" in to_ana, "staging" in to_ana) == (True, False)
        yes = links_in(daemon.at.mail.received[-1].html, "answer")[0]
        old_yes = next(links_in(m.html, "answer")[0] for m in daemon.at.mail.received)
        assert (await daemon.http.post(old_yes)).status_code == 409
        assert await state(daemon, first, "state") == ("open",)
        await daemon.http.post(yes)
        assert await state(daemon, first) == ("answered", "yes", "ana")


async def test_an_update_that_says_the_same_leaves_the_old_buttons_working(run):
    async with run() as daemon:
        first = await ask(daemon)
        await ask(daemon, None, replaces=first, priority="high")
        assert await answer(daemon, "ana", first, "yes") == 200


async def test_pruning_keeps_an_open_questions_update(run, site):
    async with run(retention={"history": "1h", "inbox_attachments": "1h"}) as daemon:
        first = await ask(daemon, answer_within="1d")
        update = await ask(daemon, None, "Deploy v2?", replaces=first, attachments=[inline()])
        for _ in range(3):
            await daemon.advance(HOUR)
        third = await ask(daemon, None, "Deploy v3?", replaces=update)
        assert len((await daemon.get(f"/v1/events/{third}"))["attachments"]) == 1
        assert await answer(daemon, "ana", third, "no") == 200
    assert broken_rules(site) == []


async def test_a_chat_that_is_no_longer_the_persons_cannot_answer_for_them(site):
    async with run_with_providers(site, receive=True) as daemon:
        event = await ask(daemon, ["ana"], channels="tg")
        await daemon.put("/v1/recipients/ana", {"addresses": {"tg": "2001"}})
        told = await daemon.at.tg.press(code_of(daemon.at.tg.received[0]), by=1001)
        assert (told, await state(daemon, event, "state")) == (
            "You were not asked this question.",
            ("open",),
        )


@pytest.mark.parametrize("change", ["send_at", "answer_within"])
async def test_an_update_moves_the_time_to_answer(run, change):
    async with run() as daemon:

        def after(seconds):
            return datetime.fromtimestamp(daemon.clock.now() + seconds, UTC).isoformat()

        first = await ask(daemon, answer_within="10m", send_at=after(60))
        moved = {"send_at": after(HOUR - 600)} if change == "send_at" else {"answer_within": "59m"}
        await ask(daemon, None, replaces=first, **moved)
        await daemon.advance(HOUR - 5)
        assert await state(daemon, first, "state") == ("open",)
        await daemon.advance(10)
        assert await state(daemon, first, "state") == ("expired",)


async def test_every_copy_in_a_chat_loses_its_answers_and_a_new_question_escalates(site):
    steps = [{"after": "5m", "channels": ["tg"]}, {"after": "1h", "to": "ben", "channels": ["tg"]}]
    routes = [{"to": "ana", "channels": ["tg"], "escalate": steps}]
    async with run_with_providers(site, receive=True, routes=routes) as daemon:
        event = await ask(daemon, None)
        await daemon.advance(301)
        assert [len(each.buttons) for each in daemon.at.tg.received] == [2, 2]
        await answer(daemon, "ana", event, "yes")
        await drain(daemon)
        assert [each.buttons for each in daemon.at.tg.received] == [[], []]
        assert "Ana answered: Yes" in daemon.at.tg.received[-1].text

        await daemon.send("Restart?", replaces=event, actions=[{"id": "now"}, {"id": "later"}])
        await daemon.advance(HOUR)
        assert ["Restart?" in each.text for each in in_chat(daemon.at.tg, 1002)] == [True]
    assert broken_rules(site) == []


async def test_the_id_of_a_repeated_alert_leads_to_the_answer(run):
    async with run() as daemon:
        first = await ask(daemon, alert={"key": "gate"})
        again = await ask(daemon, alert={"key": "gate"})
        await answer(daemon, "ana", first, "no")
        assert await state(daemon, again) == ("answered", "no", "ana")


async def test_a_question_that_debouncing_has_replaced_is_withdrawn(run, site):
    declare(site, {"gate": saying("Gate?", actions=YES_NO, debounce="1m")})
    fields = {"type": "gate", "to": "ana", "channels": "mail", "subject": {"type": "g", "id": "1"}}
    async with run() as daemon:
        events = [await daemon.send(**fields) for _ in range(2)]
        assert [await state(daemon, each, "state") for each in events] == [
            ("withdrawn",),
            ("open",),
        ]
