"""History keeps what went out."""

from datetime import UTC, datetime

import pytest

from daemon.channels import Outcome
from daemon.testing.smtp import SmtpStandIn
from daemon.testing.telegram import TelegramStandIn
from tests.catalog.support import declare, saying
from tests.support.people import DAY, HOUR, change, reload, run_with_people
from tests.support.site import bearer, eventually


def fee(euros):
    texts = {"en": {"title": "Dues", "body": f"Fee: {euros} euros, **{{{{ payload.year }}}}**"}}
    texts["fr"] = {"title": "Cotisation", "body": f"Tarif : {euros} euros"}
    return {"dues": {"text": texts, "link": "https://club.example/pay"}}


async def sent(daemon, event_id, **options):
    """By person and channel: the language, title and body."""
    event = await daemon.get(f"/v1/events/{event_id}", **options)
    texts = {text["id"]: (text["title"], text["body"]) for text in event["texts"]}
    return {
        (d["recipient"], d["channel"]): (d["language"], *texts[d["text"]])
        for d in event["deliveries"]
        if d["text"] in texts
    }


async def test_an_edit_to_a_template_does_not_change_history(site):
    declare(site, fee(10))
    async with run_with_people(site, "ana", "ben", "cleo") as daemon:
        await change(daemon, "cleo", language="fr")
        event = await daemon.send(type="dues", to="group:*", payload={"year": 2030})
        declare(site, fee(25))
        await reload(site, daemon)
        english = ("en", "Dues", "Fee: 10 euros, 2030")
        expected = {
            "ana": english,
            "ben": english,
            "cleo": ("fr", "Cotisation", "Tarif : 10 euros"),
        }
        assert await sent(daemon, event) == {
            (name, channel): expected[name] for name in expected for channel in ("mail", "inbox")
        }
        assert site.query("SELECT link FROM sent_texts") == [("https://club.example/pay",)] * 2


async def test_an_events_own_text_is_not_stored_again(site):
    async with run_with_people(site) as daemon:
        titled = await daemon.send("Rota", body="Monday", to="ana", channels="mail")
        assert site.query("SELECT * FROM sent_texts") == []
        untitled = await daemon.send(body="Tuesday", to="ana", channels="mail")
        assert site.query("SELECT body FROM sent_texts") == [(None,)]
        assert await sent(daemon, titled) == {("ana", "mail"): ("en", "Rota", "Monday")}
        assert await sent(daemon, untitled) == {("ana", "mail"): ("en", "Tuesday", "Tuesday")}


async def test_it_is_the_text_of_the_last_attempt_that_may_have_arrived(site, providers):
    declare(site, fee(10))
    providers["mail"].next += [Outcome.try_later("450"), Outcome.try_later("cut", uncertain=True)]
    async with run_with_people(site) as daemon:
        event = await daemon.send(type="dues", to="ana", channels="mail", payload={"year": 1})
        assert await sent(daemon, event) == {}
        await daemon.advance(10)
        assert "Fee: 10" in (await sent(daemon, event))["ana", "mail"][2]
        declare(site, fee(25))
        await reload(site, daemon)
        await daemon.advance(20)
        assert "Fee: 25" in (await sent(daemon, event))["ana", "mail"][2]
        assert len(site.query("SELECT * FROM sent_texts")) == 1


async def test_a_digests_text_shows_for_each_event_and_goes_with_the_last(site):
    declare(site, {"edit": saying("Edit {{ payload.n }}", debounce="60s")})
    async with run_with_people(site, retention={"history": "1h"}) as daemon:
        events = [
            await daemon.send(type="edit", to="ana", channels="mail", payload={"n": n})
            for n in (1, 2)
        ]
        await daemon.advance(60)
        first, second = [await sent(daemon, event) for event in events]
        assert first == second
        assert first["ana", "mail"][2] == "• Edit 1\n• Edit 2"
        await daemon.advance(2 * HOUR)
        assert site.query("SELECT * FROM sent_texts") == []


async def test_erasure_takes_the_texts_that_name_the_person_or_were_only_theirs(site, providers):
    declare(site, fee(10) | {"comment": saying("{{ actor.name | upper }} wrote")})
    async with run_with_people(site, "ana", "zoe") as daemon:
        await change(daemon, "zoe", name="Zoe Fee", language="fr")
        comment = await daemon.send(type="comment", to="ana", actor="zoe")
        by_her = await daemon.send(type="dues", to="ana", actor="zoe", payload={"year": 1})
        await daemon.send(type="dues", to=["ana", "zoe"], payload={"year": 2})
        providers["mail"].hanging = True
        await daemon.send(type="comment", to="ana", actor="zoe")
        await daemon.call("DELETE", "/v1/recipients/zoe")
        providers["mail"].release_all()
        await daemon.settle()
        assert await sent(daemon, comment) == {}
        assert len(await sent(daemon, by_her)) == 2
        assert site.query("SELECT title FROM sent_texts") == [("Dues",)] * 2
        assert site.query("SELECT * FROM sent_text_actors") == []


async def test_a_publish_key_sees_no_text_and_no_providers_id(site, providers):
    declare(site, fee(10))
    providers["mail"].answer = Outcome.sent(provider_id="abc")
    async with run_with_people(site, keys={"cron": {"token": "cron-token"}}) as daemon:
        cron = bearer("cron-token")
        event = await daemon.send(type="dues", to="ana", payload={"year": 1}, headers=cron)
        for path in ("", "/deliveries"):
            assert "Fee" in (await daemon.http.get(f"/v1/events/{event}{path}")).text
            hidden = (await daemon.http.get(f"/v1/events/{event}{path}", headers=cron)).text
            assert "Fee" not in hidden
            assert "abc" not in hidden


async def test_a_template_that_fails_leaves_an_inbox_row_without_a_text(site):
    declare(site, {"odd": saying("{{ 1 // payload.n }}")})
    async with run_with_people(site) as daemon:
        bad, good = [
            await daemon.send(type="odd", to="ana", channels="inbox", payload={"n": n})
            for n in (0, 1)
        ]
        assert await sent(daemon, bad) == {}
        assert await sent(daemon, good) == {("ana", "inbox"): ("en", "1", "")}


@pytest.mark.sqlite_only
async def test_the_providers_ids_are_the_message_id_and_telegrams_number(site):
    async with SmtpStandIn() as relay, TelegramStandIn() as telegram:
        channels = {"mail": relay.settings, "tg": telegram.settings}
        people = {"ana": {"addresses": {"email": "ana@example.org", "telegram": "1001"}}}
        async with site.run(channels=channels, recipients=people) as daemon:
            event = await daemon.send("Rota", to="ana")
            await eventually(lambda: relay.received and telegram.received)
            ids = {d["channel"]: d["provider_id"] for d in await daemon.deliveries(event)}
    assert ids == {"mail": relay.received[0].message["Message-ID"], "tg": "1", "inbox": None}


async def test_events_are_listed_from_one_time_up_to_another(site):
    async with run_with_people(site) as daemon:
        times = []
        for title in "abc":
            times.append(datetime.fromtimestamp(daemon.clock.now() - 1, UTC).isoformat())
            await daemon.send(title, to="ana")
            await daemon.advance(HOUR)

        async def titles(**wanted):
            return [e["title"] for e in (await daemon.get("/v1/events", params=wanted))["items"]]

        assert await titles(since=times[1]) == ["c", "b"]
        assert await titles(since=times[1], until=times[2]) == ["b"]
        assert (await daemon.http.get("/v1/events?since=2030-01-01T00:00")).status_code == 422


async def test_a_time_long_past_is_refused_but_a_late_retry_is_not(site):
    async with run_with_people(site) as daemon:
        late = await daemon.send("Late", to="ana", send_at=daemon.clock.now() - 5 * HOUR)
        assert await daemon.fate(late, channel="mail") == ("sent", "accepted")
        event = {"title": "Typo", "send_at": daemon.clock.now() - 365 * DAY}
        reply = await daemon.http.post("/v1/events", json=event)
        assert (reply.status_code, reply.json()["field"]) == (422, "send_at")
