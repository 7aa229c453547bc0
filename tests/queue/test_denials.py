"""A denial is the address's or the account's, by whether other addresses fail too."""

import pytest

from daemon.channels import Outcome
from tests.support.people import got, own_events, run_with_people
from tests.support.scripted import FAULT, scripted, scripted_chat

DENIED = Outcome.denied("554 5.7.1 Access denied", hint="check `username`")
PEOPLE = [f"p{number:02}" for number in range(30)]


@pytest.fixture
def mail(providers):
    return providers["mail"]


def deny(mail, *names):
    mail.answer = lambda attempt: DENIED if attempt.address[:-1] in names else None


async def retry(daemon, times=7):
    for _ in range(times):
        await daemon.advance(600)


async def test_one_denied_address_opens_no_breaker_and_the_operator_hears_of_it(site, mail):
    deny(mail, "ana")
    async with run_with_people(site, "ana", "bo") as daemon:
        event = await daemon.send("First", to="ana", channels=["mail"])
        await retry(daemon)
        stats = await daemon.stats("mail")
        assert (stats["breaker"], "Access denied" in stats["last_error"]) == ("closed", True)
        await daemon.send("Second", to="bo")
        assert got(mail) == [("bo@", "Second")]
        assert await daemon.fate(event) == ("queued", None)
        assert [each["type"] for each in await own_events(daemon)] == ["tidings.address.denied"]


async def test_addresses_that_fail_while_others_work_never_count(site, mail):
    deny(mail, *PEOPLE[:3])
    async with run_with_people(site, "bo", *PEOPLE[:3]) as daemon:
        await daemon.send("First", to=PEOPLE[:3])
        await daemon.send("Second", to="bo")
        await retry(daemon)
        assert await own_events(daemon, "breaker.opened") == []


async def test_another_address_does_not_sit_out_the_cooldown_of_a_few_denied_ones(site, mail):
    deny(mail, *PEOPLE[:2])
    async with run_with_people(site, "bo", *PEOPLE[:2]) as daemon:
        await daemon.send("First", to=PEOPLE[:2])
        await retry(daemon)
        assert (await daemon.stats("mail"))["breaker"] == "open"
        await daemon.send("Second", to="bo")
        assert got(mail) == [("bo@", "Second")]
        await retry(daemon)
        assert (await daemon.stats("mail"))["breaker"] == "closed"


@pytest.mark.parametrize("people", [PEOPLE[:1], PEOPLE])
async def test_when_every_address_is_denied_nothing_dies(site, mail, people):
    mail.answer = DENIED
    async with run_with_people(site, *people, retry={"attempts": 2}) as daemon:
        await daemon.send("Hello", to=people)
        assert len(mail.tries) <= 25, "a refused account is not tried with every address"
        await retry(daemon)
        stats = await daemon.stats("mail")
        assert (stats["dead"], stats["breaker"] == "closed") == (0, len(people) == 1)
        mail.answer = None
        await retry(daemon, 2)
    assert sorted(got(mail)) == [(f"{name}@", "Hello") for name in people]


async def test_attempts_end_a_denial_that_is_known_to_be_the_addresss(site, mail):
    deny(mail, "ana")
    async with run_with_people(site, "ana", "bo", retry={"attempts": 2}) as daemon:
        event = await daemon.send("First", to="ana", channels=["mail"])
        await daemon.send("Second", to="bo")
        await retry(daemon, 2)
        assert await daemon.fate(event) == ("dead", "exhausted")


async def test_a_denied_message_falls_back_though_the_breaker_is_closed(site, mail, providers):
    mail.answer = DENIED
    channels = {"mail": scripted(fallback="chat"), "chat": scripted_chat()}
    async with run_with_people(site, channels=channels) as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"mail": "ana@", "chat": "1"}})
        await daemon.send("Hello", to="ana", channels=["mail"])
        await daemon.advance(119)
        await daemon.advance(1)
    assert got(providers["chat"]) == [("1", "Hello")]


async def test_a_new_message_does_not_wait_behind_a_denied_broadcast(site, mail):
    deny(mail, *PEOPLE)
    async with run_with_people(site, "bo", *PEOPLE) as daemon:
        await daemon.send("First", to=PEOPLE)
        await retry(daemon, 2)
        await daemon.send("Second", to="bo")
    assert got(mail) == [("bo@", "Second")]


async def test_a_denied_address_does_not_keep_the_breaker_open_after_an_outage(site, mail):
    deny(mail, "ana")
    async with run_with_people(site, "ana", "bo") as daemon:
        await daemon.send("First", to=["ana", "bo"])
        mail.answer = FAULT
        await retry(daemon)
        deny(mail, "ana")
        await retry(daemon, 1)
        await daemon.send("Second", to="bo")
    assert got(mail) == [("bo@", "First"), ("bo@", "Second")]
