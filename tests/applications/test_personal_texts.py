from datetime import UTC, datetime

from tests.applications.support import is_stored, run_application
from tests.catalog.support import saying
from tests.support.people import change, start_quiet_hours

BODY = "{{ recipient.attributes.credit | number }} until {{ payload.until | time('HH:mm') }}"
TYPES = {
    "bill": {
        "link": "https://app.test/{{ recipient.id }}",
        "text": {
            language: {"title": "For {{ recipient.name }}", "body": BODY}
            for language in ("en", "de")
        },
    },
    "where": saying("{{ recipient.language }} {{ recipient.timezone }}"),
}
BILL = {"type": "bill", "payload": {"until": datetime(2027, 1, 1, 12, tzinfo=UTC).isoformat()}}


async def with_credit(daemon):
    await change(daemon, "ana", name="Ana *A*", attributes={"credit": 1234.5})
    await change(daemon, "ben", name="Benedikt", attributes={"credit": 7000.25})
    berlin = {"language": "de", "timezone": "Europe/Berlin"}
    await change(daemon, "cem", name="Cem", attributes={"credit": 1234.5}, **berlin)


async def test_each_reader_gets_their_own_words_in_their_own_form(site, providers):
    expected = {
        "ana": ("For Ana *A*", "1,234.5 until 12:00"),
        "ben": ("For Benedikt", "7,000.25 until 12:00"),
        "cem": ("For Cem", "1.234,5 until 13:00"),
    }
    async with run_application(site, *expected, types=TYPES) as daemon:
        await with_credit(daemon)
        event = await daemon.send(**BILL, to=list(expected))
        sent = [each.message for each in providers["mail"].sent]
        assert {each.recipient: (each.title, each.body.plain) for each in sent} == expected
        assert {each.link for each in sent} == {f"https://app.test/{name}" for name in expected}
        shown = await daemon.get(f"/v1/events/{event}")
        texts = {text["id"]: (text["title"], text["body"]) for text in shown["texts"]}
        for name, words in expected.items():
            [row] = (await daemon.get(f"/v1/recipients/{name}/inbox"))["items"]
            assert (row["title"], row["body"]) == words
            theirs = await daemon.deliveries(event, recipient=name)
            assert [texts[each["text"]] for each in theirs] == [words] * 2


async def test_a_digest_is_personal_too(site, providers):
    async with run_application(site, "ana", "ben", "cem", types=TYPES) as daemon:
        await with_credit(daemon)
        for name in ("ana", "ben"):
            await start_quiet_hours(daemon, name)
        for _ in range(2):
            await daemon.send(**BILL, to=["ana", "ben"])
        await daemon.advance(4 * 3600)
    texts = {each.address: each.message.body.plain for each in providers["mail"].sent}
    assert (texts["ben@"].count("For Benedikt"), "Benedikt" in texts["ana@"]) == (2, False)


async def test_one_readers_words_are_not_found_by_another_and_go_with_them(site):
    async with run_application(site, "ana", "ben", "cem", types=TYPES) as daemon:
        await with_credit(daemon)
        await daemon.send(**BILL, to=["ana", "ben"])
        for words, count in (("until", 1), ("Benedikt", 0)):
            found = await daemon.get("/v1/recipients/ana/inbox", params={"q": words})
            assert len(found["items"]) == count
        await daemon.call("DELETE", "/v1/recipients/ben")
        assert not is_stored(site, "enedikt")


async def test_attributes_are_replaced_or_patched_bounded_and_only_data(site, providers):
    async with run_application(site, types=TYPES) as daemon:
        path, odd = "/v1/recipients/ana", {"active": False, "language": "fr", "plan": {"seats": 3}}
        assert (await daemon.put(path, {"attributes": odd}))["attributes"] == odd
        await daemon.send(type="where", to="group:*")
        assert providers["mail"].titles == ["en UTC"]
        patched = await daemon.call(
            "PATCH", path, {"attributes": {"active": None, "big": "x" * 3000}}
        )
        assert patched["attributes"].keys() == {"language", "plan", "big"}
        reply = await daemon.http.patch(path, json={"attributes": {"more": "x" * 3000}})
        assert (reply.status_code, reply.json()["field"]) == (422, "attributes")
        assert (await daemon.put(path, {"attributes": None}))["attributes"] == {}


async def test_the_config_gives_attributes_too(site, providers):
    people = {"cem": {"addresses": {"mail": "cem@"}, "attributes": {"credit": 5}}}
    async with run_application(site, types=TYPES, recipients=people) as daemon:
        await daemon.send(**BILL, to="cem")
    assert providers["mail"].sent[0].message.body.plain == "5 until 12:00"


async def test_dates_and_numbers_keep_their_form_in_another_languages_text(site, providers):
    title = "{{ '2026-05-03' | date('short') }} {{ 1.5 | number }} {{ 0 | plural('day', 'days') }}"
    async with run_application(site, types={"due": saying(title)}) as daemon:
        await change(daemon, "ana", language="fr")
        await daemon.send(type="due", to="ana")
    assert providers["mail"].sent[0].message.title == "03/05/2026 1,5 days"
