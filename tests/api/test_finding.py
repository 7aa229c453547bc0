"""Finding events and people, and why someone got nothing."""

import pytest

from tests.catalog.support import declare, saying
from tests.support.scripted import scripted, scripted_chat, scripted_push
from tests.support.site import bearer

NORTH = {"Tidings-Tenant": "north"}
PEOPLE = {
    "u1": {"name": "Änn Lee", "addresses": {"chat": "@ann"}},
    "u2": {"name": "Ben Lee", "groups": ["ops"], "addresses": {"mail": "Ben@example.org"}},
}


@pytest.fixture
async def daemon(site):
    declare(site, {"invoice": saying("Rechnung {{ payload.number }} fällig")})
    async with site.run(
        channels={"mail": scripted(), "chat": scripted_chat(), "push": scripted_push()},
        recipients=PEOPLE,
        keys={"cron": {"token": "token-of-cron"}},
        routes=[
            {"types": "disk", "to": "u1", "min_priority": "high"},
            {"types": "disk", "to": "group:ops", "escalate": [{"after": "1h", "to": "u1"}]},
        ],
    ) as daemon:
        yield daemon


async def found(daemon, headers=None, **params):
    return [
        e["id"] for e in (await daemon.get("/v1/events", params=params, headers=headers))["items"]
    ]


def reasons(deliveries):
    return {(each["recipient"], each["channel"]): each["reason"] for each in deliveries}


async def test_every_channel_that_was_considered_has_a_line(daemon):
    event = await daemon.send("Hello", to=["u1", "u2"])
    shown = await daemon.get(f"/v1/events/{event}")
    of_ann = {("u1", "mail"): "no_address", ("u1", "push"): "no_address"}
    assert reasons(shown["deliveries"]) == of_ann | {
        ("u1", "chat"): "accepted",
        ("u1", "inbox"): "stored",
        ("u2", "mail"): "accepted",
        ("u2", "inbox"): "stored",
        ("u2", "chat"): "no_address",
        ("u2", "push"): "no_address",
    }
    assert (len({each["id"] for each in shown["deliveries"]}), shown["counts"]) == (8, {"sent": 4})
    filters = {"recipient": "ann", "status": "skipped"}
    page = await daemon.get(f"/v1/events/{event}/deliveries", params=filters)
    assert reasons(page["items"]) == of_ann
    planned = await daemon.post("/v1/explain", {"title": "Hello", "to": "u1"})
    assert reasons(planned["deliveries"]).items() > of_ann.items()
    named = await daemon.send("Hello", to="u1", channels="chat")
    assert await daemon.deliveries(named, left_out=True) == []


async def test_a_second_channel_of_a_type_and_a_standby_say_so(site):
    kind = scripted()["type"].lower()
    channels = {"a": scripted(fallback="spare"), "b": scripted(), "spare": scripted()}
    async with site.run(
        channels=channels, recipients={"ana": {"addresses": {kind: "x"}}}
    ) as daemon:
        event = await daemon.send("Hello", to="ana")
        assert reasons(await daemon.deliveries(event, left_out=True)) == {
            ("ana", "b"): "duplicate",
            ("ana", "spare"): "standby",
        }


async def test_why_someone_has_no_delivery_at_all(daemon):
    event = await daemon.send("Full", type="disk")
    other = await daemon.send("For Ann", to="u1")
    answer = await daemon.get(f"/v1/events/{event}/recipients/ann")
    assert (answer["recipient"], answer["deliveries"]) == ("u1", [])
    assert answer["why_not"] == [
        "routes[0] would send it to them, but it takes only priority high and above.",
        "routes[1] names group:ops, which does not include u1.",
        "Step 1 of its escalation is for them; its state is waiting.",
    ]
    for text, status in (("lee", 422), ("nobody", 404)):
        assert (
            await daemon.http.get(f"/v1/events/{event}/recipients/{text}")
        ).status_code == status
    for params, expected in (({}, [other]), ({"all": True}, [other, event])):
        page = await daemon.get("/v1/recipients/u1/events", params=params)
        assert [each["event_id"] for each in page["items"]] == expected


async def test_events_are_found_by_words_ids_names_and_addresses(daemon):
    to_ann = await daemon.send("Échec total", to="u1", payload={"host": "db7"})
    to_ben = await daemon.send(type="invoice", payload={"number": 41}, to="u2", channels="mail")
    await daemon.put("/v1/recipients/u1", {"name": "Zed"}, headers=NORTH)
    await daemon.send("Elsewhere", to="u1", headers=NORTH)
    for query in ("échec", "ECHEC ", "total echec", "db7", "ann lee", "@ann", f" {to_ann}"):
        assert (query, await found(daemon, q=query)) == (query, [to_ann])
    for query in ("rechnung 41 FALLIG", "ben@example.org", "u2"):
        assert (query, await found(daemon, q=query)) == (query, [to_ben])
    assert await found(daemon, recipient="Lee") == [to_ben, to_ann]
    assert await found(daemon, NORTH, recipient="Lee") == []
    assert (await daemon.get(f"/v1/events/{to_ben}"))["sent_title"] == "Rechnung 41 fällig"
    tenants = (await daemon.get("/v1/tenants"))["items"]
    assert [each["id"] for each in tenants] == ["default", "north"]


async def test_a_publish_key_cannot_probe_for_names_addresses_or_titles(daemon):
    cron = bearer("token-of-cron")
    event = await daemon.send(type="invoice", payload={"number": 41}, to="u2", headers=cron)
    assert await found(daemon, cron, recipient="u2") == [event]
    for text in ("ben", "Ben@example.org"):
        assert await found(daemon, cron, recipient=text) == []
    assert (await daemon.get(f"/v1/events/{event}", headers=cron))["sent_title"] is None


@pytest.mark.parametrize(
    ("query", "ids"), [("AN", ["u1"]), ("lee", ["u1", "u2"]), ("example", ["u2"]), ("name", [])]
)
async def test_people_are_searched(daemon, query, ids):
    page = await daemon.get("/v1/recipients", params={"q": query})
    assert [each["id"] for each in page["items"]] == ids


async def test_an_event_that_is_being_sent_is_found_by_that_status(daemon, providers):
    await daemon.send("Done", to="u2", channels="mail")
    providers["mail"].hanging = True
    running = await daemon.send("Running", to="u2", channels="mail")
    found = await daemon.get("/v1/events", params={"status": "sending"})
    assert [each["id"] for each in found["items"]] == [running]
