"""The operator hears of what is lost, and no tenant hears of another."""

import pytest

from daemon.channels import Outcome
from daemon.testing.smtp import SmtpStandIn
from tests.support.people import DAY, HOUR, change, own_events, run_with_people, start_quiet_hours
from tests.support.scripted import FAULT, scripted, scripted_chat

REFUSED = Outcome.rejected("550")


@pytest.fixture
async def smtp():
    async with SmtpStandIn() as stand_in:
        yield stand_in


def notices(provider):
    events = (each.message.events[0] for each in provider.sent)
    return [event.type.removeprefix("tidings.") for event in events if event.is_own]


def refusing_ana(attempt):
    return REFUSED if attempt.address == "ana@" else None


async def test_with_one_channel_the_dead_letters_are_told_over_it(site, providers):
    providers["mail"].answer = refusing_ana
    async with run_with_people(site, "ana", "admin") as daemon:
        await daemon.send("Hello", to="ana")
    assert notices(providers["mail"]) == ["dead_letters"]


async def test_another_channel_that_works_is_preferred(site, providers):
    providers["mail"].answer = refusing_ana
    async with run_with_people(site, "ana", "boss", server={"operator": "boss"}) as daemon:
        await change(daemon, "boss", addresses={"mail": "boss@", "chat": "@boss"})
        await daemon.send("Hello", to="ana")
        assert (notices(providers["mail"]), notices(providers["chat"])) == ([], ["dead_letters"])
        await daemon.post("/v1/channels/chat/pause")
        await daemon.send("Hello", to="ana")
        await daemon.advance(300)
        assert notices(providers["mail"]) == ["dead_letters"]


async def test_after_a_long_outage_one_notice_of_what_expired_arrives(site, providers):
    mail = providers["mail"]
    mail.answer = FAULT
    async with run_with_people(site, "ana", "admin") as daemon:
        for _ in range(4):
            await daemon.send("Hello", to="ana", expire_after="1h")
            await daemon.advance(2 * HOUR)
        mail.answer = None
        await daemon.advance(600)
        assert notices(mail) == ["dead_letters"]


@pytest.mark.parametrize("admin", [None, {}, {"addresses": {"chat": "@admin"}}])
async def test_a_loss_that_no_other_way_tells_of_goes_to_own_addresses(
    site, providers, smtp, admin
):
    providers["chat"].answer = REFUSED
    channels = {"chat": scripted_chat(to=["room"]), "mail": smtp.settings | {"to": ["ops@a.test"]}}
    people = {} if admin is None else {"admin": admin}
    async with site.run(channels=channels, recipients=people) as daemon:
        await daemon.send("Hello", channels="chat")
    assert [mail.subject for mail in smtp.received] == ["Dead letters on chat"]


async def test_a_notice_that_is_waiting_outlasts_a_restart(site, providers):
    providers["mail"].answer = refusing_ana
    async with run_with_people(site, "ana", "admin") as daemon:
        for _ in range(3):
            await daemon.send("Hello", to="ana")
    async with site.run() as daemon:
        await daemon.advance(300)
    assert providers["mail"].titles == ["Dead letters on mail", "Dead letters on mail (2)"]


@pytest.mark.parametrize("stopped_for", [0, 60 * DAY])
async def test_dead_letters_are_pruned_only_two_days_after_a_warning(site, providers, stopped_for):
    providers["mail"].answer = refusing_ana
    async with run_with_people(site, "ana", "admin") as daemon:
        for _ in range(2):
            await daemon.send("Hello", to="ana")
            await daemon.advance(HOUR)
        await daemon.advance(11 * DAY)
        assert await own_events(daemon, "dead_letters.expiring") == []
    site.clock.advance(stopped_for or DAY)
    async with site.run() as daemon:
        assert providers["mail"].titles[-1] == "Dead letters on mail are about to be pruned (2)"
        await daemon.advance(2 * DAY - HOUR)
        assert (await daemon.stats("mail"))["dead"] == 2
        await daemon.advance(2 * HOUR)
        assert (await daemon.stats("mail"))["dead"] == 0
        assert len(await own_events(daemon, "dead_letters.expiring")) == 1


async def test_the_daemons_own_events_show_nothing_of_another_tenant(site, providers):
    secret, acme = "customer@acme.test", {"Tidings-Tenant": "acme"}
    providers["mail"].next += [Outcome.address_gone(f"550 {secret}"), *[FAULT] * 4]
    providers["mail"].answer = Outcome.channel_fault(f"421 {secret}")
    async with site.run(channels={"mail": scripted()}, recipients={"admin": {}}) as daemon:
        for name in ("gone", "customer"):
            person = {"addresses": {"mail": f"{name}@acme.test"}}
            await daemon.put(f"/v1/recipients/{name}", person, headers=acme)
        for name in ("gone", "unknown-at-acme", *["customer"] * 5):
            lost = await daemon.send("Hello", to=name, headers=acme)
        site.configure(recipients={secret: {"tenant": "acme", "nmae": "x"}})
        await daemon.http.post("/v1/reload")
        await daemon.settle()
        events = await own_events(daemon)
        kinds = {"breaker.opened", "address.off", "dead_letters", "unrouted", "reload.failed"}
        assert {event["type"].removeprefix("tidings.") for event in events} == kinds
        assert "acme" not in str(events)
        assert lost[:-3] not in "".join(event["body"] for event in events)
        assert (await daemon.stats("mail"))["last_error"] == "421 …"


async def test_a_digest_that_dies_is_reported_though_system_events_waited_with_it(site, providers):
    async with run_with_people(site, "admin") as daemon:
        await start_quiet_hours(daemon, "admin")
        await daemon.send("Backup failed", to="admin")
        await daemon.send("For nobody")
        providers["mail"].answer = REFUSED
        await change(daemon, "admin", quiet_hours="off")
        assert len(await own_events(daemon, "dead_letters")) == 1


async def test_the_notice_of_an_outage_has_the_cause_but_not_a_persons_address(site, providers):
    providers["mail"].answer = Outcome.channel_fault("421 <ANA@>: try later")
    async with run_with_people(site) as daemon:
        for _ in range(5):
            await daemon.send("Hello", to="ana")
        [notice] = await own_events(daemon, "breaker.opened")
        assert notice["body"].endswith("421 <…>: try later")
