import re

import pytest

from daemon.channels import Outcome
from tests.applications.support import (
    as_key,
    feedback,
    is_stored,
    key,
    letters,
    refusal,
    run_application,
)
from tests.catalog.support import DOCUMENT, saying
from tests.support.people import change, replay
from tests.support.providers import links_in
from tests.support.scripted import scripted_chat

NEW = {"email": "new@example.org", "language": "de"}
TYPES = {
    "invite": {"text": {"en": {"title": "Join us"}, "de": {"title": "Mach mit"}}},
    "revoke": saying("Revoked", cancels="invite"),
    "watch": saying("Seen", to="{{ payload.who }}"),
}


def run(site, **tables):
    tables.setdefault("channels", {"email": letters(), "chat": scripted_chat()})
    server = {"types_dir": "types", "public_url": "http://notify.test", "operator": []}
    return run_application(site, types=TYPES, server=server, **tables)


async def test_it_is_mailed_in_its_language_and_makes_no_person(site, providers):
    async with run(site) as daemon:
        await change(daemon, "ana", addresses={"email": "ana@example.org"})
        given = [NEW, "ana", {"email": "Bo <bo@EXAMPLE.org>"}, {"email": "ana@example.org"}]
        accepted = await daemon.post("/v1/events", {"type": "invite", "to": given})
        await daemon.settle()
        shown = await daemon.get(f"/v1/events/{accepted.pop('id')}")
        assert accepted == {}
        assert shown["to"][:3] == [NEW, "ana", {"email": "bo@example.org", "language": None}]
        assert {(d["address"], d["status"]) for d in shown["deliveries"] if not d["recipient"]} == {
            ("new@example.org", "sent"),
            ("bo@example.org", "sent"),
            ("ana@example.org", "skipped"),
        }
        assert [each["id"] for each in (await daemon.get("/v1/recipients"))["items"]] == ["ana"]
        assert site.query("SELECT recipient FROM inbox") == [("ana",)]
        assert ("delivered", None, "new@example.org") in await feedback(
            daemon, "recipient", "address"
        )
        found = await daemon.get("/v1/events", params={"recipient": "new@example.org"})
        assert len(found["items"]) == 1
    sent = {address: message for message, address, _ in providers["email"].sent}
    assert [sent[a].title for a in ("new@example.org", "bo@example.org")] == ["Mach mit", "Join us"]
    assert (sent["new@example.org"].recipient, sent["new@example.org"].unsubscribe_url) == (
        None,
        None,
    )
    assert len(providers["email"].sent) == 3


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"role": "publish"}, 403),
        ({"role": "publish", "bare_addresses": True, "to": "ana"}, 202),
        ({"role": "app"}, 202),
        ({"role": "app", "to": "ana"}, 403),
        ({"role": "app", "bare_addresses": False}, 403),
    ],
)
async def test_a_key_needs_leave(site, settings, status):
    async with run(site, keys=key("script", **settings)) as daemon:
        event = {"title": "Hi", "to": [NEW]}
        assert (await refusal(daemon, as_key("script"), **event))[0] == status
        batch = await daemon.http.post("/v1/events/batch", json=[event], headers=as_key("script"))
        assert batch.status_code == status


async def test_a_publish_key_finds_no_way_round_and_reads_no_address(site, providers):
    keys = key("script", "publish") | key("signup", "publish", bare_addresses=True)
    async with run(site, keys=keys) as daemon:
        event = await daemon.send("Hi", to=[NEW], headers=as_key("signup"))
        assert (
            "new@"
            not in (await daemon.http.get(f"/v1/events/{event}", headers=as_key("signup"))).text
        )
        [(name,)] = site.query("SELECT recipient FROM deliveries")
        script = as_key("script")
        assert await refusal(daemon, script, title="Hi", to=name) == (422, "to[0]")
        assert await refusal(daemon, script, type="watch", payload={"who": name}) == (
            422,
            "payload",
        )
        assert await refusal(daemon, script, title="Hi", replaces=event) == (404, "replaces")
        path = f"/v1/recipients/{name}/sessions".replace("\x7f", "%7F")
        assert (await daemon.http.post(path)).status_code == 404
    assert len(providers["email"].tries) == 1


@pytest.mark.parametrize(
    ("entry", "field"),
    [
        ({"email": "nobody"}, "to[0].email"),
        ({"email": "a@b.org\r\nBcc: c@d.org"}, "to[0].email"),
        ({"email": "a@b.org, c@d.org"}, "to[0].email"),
        ({"email": "a@b.org", "language": "German!"}, "to[0].language"),
        ({"email": "a@b.org", "telegram": "1"}, "to[0].telegram"),
    ],
)
async def test_a_bad_one_is_refused_by_its_field(site, entry, field):
    async with run(site) as daemon:
        assert await refusal(daemon, title="Hi", to=[entry]) == (422, field)


async def test_without_an_email_channel_it_is_refused(site):
    async with run(site, channels={"chat": scripted_chat()}) as daemon:
        assert await refusal(daemon, title="Hi", to=[NEW]) == (422, "to")


async def test_it_is_retried_falls_back_and_is_replayed_like_anyone(site, providers):
    providers["email"].next += [Outcome.try_later("451"), Outcome.rejected("550")]
    channels = {"email": letters(fallback="inbox")}
    async with run(site, channels=channels) as daemon:
        event = await daemon.send("Hi", to=[NEW])
        await daemon.advance(10)
        assert await daemon.fate(event, channel="inbox") == ("skipped", "no_address")
        assert (await replay(daemon))["replayed"] == 1
    assert [each.address for each in providers["email"].sent] == ["new@example.org"]


async def test_its_answer_tells_the_application_who_and_other_readers_not(site, providers):
    async with run(site) as daemon:
        event = await daemon.send("Coming?", to=[NEW, "ana"], actions=[{"id": "yes"}])
        [mail] = [each for each in providers["email"].sent if each.address == NEW["email"]]
        page = await daemon.http.get(*links_in(mail.message.letter.text, "answer"))
        [yes] = re.findall(r'action="[^"]*?([^"/]+)"', page.text)
        assert (await daemon.http.post(f"/app/answer/{yes}")).status_code == 200
        assert (await daemon.get(f"/v1/events/{event}/answer"))["by"] == "channel email"
        assert ("answered", "new@example.org") in await feedback(daemon, "address")
        assert "new@" not in (await daemon.http.get("/v1/recipients/ana/inbox")).text


async def test_deleting_the_person_who_has_the_address_removes_it(site):
    async with run(site) as daemon:
        await daemon.send("Hi", to=[{"email": "New@example.org"}])
        shared = await daemon.send("Hi", to=[NEW, {"email": "other@example.org"}])
        await change(daemon, "newcomer", addresses={"email": "new@example.org"})
        await daemon.call("DELETE", "/v1/recipients/newcomer")
        assert not is_stored(site, "ew@example.org")
        assert [each["address"] for each in await daemon.deliveries(shared)] == [
            "other@example.org"
        ]


async def test_a_strict_key_sends_only_declared_types(site):
    async with run(site, keys=key("shop", strict=True)) as daemon:
        shop = as_key("shop")
        reply = await daemon.http.post(
            "/v1/events", json={"type": "invit", "title": "Hi"}, headers=shop
        )
        assert (reply.status_code, "invite" in reply.json()["detail"]) == (422, True)
        assert await refusal(daemon, shop, title="Hi", to="ana") == (422, "type")
        assert (await daemon.http.post("/topic", content="Hi", headers=shop)).is_client_error
        assert (await daemon.get("/v1/events"))["items"] == []
        first = await daemon.send(type="invite", to="ana", headers=shop)
        await daemon.send("An update takes its type", replaces=first, headers=shop)


@pytest.mark.parametrize("email", ["new@example.org", "New@example.org"])
async def test_it_is_the_same_addressee_in_any_language_and_letter_case(site, providers, email):
    later = {"send_at": site.clock.now() + 600}
    async with run(site) as daemon:
        await daemon.send(type="invite", to=[NEW], subject=DOCUMENT, **later)
        await daemon.send(type="revoke", to=[{"email": email}], subject=DOCUMENT)
        first = await daemon.send("At noon", to=[NEW], **later)
        await daemon.send("At one", to=[{"email": email}], replaces=first)
        await daemon.advance(600)
    assert [each.message.title for each in providers["email"].sent] == ["At one"]
