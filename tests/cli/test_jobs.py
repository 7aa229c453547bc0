"""The operator's jobs, by command."""

import json

import pytest

from daemon.channels import Outcome
from daemon.testing.process import write_config
from tests.catalog.support import declare, saying
from tests.support.people import HOUR, got, reload
from tests.support.scripted import scripted, scripted_chat

CSV = "id,name,groups,language,chat,Paid\nann,Ann,members,fr,@ann,yes\nbob,Bob,members,,@bob,no\n"


async def test_people_are_added_changed_listed_and_removed(daemon, tidings):
    added = await tidings("people", "set", "ann", "--address", "chat=@a", "--address", "sms=1")
    assert "Added ann." in added.out
    assert "no channel has the id or type sms" in added.out
    await tidings(
        "people", "set", "ann", "--address", "chat=@ann", "--group", "board", "--inactive"
    )
    await daemon.put("/v1/recipients/ann/preferences", {"news.*": {"chat": False}})
    shown = (await tidings("people", "show", "ann")).words
    assert "State inactive Groups board chat @ann sms 1 Turned off news.* on chat" in shown
    assert (await tidings("people", "set", "ann", "--address", "sms=", "--json")).json[
        "addresses"
    ] == {"chat": "@ann"}
    listed = await tidings("people", "list", "--group", "board", "--json")
    assert [each["id"] for each in listed.json["items"]] == ["ann"]
    assert (await tidings("people", "remove", "ann")).out == "Deleted ann.\n"
    assert "no such recipient" in (await tidings("people", "remove", "ann")).complaint(1)
    assert "config file" in (await tidings("people", "set", "ana", "--name", "A")).complaint(1)
    assert "KIND=ADDRESS" in (await tidings("people", "set", "x", "--address", "y")).complaint(2)


async def test_a_file_is_imported_and_exported(daemon, tidings, tmp_path):
    (file := tmp_path / "club.csv").write_text(CSV + "cleo,,Members,Klingon,,\n")
    refused = await tidings("people", "import", file)
    assert refused.status == 1
    assert [line.split(": ")[2:5] for line in refused.err.splitlines()[1:3]] == [
        ["line 4", "cleo", "language"],
        ["line 4", "cleo", "groups"],
    ]
    assert len((await tidings("people", "import", file, "--json")).json["errors"]) == 2
    tried = await tidings("people", "import", "-", "--dry-run", input=CSV)
    assert "add ann: chat @ann, name Ann, language fr, groups members" in tried.words
    assert "nothing saved. It would be 2 added" in tried.out
    assert "2 added" in (await tidings("people", "import", "-", input=CSV)).out
    await tidings("people", "export", file)
    assert (await tidings("people", "export")).out == file.read_text()
    assert "0 added, 0 changed, 4 unchanged" in (await tidings("people", "import", file)).out


async def test_groups_are_listed_and_changed(daemon, tidings):
    assert "No groups." in (await tidings("groups")).out
    added = await tidings("groups", "add", "board", "ana", "ben", "anna")
    assert "anna is no active person" in added.out
    assert "only in letter case" in (await tidings("groups", "add", "Board", "ana")).out
    await tidings("groups", "delete", "Board")
    await tidings("groups", "remove", "board", "anna")
    assert "board 2 ana, ben" in (await tidings("groups")).words
    for command in (["groups"], ["groups", "list"]):
        assert [each["id"] for each in (await tidings(*command, "--json")).json["items"]] == [
            "board"
        ]
    assert (await tidings("groups", "show", "group:*")).out == "*: ana, ben\n"


async def test_show_prints_what_each_person_got(site, daemon, tidings, chat):
    texts = {"en": {"title": "Dues", "body": "Fee: 10"}, "fr": {"title": "Tarif", "body": "10"}}
    declare(site, {"dues": {"text": texts}})
    await reload(site, daemon)
    await tidings("people", "import", "-", input=CSV)
    chat.answer = Outcome.sent(provider_id="<1@example.org>")
    event = await daemon.send(type="dues", to="group:members", channels="chat")
    shown = (await tidings("events", "show", event)).words
    assert "ann (@ann) chat sent the provider accepted it; text 1; id <1@example.org>" in shown
    assert (
        "Text 1, as it went out (fr): Tarif 10 Text 2, as it went out (en): Dues Fee: 10" in shown
    )
    bobs = (await tidings("events", "show", event, "--recipient", "bob")).out
    assert ("Fee: 10" in bobs, "Tarif" in bobs) == (True, False)


async def test_events_are_found_by_time_and_cancelled(daemon, tidings, chat):
    event = (await tidings("send", "--to", "ana", "--at", "2h", "Reminder")).out.strip()

    async def count(*options):
        return len((await tidings("events", "list", "--json", *options)).json["items"])

    today = (await daemon.get(f"/v1/events/{event}"))["created_at"][:10]
    assert await count("--since", "1h") == await count("--since", today, "--until", today) == 1
    assert await count("--until", "1h") == await count("--since", "2999-01-01") == 0
    assert "--since must be" in (await tidings("events", "list", "--since", "Monday")).complaint(2)
    assert "no such event" in (await tidings("events", "cancel", event, "7")).complaint(1)
    assert (await tidings("events", "cancel", event)).out == "Cancelled 2 deliveries.\n"
    assert "Nothing was waiting" in (await tidings("events", "cancel", event)).out
    await daemon.advance(3 * HOUR)
    assert got(chat) == []


@pytest.mark.parametrize("at", ["2025-12-24T09:00", "2020-01-01"])
async def test_a_time_in_the_past_is_refused(daemon, tidings, at):
    assert "in the past" in (await tidings("send", "--at", at, "Hello")).complaint(2)
    repeat = await tidings("send", "--at", at, "--idempotency-key", "k", "Hello")
    assert "in the past" in repeat.complaint(1)


async def test_a_removed_channel_is_announced_shown_and_moved(site, daemon, tidings, providers):
    providers["chat"].answer = Outcome.try_later("450")
    await daemon.send("Rota", to=["ana", "ben"])
    site.configure(
        channels={"new": scripted_chat()},
        recipients={"ana": {"addresses": {"new": "a"}}, "ben": {}},
    )
    checked = await tidings("check")
    assert "Would remove the channel chat, which has deliveries: 2 queued" in checked.out
    assert "Would remove the address chat of ben" in checked.out
    reloaded = (await tidings("reload")).out
    assert "Removed the channel chat" in reloaded
    assert "chat is removed, but is still draining 2 deliveries" in reloaded
    status = await tidings("status")
    assert " draining 2 " in status.words
    assert "`tidings channels move chat OTHER`" in status.out
    moved = await tidings("channels", "move", "chat", "new")
    assert moved.out == "Moved 1 from chat to new.\n"
    assert "1 left on chat: on new, there is no address" in moved.complaint(1)
    await daemon.settle()
    assert got(providers["new"]) == [("a", "Rota")]


async def test_check_compares_any_file_with_the_daemon_and_changes_nothing(
    site, daemon, tidings, monkeypatch
):
    await tidings("people", "import", "-", input=CSV)
    declare(site, {"dues": saying("Dues")})
    candidate = site.folder / "candidate.toml"
    write_config(
        candidate,
        {
            "server": {"state_dir": "state", "types_dir": "types"},
            "keys": {"other": {"token": {"env": "NOT_SET"}}},
            "channels": {"chat": scripted(enabled=False)},
            "recipients": {"ana": {"addresses": {"chat": "@ana"}, "language": "de"}},
            "routes": [{"types": ["backup.*", "more"], "to": ["group:members"]}],
        },
    )
    monkeypatch.delenv("TIDINGS_CONFIG")
    result = (await tidings("check", candidate, "--no-secrets", "--json")).json
    assert [(each["kind"], each["name"]) for each in result["removes"]] == [
        ("enabled", "chat"),
        ("key", "admin"),
        ("recipient", "ben"),
        ("route", "backup.* to ana"),
    ]
    assert [warning.partition(",")[0] for warning in result["warnings"]] == [
        '"de" is the language of 1 person',
        '"fr" is the language of 1 person',
    ]
    assert (await daemon.stats("chat"))["enabled"]

    site.configure(routes=[])
    dry = await daemon.post("/v1/reload?dry_run=true")
    assert [each["name"] for each in dry["removed"]] == ["backup.* to ana"]
    assert (await daemon.get("/v1/types"))["items"] == []


async def test_check_without_a_daemon_still_warns_of_languages(site, tidings):
    declare(site, {"dues": saying("Dues"), "plain": {}})
    site.configure(recipients={"ana": {"language": "en-GB"}, "ben": {"language": "fr"}})
    result = (await tidings("check", site.path, "--json")).json
    assert result["removes"] is None
    assert result["warnings"] == [
        '"fr" is the language of 1 person, but there is no text.fr in dues; '
        "they get another language"
    ]


async def test_keys_are_listed_with_their_last_use(site, daemon, tidings):
    await reload(site, daemon, keys={"shop": {"token": "new-token", "old_token": "old-token"}})
    await daemon.http.get("/v1/events", headers={"Authorization": "Bearer wrong"})
    listed = await tidings("keys", "list")
    assert "shop publish default never last used never" in listed.words
    assert "refused since the start: 1" in listed.out
    assert "-token" not in json.dumps((await tidings("keys", "list", "--json")).json)
