"""Whatever goes wrong with one row ends that row's delivery, and nothing else."""

import errno

import pytest

from daemon.channels import Outcome
from daemon.queue.recording import MOST_PARTS
from tests.support.people import HOUR, got, replay, run_with_people, start_quiet_hours
from tests.support.scripted import scripted, scripted_chat

BROKEN = ("dead", "internal_error")
NESTED = f"![{'*' * 2000}a{'*' * 2000}](https://example.org/a.png)"


@pytest.fixture
def mail(providers):
    return providers["mail"]


def damage(site, event_id):
    """Make an event unreadable, and return a function that mends it."""
    [(document,)] = site.query(f"SELECT document FROM events WHERE id = {event_id}")
    site.execute(f"UPDATE events SET document = '{{' WHERE id = {event_id}")
    return lambda: site.execute(f"UPDATE events SET document = '{document}' WHERE id = {event_id}")


async def assert_well(daemon):
    await daemon.settle()
    for path in ("/healthz", "/v1/events", "/v1/dead-letters", "/v1/recipients/ana/inbox"):
        await daemon.get(path)


async def test_markdown_that_is_nested_too_deep_arrives_as_it_was_written(site, mail):
    async with run_with_people(site) as daemon:
        await start_quiet_hours(daemon, "ana")
        await daemon.send("Deep", body=NESTED, format="markdown", to="ana")
        await daemon.send("Plain", to="ana")
        await daemon.advance(3 * HOUR)
        await assert_well(daemon)
        assert (await daemon.get("/v1/recipients/ana/inbox"))["items"][1]["body"] == NESTED
    assert sorted(title for _, *titles in got(mail) for title in titles) == ["Deep", "Plain"]


async def test_a_queued_one_dies_alone_and_can_be_replayed_once_it_is_mended(site, mail):
    async with run_with_people(site) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        _, bad, _ = [await daemon.send(title, to="ana") for title in "abc"]
        mend = damage(site, bad)
        await daemon.post("/v1/channels/mail/resume")
        await assert_well(daemon)
        [letter] = await daemon.deliveries(bad, channel="mail")
        assert (letter["status"], letter["reason"]) == BROKEN
        assert letter["detail"].startswith("ValueError: EOF while parsing")
        assert (await replay(daemon))["left"] == 1
        mend()
        await replay(daemon)
    assert got(mail) == [("ana@", title) for title in "acb"]


async def test_a_held_one_dies_alone_and_reaches_the_inbox_by_a_replay(site, mail):
    async with run_with_people(site) as daemon:
        later = daemon.clock.now() + 60
        _, bad, _ = [await daemon.send(title, to="ana", send_at=later) for title in "abc"]
        mend = damage(site, bad)
        await daemon.advance(60)
        await assert_well(daemon)
        assert got(mail) == [("ana@", "a"), ("ana@", "c")]
        assert await daemon.fate(bad, channel="inbox", recipient="ana") == BROKEN
        mend()
        await replay(daemon)
        assert await daemon.fate(bad, channel="inbox", recipient="ana") == ("sent", "stored")


@pytest.mark.parametrize("is_queued", [False, True])
async def test_the_rest_of_a_digest_goes(site, mail, is_queued):
    async with run_with_people(site) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        await start_quiet_hours(daemon, "ana")
        *_, bad = [await daemon.send(title, to="ana") for title in "abcd"]
        await daemon.advance(3 * HOUR * is_queued)
        damage(site, bad)
        await daemon.post("/v1/channels/mail/resume")
        await daemon.advance(3 * HOUR)
        await assert_well(daemon)
        assert await daemon.fate(bad, channel="mail") == BROKEN
    assert got(mail) == [("ana@", "a", "b", "c")]


@pytest.mark.parametrize(
    "profile", ["{", '{"quiet_hours":"0:00-23:59","timezone":"Gone","addresses":{"mail":"bo@"}}']
)
async def test_a_bad_person_costs_the_rest_of_an_audience_nothing(site, mail, profile):
    async with run_with_people(site, "ana", "bo", "cy") as daemon:
        site.execute(f"UPDATE recipients SET profile = '{profile}' WHERE id = 'bo'")
        event = await daemon.send("Hi", to=["ana", "bo", "cy"], channels=["mail"])
        await assert_well(daemon)
        assert await daemon.fate(event, recipient="bo") == BROKEN
        mended = {"addresses": {"mail": "bo@"}, "quiet_hours": "off", "timezone": None}
        await daemon.put("/v1/recipients/bo", mended)
        await replay(daemon)
    assert got(mail) == [("ana@", "Hi"), ("cy@", "Hi"), ("bo@", "Hi")]


async def test_a_step_that_cannot_be_read_stops_no_other_escalation(site, mail):
    routes = [{"types": "alert", "to": [], "escalate": [{"after": "1m", "to": "ana"}]}]
    async with run_with_people(site, routes=routes) as daemon:
        bad, _ = [await daemon.send(title, type="alert") for title in "ab"]
        site.execute(f"UPDATE escalations SET targets = '[' WHERE event_id = {bad}")
        await daemon.advance(60)
        await assert_well(daemon)
        [letter] = (await daemon.get("/v1/dead-letters"))["items"]
    assert (letter["event_id"], letter["reason"]) == (bad, "internal_error")
    assert got(mail) == [("ana@", "b")]


async def test_an_expansion_that_cannot_be_read_stops_no_other(site, mail):
    async with run_with_people(site) as daemon:
        bad = await daemon.send("a", to=[])
        site.execute(
            f"""INSERT INTO expansions (id, turn, tenant, event_id, step, targets, avoid, node)
                VALUES (1, 1, 'default', {bad}, 0, '[', '[]', '')"""
        )
        await daemon.send("b", to=["ana", *map(str, range(100))])
        await assert_well(daemon)
        assert await daemon.fate(bad) == BROKEN
    assert got(mail) == [("ana@", "b")]


async def test_a_queue_row_without_its_delivery_is_removed(site, mail):
    async with run_with_people(site) as daemon:
        await daemon.post("/v1/channels/mail/pause")
        bad, _ = [await daemon.send(title, to="ana") for title in "ab"]
        site.execute(f"DELETE FROM deliveries WHERE event_id = {bad}")
        await daemon.post("/v1/channels/mail/resume")
        await assert_well(daemon)
    assert (got(mail), site.query("SELECT * FROM queue")) == ([("ana@", "b")], [])


async def test_a_fallback_that_fails_stops_no_other(site, mail, providers):
    channels = {"chat": scripted_chat(fallback="mail"), "mail": scripted()}
    async with run_with_people(site, channels=channels) as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"mail": "ana@", "chat": "1"}})
        await daemon.post("/v1/channels/chat/pause")
        bad, _ = [await daemon.send(title, to="ana", channels=["chat"]) for title in "ab"]
        damage(site, bad)
        providers["chat"].answer = Outcome.rejected("no")
        await daemon.post("/v1/channels/chat/resume")
        await assert_well(daemon)
    assert got(mail) == [("ana@", "b")]


async def test_a_result_that_cannot_be_recorded_ends_only_its_own(site, mail, monkeypatch):
    monkeypatch.setattr("daemon.store.channels.Addresses.move", lambda *_: 1 / 0)
    mail.next += [Outcome.sent(new_address="x"), Outcome.try_later("450", new_address="x")]
    async with run_with_people(site) as daemon:
        batch = [{"title": title, "to": "ana", "channels": "mail"} for title in "abc"]
        ids = (await daemon.post("/v1/events/batch", batch))["ids"]
        await assert_well(daemon)
        fates = [await daemon.fate(each) for each in ids]
    assert fates == [("sent", "accepted"), BROKEN, ("sent", "accepted")]


async def test_a_fault_in_rendering_is_a_dead_letter_that_says_so(site, monkeypatch):
    monkeypatch.setattr("daemon.catalog.event_text.markdown_body", lambda *_, **__: 1 / 0)
    async with run_with_people(site) as daemon:
        event = await daemon.send("Hi", body="*a*", format="markdown", to="ana")
        [letter] = await daemon.deliveries(event, channel="mail", reason="internal_error")
        assert letter["detail"] == "ZeroDivisionError: division by zero"
        assert (await daemon.get("/v1/recipients/ana/inbox"))["items"][0]["body"] == "*a*"


async def test_a_message_that_never_runs_out_of_parts_is_ended(run, provider, monkeypatch):
    assert MOST_PARTS > 100, "Telegram's max_parts must fit"
    monkeypatch.setattr("daemon.queue.recording.MOST_PARTS", 5)
    provider.answer = Outcome.partly_sent(progress="more")
    async with run() as daemon:
        assert await daemon.fate(await daemon.send("Endless")) == ("dead", "rejected")
    assert provider.tried_titles.count("Endless") == 5


@pytest.mark.parametrize("where", ["channel", "rendering"])
async def test_a_shortage_on_this_machine_kills_nothing(run, provider, monkeypatch, where):
    def fail(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    async with run(retry={"attempts": 1}) as daemon:
        with monkeypatch.context() as patch:
            provider.answer = fail
            if where == "rendering":
                patch.setattr("daemon.catalog.renderer.Renderer.words", fail)
            event = await daemon.send("Hello")
            for _ in range(6):
                await daemon.advance(2)
            assert (await daemon.http.get("/healthz")).status_code == 503
            assert "Too many open files" in (await daemon.get("/v1/status"))["troubles"][0]
            provider.answer = None
        await daemon.advance(2)
        assert await daemon.fate(event) == ("sent", "accepted")
        await daemon.get("/healthz")
