import pytest

from daemon.channels import Outcome
from tests.support.scripted import FAULT, scripted, scripted_push
from tests.timing.support import HOUR, add_devices, got, inbox, person

REFUSED = Outcome.rejected("no")
TO_ANA = {"to": "ana", "channels": "chat"}


def channels(**chat):
    return {"chat": scripted(**{"fallback": "mail"} | chat), "mail": scripted(to=["desk"])}


@pytest.fixture(autouse=True)
def chat_falls_back(site, run):
    site.configure(channels=channels(), breaker={"threshold": 1})


async def test_a_death_goes_over_the_fallback_once_whatever_is_replayed(run, chat, mail):
    chat.answer = REFUSED
    async with run() as daemon:
        event = await daemon.send("Hello", **TO_ANA)
        assert await daemon.fate(event, channel="chat") == ("dead", "rejected")
        assert await daemon.fate(event, fallback_from="chat") == ("sent", "accepted")
    async with run() as daemon:
        [dead] = await daemon.deliveries(event, channel="chat")
        await daemon.post("/v1/dead-letters/replay", {"ids": [dead["id"]]})
        await daemon.advance(HOUR)
        assert (len(chat.tries), got(mail)) == (2, [("ana@", ["Hello"])])


@pytest.mark.parametrize(("settings", "patience"), [({}, 120), ({"fallback_after": "10s"}, 10)])
async def test_each_waits_its_time_behind_an_open_breaker_and_is_then_cancelled(
    run, chat, mail, settings, patience
):
    chat.answer = FAULT
    async with run(channels=channels(**settings)) as daemon:
        first = await daemon.send("First", **TO_ANA)
        await daemon.advance(patience - 1)
        await daemon.send("Second", **TO_ANA)
        assert mail.titles == []
        await daemon.advance(1)
        await daemon.advance(0.5)
        assert mail.titles == ["First"]
        assert await daemon.fate(first, channel="chat") == ("cancelled", "fell_back")
        chat.answer = None
        await daemon.post("/v1/channels/chat/reset")
        await daemon.advance(HOUR)
        assert (chat.titles, mail.titles) == (["Second"], ["First"])


async def test_an_outage_outlasts_a_restart(run, chat, mail):
    chat.answer = FAULT
    async with run() as daemon:
        await daemon.send("Hello", **TO_ANA)
        await daemon.advance(100)
    async with run() as daemon:
        await daemon.advance(19)
        assert mail.titles == []
        await daemon.advance(1)
        await daemon.advance(0.5)
        assert mail.titles == ["Hello"]


async def test_waiting_for_a_retry_after_an_outage_has_ended_is_no_reason(run, chat, mail):
    chat.next.append(FAULT)
    async with run() as daemon:
        await daemon.send("First", **TO_ANA)
        await daemon.advance(20)
        chat.answer = Outcome.try_later("greylisted")
        await daemon.send("Second", **TO_ANA)
        await daemon.advance(HOUR)
        assert (chat.titles, mail.titles) == (["First"], [])


@pytest.mark.parametrize("reason", ["preference", "already_used", "no_address"])
async def test_where_the_fallback_is_skipped_the_original_keeps_waiting(run, chat, mail, reason):
    chat.answer = FAULT
    async with run() as daemon:
        addresses = {"chat": "@eve"} | ({} if reason == "no_address" else {"mail": "eve@"})
        await daemon.put("/v1/recipients/eve", {"addresses": addresses})
        await daemon.put("/v1/recipients/eve/preferences", {"*": {"mail": reason != "preference"}})
        over = ["chat", "mail"] if reason == "already_used" else "chat"
        event = await daemon.send("Hello", to="eve", channels=over)
        await daemon.advance(120)
        await daemon.advance(1)
        assert await daemon.fate(event, fallback_from="chat") == ("skipped", reason)
        assert await daemon.fate(event, channel="chat") == ("queued", None)
        chat.answer = None
        await daemon.advance(HOUR)
        assert (chat.titles, len(mail.sent)) == (["Hello"], reason == "already_used")


@pytest.mark.parametrize("answer", [REFUSED, FAULT])
async def test_own_addresses_fall_back_to_the_others_own_once(run, chat, mail, answer):
    chat.answer = answer
    async with run(channels=channels(to=["room", "hall"])) as daemon:
        event = await daemon.send("Hello", channels="chat")
        await daemon.advance(120)
        await daemon.advance(1)
        assert got(mail) == [("desk", ["Hello"])]
        assert await daemon.deliveries(event, status="queued") == []


async def test_a_fallback_may_have_one_of_its_own_such_as_the_inbox(run, chat, mail):
    chat.answer = mail.answer = REFUSED
    async with run(channels=channels() | {"mail": scripted(fallback="inbox")}) as daemon:
        await daemon.send("Hello", **TO_ANA)
        assert [row["title"] for row in await inbox(daemon, "ana")] == ["Hello"]


@pytest.mark.parametrize("answer", [REFUSED, FAULT])
async def test_a_digest_falls_back_as_a_digest(run, chat, mail, answer):
    chat.answer = answer
    async with run(recipients={"ana": person("ana", quiet_hours="11:00-12:00")}) as daemon:
        for title in "AB":
            await daemon.send(title, **TO_ANA)
        for wait in (HOUR, 120, 1):
            await daemon.advance(wait)
        assert got(mail) == [("ana@", ["A", "B"])]
        assert (await daemon.stats("chat"))["queued"] == 0


async def test_a_fallback_keeps_quiet_hours(run, chat, mail):
    chat.answer = FAULT
    people = {"ana": person("ana", quiet_hours="11:01-12:00")}
    async with run(recipients=people, breaker={"threshold": 1, "cooldown": "5m"}) as daemon:
        event = await daemon.send("Hello", **TO_ANA)
        await daemon.advance(120)
        assert await daemon.fate(event, channel="mail") == ("held", "quiet_hours")
        await daemon.advance(HOUR)
        assert mail.titles == ["Hello"]


@pytest.mark.parametrize("titles", ["A", "AB"])
@pytest.mark.parametrize("failing", [["phone"], ["phone", "laptop"]])
async def test_push_falls_back_only_if_no_device_got_it(run, providers, mail, titles, failing):
    providers["push"].answer = lambda t: REFUSED if any(d in t.address for d in failing) else None
    async with run(
        channels={"push": scripted_push(fallback="mail"), "mail": scripted()},
        recipients={"ana": {"addresses": {"mail": "ana@"}, "quiet_hours": "11:00-12:00"}},
    ) as daemon:
        await add_devices(daemon, "service/phone", "service/laptop")
        for title in titles:
            await daemon.send(title, to="ana", channels="push")
        await daemon.advance(HOUR)
        assert got(mail) == ([("ana@", list(titles))] if len(failing) == 2 else [])


async def test_what_was_cancelled_while_being_sent_does_not_fall_back(run, chat, mail):
    chat.hanging = True
    async with run() as daemon:
        event = await daemon.send("Mistake", **TO_ANA)
        await daemon.post("/v1/events/cancel", {"ids": [event]})
        chat.release(REFUSED)
        await daemon.settle()
        assert (await daemon.fate(event), mail.titles) == (("cancelled", "requested"), [])


@pytest.mark.parametrize(
    ("chat_to", "mail_to", "words"),
    [
        ("mail", "chat", "cycle: chat → mail → chat"),
        ("chat", "chat", "cycle: chat → chat"),
        ("mial", "inbox", "mial"),
    ],
)
async def test_a_cycle_or_an_unknown_fallback_is_refused_at_load(
    run, site, chat_to, mail_to, words
):
    async with run() as daemon:
        site.configure(
            channels={"chat": scripted(fallback=chat_to), "mail": scripted(fallback=mail_to)}
        )
        reply = str((await daemon.http.post("/v1/reload")).json())
        assert "channels.chat.fallback" in reply
        assert words in reply


async def test_explain_names_the_fallback(run):
    async with run() as daemon:
        [note] = (await daemon.post("/v1/explain", {"title": "Hello"} | TO_ANA))["notes"]
        assert note == "What dies on chat, or waits 2m behind its open breaker, goes over mail."
