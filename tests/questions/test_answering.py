"""Who may answer, which answer wins, and how the sender learns of it."""

import asyncio

import httpx

from tests.catalog.support import DOCUMENT, declare, saying
from tests.questions.support import LOGS, YES_NO, answer, ask, inbox_item, state
from tests.support.consistency import broken_rules
from tests.support.people import DAY, HOUR, change
from tests.support.providers import links_in
from tests.support.site import bearer, eventually


async def test_the_first_answer_wins_once(run):
    async with run() as daemon:
        event = await ask(daemon)
        assert await state(daemon, event) == ("open", None, None)
        assert await answer(daemon, "ana", event, "maybe") == 422
        statuses = await asyncio.gather(
            answer(daemon, "ana", event, "yes"), answer(daemon, "ben", event, "no")
        )
        by, choice = ("ana", "yes") if statuses[0] == 200 else ("ben", "no")
        assert sorted(statuses) == [200, 409]
        assert await state(daemon, event, "answer", "by", "channel") == (choice, by, "inbox")
        [at] = await state(daemon, event, "at")
        await daemon.advance(5)
        assert await answer(daemon, by, event, choice) == 200
        assert await answer(daemon, by, event, "no" if choice == "yes" else "yes") == 409
        assert await state(daemon, event, "answer", "at") == (choice, at)


async def test_only_a_recipient_answers_and_only_its_sender_reads(run):
    keys = {name: {"token": f"token-of-{name}"} for name in ("cron", "other")}
    async with run(keys=keys) as daemon:
        cron, other = bearer("token-of-cron"), bearer("token-of-other")
        event = await ask(daemon, headers=cron)
        path, north = f"/v1/events/{event}/answer", {"Tidings-Tenant": "north"}
        await daemon.put("/v1/recipients/ana", {}, headers=north)
        namesake = await daemon.post("/v1/recipients/ana/sessions", headers=north)
        daemon.sessions["namesake"] = bearer(namesake["token"])
        assert [await answer(daemon, name, event, "yes") for name in ("cem", "namesake")] == [
            404
        ] * 2
        assert (await daemon.http.post(path, json={"answer": "yes"})).status_code == 403
        readers = (cron, daemon.sessions["ana"], other, daemon.sessions["cem"], north)
        statuses = [(await daemon.http.get(path, headers=each)).status_code for each in readers]
        assert statuses == [200, 200, 404, 404, 404]
        assert await answer(daemon, "ana", await ask(daemon, actions=[LOGS]), "yes") == 404


async def test_opening_a_link_answers_nothing_and_its_button_does(run, providers):
    async with run() as daemon, httpx.AsyncClient(base_url=daemon.url, trust_env=False) as browser:
        event = await ask(daemon, actions=[*YES_NO, LOGS])
        mails = {each.address: each.message.body.plain for each in providers["mail"].sent}
        assert mails["ana@"].endswith("\nLogs: https://example.org/logs")
        [page] = links_in(mails["ana@"], "answer")
        buttons = {each.address: each.message.buttons for each in providers["chat"].sent}
        yes, no = (links_in(button.url, "answer")[0] for button in buttons["@ben"][:2])
        for method, path in [("GET", page), ("POST", page), ("GET", yes), ("HEAD", no)]:
            assert (await browser.request(method, path)).status_code == 200
        assert (await browser.post(f"{no.split('.')[0]}.{yes.split('.')[1]}")).status_code == 404
        await change(daemon, "ben", active=False)
        assert (await browser.post(yes)).status_code == 404
        assert await state(daemon, event) == ("open", None, None)
        await change(daemon, "ben", active=True)
        assert "Ben answered: No" in (await browser.post(no)).text
        assert (await browser.post(yes)).status_code == 409
        assert await state(daemon, event, "answer", "by", "channel") == ("no", "ben", "chat")
        assert "/app/answer" not in (await daemon.http.get(f"/v1/events/{event}")).text


async def test_a_wait_ends_with_the_answer_the_expiry_its_time_or_the_daemon(run):
    async def waiting(event, wait="5m"):
        task = asyncio.create_task(daemon.get(f"/v1/events/{event}/answer", params={"wait": wait}))
        await eventually(lambda: daemon.services.answers._signals & daemon.clock.resting)
        return task

    async with run() as daemon:
        event = await ask(daemon, answer_within="2m")
        task = await waiting(event, "30")
        await daemon.advance(30)
        assert (await task)["state"] == "open"
        task = await waiting(event)
        await daemon.advance(90)
        assert (await task)["state"] == "expired"
        assert await answer(daemon, "ana", event, "yes") == 409

        task = await waiting(event := await ask(daemon))
        await answer(daemon, "ben", event, "no")
        assert (await task)["answer"] == "no"

        task = await waiting(await ask(daemon))
        daemon.services.answers.close()
        assert (await task)["state"] == "open"


async def test_its_time_counts_from_when_it_is_due_and_is_by_default_expire_after(run):
    async with run() as daemon:
        event = await ask(daemon, send_at=daemon.clock.now() + HOUR, expire_after="10m")
        await daemon.advance(HOUR + 599)
        assert await state(daemon, event, "state") == ("open",)
        daemon.clock.wall += 1  # Before the worker has noticed.
        assert await answer(daemon, "ana", event, "yes") == 409


async def test_an_answer_stops_every_step_and_an_expiry_none(run, providers):
    steps = [{"after": "5m", "to": "cem"}, {"after": "6m", "to": "cem", "if_unread": True}]
    async with run(routes=[{"to": [], "escalate": steps}]) as daemon:
        answered = await ask(daemon)
        assert providers["chat"].sent[0].message.acknowledgement is None
        await ask(daemon, title="Restart?", answer_within="1m")
        await answer(daemon, "ben", answered, "yes")
        await daemon.advance(330)
        await daemon.advance(HOUR)
        told = [each.message for each in providers["mail"].sent if each.address == "cem@"]
        assert {(m.title, m.body.plain) for m in told} == {
            ("Restart?", "The time to answer has run out.")
        }
        assert (await daemon.get(f"/v1/events/{answered}"))["acknowledged_by"] == "ben"


async def test_whoever_a_step_has_reached_may_answer(run):
    async with run(routes=[{"to": [], "escalate": [{"after": "5m", "to": "cem"}]}]) as daemon:
        event = await ask(daemon)
        assert await answer(daemon, "cem", event, "yes") == 404
        await daemon.advance(301)
        assert await answer(daemon, "cem", event, "yes") == 200


async def test_an_update_keeps_the_question_only_with_the_same_answers(run):
    async with run() as daemon:
        first = await ask(daemon)
        reworded = await ask(daemon, ["cem"], "Deploy 2.4?", replaces=first, actions=YES_NO[::-1])
        assert await answer(daemon, "cem", reworded, "yes") == 200
        assert await state(daemon, first) == ("answered", "yes", "cem")

        first = await ask(daemon)
        other = await ask(daemon, None, "Which?", replaces=first, actions=[{"id": "blue"}])
        assert await answer(daemon, "ana", first, "yes") == 409
        assert [await state(daemon, each, "state") for each in (first, other)] == [
            ("withdrawn",),
            ("open",),
        ]
        await daemon.send("Never mind", replaces=first)
        assert await state(daemon, other, "state") == ("withdrawn",)


async def test_cancelling_or_resolving_withdraws_it(run, site):
    declare(site, {"stop": saying("Stopped", cancels=["deploy"]), "deploy": saying("Deploy?")})
    async with run() as daemon:
        by_id, alert = await ask(daemon), await ask(daemon, alert={"key": "disk"})
        by_subject = await ask(daemon, subject={"type": "a", "id": "1"})
        by_type = await ask(daemon, type="deploy", subject=DOCUMENT)
        await daemon.post(
            "/v1/events/cancel", {"ids": [by_id], "subjects": [{"type": "a", "id": "1"}]}
        )
        await daemon.send(alert={"key": "disk", "status": "resolved"})
        await daemon.send(type="stop", subject=DOCUMENT, to="ana")
        for event in (by_id, alert, by_subject, by_type):
            assert await state(daemon, event, "state") == ("withdrawn",)
            assert await answer(daemon, "ana", event, "yes") == 409


async def test_erasure_keeps_the_answer_without_its_name(run, site):
    async with run() as daemon:
        await answer(daemon, "ana", event := await ask(daemon), "yes")
        await daemon.call("DELETE", "/v1/recipients/ana")
        assert await state(daemon, event) == ("answered", "yes", None)
        assert (await inbox_item(daemon, "ben"))["question_status"] == "Answered: Yes"
    everything = str([site.query(f"SELECT * FROM {table}") for table in site.tables()]).lower()
    assert ("'ana'" in everything, "ana answered" in everything) == (False, False)


async def test_history_waits_for_its_time_and_then_takes_it_along(run, site):
    async with run(retention={"history": "1d", "read_inbox": "1d"}) as daemon:
        timed, endless = await ask(daemon, ["ana"], answer_within="5d"), await ask(daemon, ["ben"])
        await daemon.advance(4 * DAY)
        assert (
            await answer(daemon, "ana", timed, "yes"),
            await answer(daemon, "ben", endless, "no"),
        ) == (200, 409)
        await daemon.advance(HOUR)
        assert await state(daemon, timed, "answer") == ("yes",)
        await daemon.post("/v1/recipients/ben/inbox/read-all")
        for _ in range(2):
            await daemon.advance(2 * DAY)
    assert (site.query("SELECT id FROM questions"), broken_rules(site)) == ([], [])


async def test_bad_actions_are_refused_by_name(run):
    cases = {
        "at most 3": [*YES_NO, LOGS, LOGS],
        "same id": [YES_NO[0], YES_NO[0]],
        "either a url": [YES_NO[0] | LOGS],
        "needs a label": [{"url": "https://example.org"}],
        "not code or data": [{"label": "A", "url": "javascript:alert(1)"}],
        "actions[0].label": [{"id": "a", "label": "a\nb"}],
        "nothing to answer": [LOGS],
    }
    async with run() as daemon:
        for words, actions in cases.items():
            event = {"title": "T", "actions": actions, "answer_within": "1m"}
            reply = await daemon.http.post("/v1/events", json=event)
            assert (reply.status_code, words in reply.json()["detail"]) == (422, True), reply.text


async def test_a_types_buttons_are_in_each_persons_language(run, site, providers):
    actions = [
        {"id": "open", "label": {"en": "Open it", "de": "Öffnen"}},
        {"url": "/gates/{{ payload.gate }}", "label": {"en": "Camera", "de": "Kamera"}},
    ]
    declare(site, {"gate": saying("Gate?", actions=actions, answer_within="1h")})
    async with run() as daemon:
        await change(daemon, "ben", language="de")
        event = await daemon.send(type="gate", payload={"gate": "a b"}, to=["ana", "ben"])
        assert {
            e.address: [b.label for b in e.message.buttons] for e in providers["chat"].sent
        } == {
            "@ana": ["Open it", "Camera"],
            "@ben": ["Öffnen", "Kamera"],
        }
        assert (await inbox_item(daemon, "ben"))["actions"] == [
            {"id": "open", "label": "Öffnen", "url": None},
            {"id": None, "label": "Kamera", "url": "http://notify.test/gates/a%20b"},
        ]
        declare(site, {"gate": saying("Gate?", actions=[actions[0] | {"id": "renamed"}])})
        await daemon.post("/v1/reload")
        assert await answer(daemon, "ana", event, "open") == 200
        assert (await inbox_item(daemon, "ben"))["question_status"] == "Ana hat geantwortet: open"
        assert await state(daemon, event, "expires_at") != (None,)
