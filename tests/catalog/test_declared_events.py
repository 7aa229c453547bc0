"""Declared types in a running daemon: schemas, `only_if`, versions, and failures to render."""

import pytest

from daemon.catalog.signing import Purpose
from daemon.catalog.templates import Template
from tests.catalog.support import declare, saying
from tests.routing.support import inbox_titles
from tests.support.scripted import FAULT, scripted
from tests.support.site import bearer


def needs(field):
    schema = {"required": [field], "properties": {field: {"type": "string"}}}
    return saying(f"{field}: {{{{ payload.{field} }}}}", schema=schema)


@pytest.fixture
def mail(providers):
    return providers["mail"]


@pytest.fixture
def run(site):
    def start(types, **channel):
        declare(site, types)
        people = {name: {"addresses": {"mail": name}} for name in ("ana", "bob")}
        people["bob"]["language"] = "fr"
        return site.run(
            channels={"mail": scripted(**channel)}, recipients=people, breaker={"threshold": 2}
        )

    return start


async def redeclare(site, daemon, types):
    declare(site, types)
    return await daemon.post("/v1/reload")


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"payload": {}}, "payload.name"),
        ({"payload": {"name": 7}}, "payload.name"),
        ({"payload": {"name": "x"}, "payload_version": 2}, "payload_version"),
        ({"type": "undeclared"}, "type"),
    ],
)
async def test_an_event_that_does_not_fit_gets_422_with_the_field(run, fields, field):
    async with run({"t": needs("name")}) as daemon:
        refusal = await daemon.http.post("/v1/events", json={"type": "t"} | fields)
        assert refusal.status_code == 422
        assert f'"{field}"' in refusal.text


async def test_only_the_allowed_values_pass_a_gate(run, mail):
    async with run({"t": saying("Hi", only_if={"doc.status": ["released", 1]})}) as daemon:
        for doc in ({"status": "draft"}, {"status": True}, {"status": ["released"]}, {}, "x"):
            assert not await daemon.deliveries(
                await daemon.send(type="t", to="ana", payload={"doc": doc})
            )
        await daemon.send(type="t", to="ana", payload={"doc": {"status": "released"}})
        assert mail.titles == ["Hi"]


async def test_old_rows_outlive_their_version_their_type_and_a_restart(run, site):
    async with run({"t": needs("name")}) as daemon:
        await daemon.send(type="t", to="ana", payload={"name": "a"})
        newer = needs("title") | {"version": 2}
        await redeclare(site, daemon, {"t": newer | {"versions": {"1": needs("name")}}})
        await daemon.send(type="t", to="ana", payload={"name": "b"}, payload_version=1)
        await daemon.send(type="t", to="ana", payload={"title": "c"})
        reloaded = await redeclare(site, daemon, {"other": saying("Other")})
        assert any("t is no longer declared" in warning for warning in reloaded["warnings"])
    async with site.run() as daemon:
        rows = (await daemon.get("/v1/recipients/ana/inbox"))["items"]
        found = [(row["title"], row["payload_version"]) for row in rows]
        assert found == [("title: c", 2), ("name: b", 1), ("name: a", 1)]


async def test_a_payload_that_no_longer_fits_is_dead_at_once_until_mended(run, site, mail):
    async with run({"t": needs("name") | {"debounce": "1m"}}) as daemon:
        event = await daemon.send(type="t", to="ana", channels="mail", payload={"name": "a"})
        await redeclare(site, daemon, {"t": needs("title")})
        await daemon.advance(60)
        [dead] = await daemon.deliveries(event)
        assert (dead["status"], dead["reason"], len(dead["attempts"])) == (
            "dead",
            "unrenderable",
            1,
        )
        assert "title" in dead["detail"]
        await redeclare(site, daemon, {"t": needs("name")})
        await daemon.post("/v1/dead-letters/replay", {"channel": "mail"})
        await daemon.settle()
        assert mail.titles == ["name: a"]


async def test_a_template_that_throws_is_tried_three_times_and_harms_nobody_else(run, site, mail):
    texts = {"en": {"title": "Fine"}, "fr": {"title": "{{ 1 // payload.n }}"}}
    async with run({"t": {"text": texts, "label": "Label"}}) as daemon:
        event = await daemon.send(type="t", to=["ana", "bob"], payload={"n": 0})
        for _ in range(3):
            assert (await daemon.stats("mail"))["breaker"] == "closed"
            await daemon.advance(60)
        [dead] = await daemon.deliveries(event, status="dead")
        assert (dead["reason"], len(dead["attempts"])) == ("template_error", 3)
        assert await inbox_titles(daemon, "bob") == ["Label"]
        await redeclare(site, daemon, {"t": {"text": texts | {"fr": {"title": "Bien"}}}})
        await daemon.post("/v1/dead-letters/replay", {"ids": [dead["id"]]})
        await daemon.settle()
        assert mail.titles == ["Fine", "Bien"]


async def test_a_failing_template_does_not_run_for_each_person_of_a_broadcast(run, monkeypatch):
    runs, render = [], Template.render
    monkeypatch.setattr(Template, "render", lambda *given: runs.append(1) or render(*given))
    async with run({"t": saying("{{ 1 // payload.n }}")}) as daemon:
        people = [{"id": f"p{n}", "addresses": {"mail": f"p{n}"}} for n in range(50)]
        await daemon.put("/v1/recipients", people)
        await daemon.send(type="t", to=[person["id"] for person in people], payload={"n": 0})
        assert 0 < len(runs) < 10


async def test_each_attempt_reads_the_language_and_time_zone_anew(run, mail):
    texts = {each: {"title": each + " {{ 0 | time('HH') }}"} for each in ("en", "de", "es")}
    mail.next.append(FAULT)
    async with run({"t": {"text": texts}}, language="es") as daemon:
        await daemon.send(type="t", to="ana")
        await daemon.put("/v1/recipients/ana", {"language": "de", "timezone": "Asia/Tokyo"})
        await daemon.advance(10)
        assert mail.tried_titles == ["es 00", "de 09"]


async def test_the_unsubscribe_link_is_signed_and_absent_from_mandatory_types(site, run, mail):
    site.configure(server={"public_url": "https://n.test"})
    async with run({"t": saying("Hi"), "must": saying("Hi", mandatory=True)}) as daemon:
        for name in ("t", "must"):
            await daemon.send(type=name, to="ana")
        optional, mandatory = (each.message.unsubscribe_url for each in mail.sent)
        token, signer = optional.rpartition("/")[2], daemon.services.current.identity.signer
        assert signer.verify(Purpose.UNSUBSCRIBE, token) == ["default", "ana", "mail", "t"]
        assert signer.verify(Purpose.UNSUBSCRIBE, "A" + token[1:]) is None
        assert mandatory is None


async def test_the_catalog_is_listed_in_the_readers_language_and_previewed(run):
    table = saying("Hi {{ payload.n }}", label={"en": "Ours", "fr": "Nôtre"}, example={"n": 1})
    async with run({"shop.paid": table}) as daemon:
        bob = bearer((await daemon.post("/v1/recipients/bob/sessions"))["token"])
        [listed] = (await daemon.get("/v1/types", headers=bob))["items"]
        assert (listed["label"], listed["category"]["key"]) == ("Nôtre", "shop")
        previews = (await daemon.post("/v1/types/shop.paid/preview", {}))["items"]
        assert {p["channel"]: p["title"] for p in previews} == {"inbox": "Hi 1", "mail": "Hi 1"}
