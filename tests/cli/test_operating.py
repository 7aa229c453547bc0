import pytest

from daemon.channels import Outcome
from daemon.testing.telegram import TelegramStandIn
from tests.support.scripted import FAULT, scripted

HOSTILE = "[bold]x[/nope] :smile: \x1b]0;t\x07\x9b2J\u202e\r!"


async def test_status_shows_what_needs_attention(daemon, site, tidings, chat):
    chat.next.append(Outcome.address_gone("blocked"))
    await daemon.send("Gone", to="ben")
    await daemon.send("Unrouted")
    chat.answer = FAULT
    for _ in range(5):
        await daemon.send("Waits", to="ana")
    site.configure(typo={})
    await tidings("reload")
    ended = await tidings("status")
    assert ended.status == 0
    for words in (
        "failing 5 0 0 1",
        "chat: last error: the provider is down",
        "failed, and changed nothing",
        "typo: unknown key",
        "reached nobody (tidings explain): 1",
        "@ben on chat: blocked",
    ):
        assert words in ended.words


async def test_status_fails_when_a_worker_has_stopped(daemon, tidings):
    daemon.services.dispatchers.by_channel["chat"].is_done = True
    ended = await tidings("status")
    assert ended.status == 1
    assert "Trouble: the worker for" in ended.out


async def test_show_says_who_got_it_who_did_not_and_why(daemon, tidings, chat):
    await daemon.put("/v1/recipients/ben/preferences", {"*": False})
    chat.answer = Outcome.channel_fault("535 bad login", hint="check the password")
    event_id = await daemon.send("Hi", type="a.b", body="One\ntwo", to=["ana", "ben", "cy"])
    ended = await tidings("events", "show", event_id)
    assert "    One\n    two\n" in ended.out
    for words in (
        "ana inbox sent it is in the inbox",
        "chat queued it waits for another try: 535 bad login (check the password)",
        "skipped the recipient has turned it off",
        "skipped there is no such recipient",
    ):
        assert words in ended.words
    assert "no such event" in (await tidings("events", "show", "1?x#y")).complaint(1)


async def test_show_fetches_every_page_of_deliveries(daemon, tidings, monkeypatch):
    monkeypatch.setattr("daemon.api.routes.history.DELIVERIES_SHOWN", 1)
    event_id = await daemon.send("Hi", to=["ana", "ben"])
    shown = await tidings("events", "show", event_id, "--json")
    assert len({delivery["id"] for delivery in shown.json["deliveries"]}) == 4


async def test_list_filters_and_pages(daemon, tidings):
    assert (await tidings("events", "list")).out == "No events.\n"
    await daemon.send("First", to="ben")
    await daemon.send("Second", type="backup.done")
    newest = await tidings("events", "list", "-n", 1)
    assert "2 sent backup.done: Second" in newest.words
    for options in (newest.out.split()[-2:], ["--recipient", "ben"], ["--search", "irs"]):
        listed = await tidings("events", "list", "--json", *options)
        assert [event["title"] for event in listed.json["items"]] == ["First"]


async def test_nobodys_text_is_markup_or_steers_the_terminal(daemon, tidings, chat):
    chat.answer = Outcome.rejected(HOSTILE)
    event_id = await daemon.send(HOSTILE, body=HOSTILE, payload={"x": HOSTILE}, to="ana")
    for line in (
        ["events", "list"],
        ["events", "show", event_id],
        ["events", "show", event_id, "--json"],
        ["dead", "list"],
        ["channels", "test", "chat", "--to", "ana"],
        ["send", "Hi", "--to", "ana", "--wait"],
        ["status", "--socket", HOSTILE],
    ):
        ended = await tidings(*line)
        assert "[bold]x[/nope] :smile:" in ended.out + ended.err, line
        assert (ended.out + ended.err).replace("\n", "").isprintable(), line


async def test_dead_letters_are_listed_replayed_and_purged(daemon, tidings, chat):
    chat.answer = Outcome.rejected("554 no")
    for title in ("One", "Two", "Three"):
        await daemon.send(title, to="ana")
    chat.answer = None
    assert "the provider refused this message: 554 no" in (await tidings("dead", "list")).out
    three, two, _ = (each["id"] for each in (await tidings("dead", "list", "--json")).json["items"])
    assert "say which" in (await tidings("dead", "purge")).complaint(2)
    assert await tidings("dead", "replay", three) == (0, "Replayed 1.\n", "")
    assert await tidings("dead", "purge", two) == (0, "Purged 1.\n", "")
    assert "named no dead letter" in (await tidings("dead", "replay", two)).complaint(1)
    assert (await tidings("dead", "replay", "--channel", "chat", "--json")).json["replayed"] == 1
    await daemon.settle()
    assert chat.titles == ["Three", "One"]
    assert (await tidings("dead", "list")).out == "No dead letters.\n"


async def test_a_replay_that_leaves_some_fails(daemon, site, tidings, chat):
    chat.answer = Outcome.rejected("554 no")
    await daemon.send("One", to="ana")
    site.configure(channels={"chat": scripted(queue_limit=0)})
    await tidings("reload")
    assert "1 left" in (await tidings("dead", "replay", "--all")).complaint(1)


async def test_pause_holds_a_channel_until_resume(daemon, tidings, chat):
    await tidings("channels", "pause", "chat")
    await daemon.send("Waits", to="ana")
    assert "paused 1 0 0 0" in (await tidings("channels", "list")).words
    assert (await tidings("channels", "resume", "chat", "--json")).json["ok"]
    await daemon.settle()
    assert chat.titles == ["Waits"]
    assert 'the nearest is "chat"' in (await tidings("channels", "pause", "cat")).complaint(1)


async def test_reset_closes_the_breaker(daemon, tidings, chat):
    chat.next.extend([FAULT] * 5)
    for _ in range(5):
        await daemon.send("Waits", to="ana")
    assert (await daemon.stats("chat"))["breaker"] == "open"
    await tidings("channels", "reset", "chat")
    assert (await daemon.stats("chat"))["breaker"] == "closed"


async def test_a_channel_test_gives_the_providers_answer_and_a_hint(daemon, tidings, chat):
    chat.next.append(Outcome.channel_fault("535 bad login", hint="check the password"))
    line = ("channels", "test", "chat", "--address", "@cy")
    failed = "@cy: channel fault: 535 bad login\n  Hint: check the password\n"
    assert await tidings(*line) == (1, failed, "")
    assert (await tidings(*line)).status == 0
    assert [each.address for each in chat.sent] == ["@cy"]


async def test_discover_finds_a_telegram_chat(site, tidings):
    async with TelegramStandIn() as bot, site.run(channels={"tg": bot.settings}):
        line = ("channels", "discover", "tg", "--config", site.path)
        assert "write to the bot" in (await tidings(*line)).out
        bot.write(-1001234, "hello", name="Ops room")
        words = (await tidings(*line)).words
    assert "-1001234" in words
    assert "Ops room" in words


async def test_reload_reports_warnings_restarts_and_every_problem(daemon, site, tidings):
    assert await tidings("reload") == (0, "Reloaded.\n", "")
    site.configure(server={"listen": "localhost:0"}, routes=[{}])
    ended = await tidings("reload")
    assert ended.status == 0
    assert "routes[0]: reaches nobody" in ended.out
    assert "Restart the daemon for server.listen" in ended.out
    site.configure(typo={}, routes=[{"channels": ["gone"], "to": "ana"}])
    ended = await tidings("reload")
    assert (ended.status, ended.out.count("Problem: ")) == (1, 2)


@pytest.mark.parametrize(("who", "pages"), [("ana", "app"), ("--console", "admin")])
async def test_login_prints_only_a_link(daemon, tidings, who, pages):
    [link] = (await tidings("login", who)).out.split()
    assert link.startswith(f"{daemon.url}/{pages}/login/")
    assert (await tidings("login", who, "--json")).json.keys() == {"url"}


async def test_login_needs_one_known_person(daemon, tidings):
    assert "no such recipient" in (await tidings("login", "cy")).complaint(1)
    assert "either" in (await tidings("login")).complaint(2)
    assert "either" in (await tidings("login", "ana", "--console")).complaint(2)


async def test_why_says_what_each_channel_had_for_someone_and_audit_who_acted(daemon, tidings):
    missed = await daemon.send("Not hers", channels="inbox", to="group:nobody")
    await daemon.put("/v1/recipients/cleo", {"name": "Cleo Roy"})
    event = await daemon.send("Hello", to="cleo")
    lines = (await tidings("why", "cleo")).out
    assert "skipped   chat: there is no address for this channel" in lines
    assert "names group:nobody, which does not include cleo" in lines
    assert (
        "there is no address" in (await tidings("events", "show", event, "--recipient", "roy")).out
    )
    shown = await tidings("events", "show", missed, "--recipient", "cleo")
    assert "does not include cleo" in shown.complaint(1)
    await tidings("channels", "pause", "chat")
    newest = (await tidings("audit")).out.splitlines()[1]
    assert newest.split()[2:] == ["(control", "socket)", "command", "channel.pause", "chat"]
