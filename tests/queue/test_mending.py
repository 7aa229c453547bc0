"""After the operator has mended or reset a channel, its backlog goes at once."""

import pytest

from daemon.channels import Outcome, Scope
from tests.support.people import DAY, got, reload, replay, run_with_people
from tests.support.scripted import FAULT, scripted

PUT_OFF = [
    Outcome.throttled("429", wait=DAY, scope=Scope.CHANNEL),
    Outcome.throttled("429", wait=DAY),
    Outcome.channel_fault("503", wait=DAY, scope=Scope.SERVICE),
    Outcome.try_later("450", wait=DAY),
]


@pytest.fixture
def mail(providers):
    return providers["mail"]


def with_password(password, **settings):
    return {"mail": scripted(password=password, **settings)}


def only_with(password, otherwise):
    def answer(attempt):
        is_right = attempt.channel.settings.password.get_secret_value() == password
        return None if is_right else otherwise

    return answer


@pytest.mark.slow
@pytest.mark.parametrize("outcome", PUT_OFF)
@pytest.mark.parametrize("act", ["reset", "edit", "edit and restart", "replay"])
async def test_a_long_retry_after_ends_when_the_operator_acts(site, mail, outcome, act):
    mail.next += [Outcome.rejected("550"), outcome]
    async with run_with_people(site, channels=with_password("first")) as daemon:
        for title in ("Dead", "Put off", "Behind it"):
            await daemon.send(title, to="ana")
        assert got(mail) == []
        if act == "reset":
            await daemon.post("/v1/channels/mail/reset")
        elif act == "edit":
            await reload(site, daemon, channels=with_password("second"))
        elif act == "replay":
            await replay(daemon)
        await daemon.settle()
    if act == "edit and restart":
        async with site.run(channels=with_password("second")):
            pass
    assert {"Put off", "Behind it"} <= set(mail.titles)


async def test_a_cosmetic_edit_or_a_restart_respects_a_retry_after(site, mail):
    mail.next.append(PUT_OFF[0])
    async with run_with_people(site, channels=with_password("first")) as daemon:
        await daemon.send("Put off", to="ana")
        await reload(site, daemon, channels=with_password("first", name="Post", concurrency=2))
    async with site.run():
        assert len(mail.tries) == 1


@pytest.mark.parametrize("between", [[], [{"password": "wrong again"}], [{"name": "Post"}]])
async def test_the_mending_edit_is_probed_at_once_however_many_came_before(site, mail, between):
    mail.answer = only_with("right", FAULT)
    async with run_with_people(site, channels=with_password("right")) as daemon:
        await reload(site, daemon, channels=with_password("wrong"))
        for number in range(6):
            await daemon.send(str(number), to="ana")
        for edit in between:
            await reload(site, daemon, channels=with_password(**{"password": "wrong"} | edit))
        assert (await daemon.stats("mail"))["breaker"] == "open"
        await reload(site, daemon, channels=with_password("right"))
        assert sorted(mail.titles) == list("012345")
        assert (await daemon.stats("mail"))["breaker"] == "closed"


async def test_a_cosmetic_edit_neither_probes_nor_closes_the_breaker(site, mail):
    mail.answer = FAULT
    async with run_with_people(site, channels=with_password("right")) as daemon:
        for number in range(5):
            await daemon.send(str(number), to="ana")
        await reload(site, daemon, channels=with_password("right", name="Post"))
        assert ((await daemon.stats("mail"))["breaker"], len(mail.tries)) == ("open", 5)


@pytest.mark.parametrize("late", [*PUT_OFF[:3], FAULT, Outcome.address_gone("chat not found")])
async def test_a_late_answer_to_the_old_connection_does_not_hold_up_the_new(site, mail, late):
    mail.hanging = True
    async with run_with_people(site, channels=with_password("wrong")) as daemon:
        await daemon.send("In flight", to="ana")
        await reload(site, daemon, channels=with_password("right"))
        mail.release_all(late)
        await daemon.send("New", to="ana")
        assert sorted(mail.titles) == ["In flight", "New"]
        assert mail.sent[0].channel.settings.password.get_secret_value() == "right"


@pytest.mark.parametrize("by_restart", [False, True])
async def test_another_bots_token_for_a_minute_loses_nothing(site, mail, by_restart):
    mail.answer = only_with("ours", Outcome.address_gone("chat not found"))
    async with run_with_people(site, "ana", "ben", channels=with_password("ours")) as daemon:
        await reload(site, daemon, channels=with_password("theirs"))
        for title in ("Died", "Skipped"):
            await daemon.send(title, to=["ana", "ben"])
        assert len((await daemon.get("/v1/status"))["addresses_off"]) == 2
        await daemon.advance(60)
        if not by_restart:
            await reload(site, daemon, channels=with_password("ours"))
    async with site.run(channels=with_password("ours")) as daemon:
        await daemon.send("After", to=["ana", "ben"])
        await replay(daemon)
        titles = ("After", "Died", "Skipped")
        assert sorted(got(mail)) == [(who, title) for who in ("ana@", "ben@") for title in titles]


async def test_a_try_later_on_replaced_settings_moves_to_the_new_ones(site, mail):
    mail.answer = only_with("right", Outcome.try_later("450"))
    async with run_with_people(site, channels=with_password("wrong")) as daemon:
        await daemon.send("Hello", to="ana")
        await reload(site, daemon, channels=with_password("right"))
        for seconds in (5, 10):
            await daemon.advance(seconds)
        assert mail.titles == ["Hello"]


async def test_a_replay_is_probed_at_once_behind_an_open_breaker(site, mail):
    mail.next += [Outcome.rejected("550"), *[FAULT] * 5]
    async with run_with_people(site, channels=with_password("right")) as daemon:
        for number in range(6):
            await daemon.send(str(number), to="ana")
        await replay(daemon)
        assert sorted(mail.titles) == list("012345")
