"""Debounce, digests and `send_at`."""

from datetime import UTC, datetime

from tests.catalog.support import DOCUMENT, declare, saying
from tests.routing.support import heard, inbox_titles
from tests.support.scripted import scripted, scripted_push


def added(n, **fields):
    return {"type": "board.added", "to": "ana", "payload": {"n": n}} | fields


def in_seconds(daemon, seconds):
    return datetime.fromtimestamp(daemon.clock.now() + seconds, UTC).isoformat()


def numbers(attempt):
    return [event.payload["n"] for event in attempt.message.events]


async def test_a_debounced_event_waits_across_a_restart_and_then_goes_as_itself(run, mail):
    async with run() as daemon:
        event = await daemon.send(**added(1))
        await daemon.advance(99)
        assert await daemon.fate(event, channel="mail") == ("held", "debounce")
        assert (await daemon.stats("mail"))["queued"] == 0
        assert await inbox_titles(daemon, "ana") == []
    async with run() as daemon:
        await daemon.advance(1)
        assert mail.titles == await inbox_titles(daemon, "ana") == ["Added 1"]


async def test_a_later_event_replaces_an_earlier_for_the_recipients_they_share(run, mail):
    async with run() as daemon:
        first = await daemon.send(**added(1, subject=DOCUMENT, to=["ana", "bob"]))
        await daemon.advance(60)
        await daemon.send(**added(2, subject=DOCUMENT))
        await daemon.advance(99)
        assert (heard(mail, "ana"), heard(mail, "bob")) == ([], ["Added 1"])
        await daemon.advance(1)
        assert heard(mail, "ana") == await inbox_titles(daemon, "ana") == ["Added 2"]
        fate = await daemon.fate(first, recipient="ana", channel="mail")
        assert fate == ("cancelled", "replaced")


async def test_the_own_addresses_of_two_channels_are_not_one_recipient(run, providers):
    channels = {"mail": scripted(to=["desk"]), "chat": scripted(to=["room"])}
    async with run(channels=channels) as daemon:
        for n, channel in enumerate(["mail", "chat", "chat"]):
            await daemon.send(**added(n, subject=DOCUMENT, to=None, channels=channel))
        await daemon.advance(100)
        assert (providers["mail"].titles, providers["chat"].titles) == (["Added 0"], ["Added 2"])


async def test_the_wait_restarts_only_up_to_its_maximum(run, mail):
    async with run() as daemon:
        for n in range(8):
            await daemon.send(**added(n, subject=DOCUMENT))
            await daemon.send(**added(n, subject=DOCUMENT, type="board.edited", to="bob"))
            await daemon.advance(49)
            assert (heard(mail, "ana"), len(heard(mail, "bob"))) == ([], n >= 5)
            await daemon.advance(1)
            assert (len(heard(mail, "ana")), len(heard(mail, "bob"))) == (n >= 7, n >= 4)
        assert (heard(mail, "ana"), heard(mail, "bob")) == (["Added 7"], ["Edited 4"])


async def test_what_has_settled_goes_as_one_digest_for_each_recipient_and_category(run, site, mail):
    declare(site, {"shop.paid": saying("Paid", debounce="100s")}, file="shop")
    async with run() as daemon:
        first = await daemon.send(**added(1, to=["ana", "bob"]))
        await daemon.send(**added(2))
        await daemon.send(**added(3, type="board.edited"))
        await daemon.send(**added(4, type="shop.paid"))
        await daemon.advance(100)
        sent = sorted((each.address, numbers(each)) for each in mail.sent)
        assert sent == [("ana@", [1, 2, 3]), ("ana@", [4]), ("bob@", [1])]
        assert await daemon.fate(first, recipient="ana", channel="mail") == ("sent", "accepted")
        assert len(await inbox_titles(daemon, "ana")) == 4


async def test_a_settled_event_waits_half_its_debounce_at_most_for_the_rest(run, mail):
    async with run() as daemon:
        for n in range(4):
            await daemon.send(**added(n))
            await daemon.advance(20)
        await daemon.advance(59)
        assert mail.sent == []
        await daemon.advance(1)
        assert list(map(numbers, mail.sent)) == [[0, 1, 2]]
        await daemon.advance(20)
        assert list(map(numbers, mail.sent)) == [[0, 1, 2], [3]]


async def test_a_changed_address_gets_one_digest_of_all_that_waited(run, mail):
    async with run() as daemon:
        await daemon.send(**added(1))
        await daemon.put("/v1/recipients/ana", {"addresses": {"mail": "new@"}})
        await daemon.send(**added(2))
        await daemon.advance(100)
        assert [(each.address, numbers(each)) for each in mail.sent] == [("new@", [1, 2])]


async def test_each_device_and_each_own_address_gets_its_own_digest(run, providers, mail):
    channels = {"mail": scripted(to=["desk", "hall"]), "push": scripted_push()}
    async with run(channels=channels, routes=[{"channels": ["mail"]}]) as daemon:
        for endpoint in ("service/phone", "service/laptop"):
            subscription = {"endpoint": endpoint, "keys": {"p256dh": "a", "auth": "b"}}
            await daemon.post("/v1/recipients/ana/push-subscriptions", subscription)
        await daemon.post("/v1/events/batch", [added(n, channels="push") for n in (1, 2)])
        await daemon.advance(100)
        for provider in (mail, providers["push"]):
            assert list(map(numbers, provider.sent)) == [[1, 2], [1, 2]]
            assert len({each.address for each in provider.sent}) == 2


async def test_a_long_digest_shows_every_event(run, mail):
    async with run() as daemon:
        await daemon.post("/v1/events/batch", [added(n) for n in range(87)])
        await daemon.advance(100)
        [digest] = mail.sent
        assert "87" in digest.message.title
        assert "Notice board" in digest.message.title
        assert digest.message.body.text.splitlines() == [f"• Added {n}" for n in range(87)]


async def test_an_event_that_cannot_be_rendered_dies_alone_and_not_its_digest(run, site, mail):
    declare(site, {"sum": saying("{{ 6 // payload.n }}", debounce="100s")}, file="sums")
    async with run() as daemon:
        events = [await daemon.send(**added(n, type="sum")) for n in (0, 1, 2)]
        for _ in range(4):
            await daemon.advance(100)
        assert list(map(numbers, mail.sent)) == [[1, 2]]
        assert await daemon.fate(events[0], channel="mail") == ("dead", "template_error")


async def test_a_scheduled_event_neither_goes_early_nor_ages(run, mail):
    async with run(retry={"expire_after": "1h"}) as daemon:
        event = await daemon.send("Later", to="ana", send_at=in_seconds(daemon, 86400))
        await daemon.send("Overdue", to="ana", send_at=in_seconds(daemon, -5))
        await daemon.advance(86399)
        assert await daemon.fate(event, channel="inbox") == ("held", "schedule")
        await daemon.advance(1)
        assert mail.titles == ["Overdue", "Later"]
        assert await inbox_titles(daemon, "ana") == ["Later", "Overdue"]


async def test_the_debounce_of_a_scheduled_event_starts_at_its_time(run, mail):
    async with run() as daemon:
        await daemon.send(**added(1, send_at=in_seconds(daemon, 1000)))
        await daemon.advance(1099)
        assert mail.titles == []
        await daemon.advance(1)
        assert mail.titles == ["Added 1"]


async def test_a_held_message_whose_channel_stays_away_is_a_reported_dead_letter(run, site):
    async with run() as daemon:
        event = await daemon.send(**added(1, channels="mail"))
        site.configure(channels={})
        await daemon.post("/v1/reload")
        await daemon.advance(100)
        assert await daemon.fate(event) == ("held", "channel_removed")
        await daemon.advance(5 * 86400)
        assert await daemon.fate(event) == ("dead", "channel_removed")
        assert (await daemon.get("/v1/events?type=tidings.dead_letters"))["items"]
