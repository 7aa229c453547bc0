import time
from datetime import datetime

import pytest

from daemon.channels import Outcome
from daemon.cli.long_input import LONGEST_BODY
from tests.support.scripted import FAULT


async def sent_event(daemon, ended):
    assert ended.status == 0, ended
    return await daemon.get(f"/v1/events/{ended.out.strip()}")


async def test_every_option_reaches_the_event(daemon, tidings):
    ended = await tidings(
        *("send", "It", "is", "**done**", "--title", "Backup", "--type", "backup.done"),
        *("--to", "ana", "--to", "group:ops", "--channel", "chat", "--priority", "High"),
        *("--link", "https://example.org/b", "--tag", "a", "--tag", "b", "--markdown"),
        *("--payload", '{"size": null}', "--subject", "disk/dev/sda", "--actor", "ben"),
        *("--at", "2040-01-31T09:00+01:00"),
    )
    expected = {
        "body": "It is **done**",
        "title": "Backup",
        "type": "backup.done",
        "to": ["ana", "group:ops"],
        "channels": ["chat"],
        "priority": "high",
        "url": "https://example.org/b",
        "tags": ["a", "b"],
        "format": "markdown",
        "payload": {"size": None},
        "subject": {"type": "disk", "id": "dev/sda"},
        "actor": "ben",
        "send_at": "2040-01-31T08:00:00Z",
    }
    event = await sent_event(daemon, ended)
    assert {name: event[name] for name in expected} == expected


async def test_at_takes_a_delay(daemon, tidings):
    before = time.time()
    event = await sent_event(daemon, await tidings("send", "Later", "--at", "2h"))
    assert before <= datetime.fromisoformat(event["send_at"]).timestamp() - 7200 <= time.time()


@pytest.mark.parametrize(
    ("arguments", "given", "body"),
    [
        ([], b"  one\n\ntwo\n", "  one\n\ntwo"),
        ([], b"caf\xe9 \x00", "caf\ufffd \x00"),
        (["caf\udce9"], b"not read", "caf\ufffd"),
        (["--title", "T"], b"", ""),
        (["--title", "T", "--payload", "{}"], b"not read", ""),
        (["--payload", "{}", "-"], b"read", "read"),
    ],
)
async def test_the_body_is_the_arguments_or_the_input(daemon, tidings, arguments, given, body):
    ended = await tidings("send", *arguments, input=given)
    assert (await sent_event(daemon, ended))["body"] == body


@pytest.mark.parametrize(
    ("filler", "count"), [("x", 3_000_000), ("😀", 999_999), ("\x01", 200_000)]
)
async def test_too_much_input_loses_its_middle_and_says_so(daemon, tidings, filler, count):
    given = f"first{filler * count}last".encode()
    ended = await tidings("send", input=given)
    body = (await sent_event(daemon, ended))["body"]
    assert (body[:5], body[-4:]) == ("first", "last")
    assert body.count("\n[…]\n") == 1
    assert "\ufffd" not in body
    assert "too long" in ended.err


async def test_input_that_just_fits_is_kept_whole(daemon, tidings):
    ended = await tidings("send", input="é" * LONGEST_BODY)
    assert ((await sent_event(daemon, ended))["body"], ended.err) == ("é" * LONGEST_BODY, "")


async def test_a_long_title_and_long_arguments_keep_their_ends(daemon, tidings):
    ended = await tidings("send", "--title", f"A{'x' * 20_000}Z", "A", *["x" * 100_000] * 3, "Z")
    event = await sent_event(daemon, ended)
    for text in (event["title"], event["body"]):
        assert (text[0], text.count("[…]"), text[-1]) == ("A", 1, "Z")


async def test_at_without_an_offset_is_local_time(daemon, tidings, monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "America/Los_Angeles")
            time.tzset()
            ended = await tidings("send", "Later", "--at", "2040-01-31T10:00")
    finally:
        time.tzset()
    assert (await sent_event(daemon, ended))["send_at"] == "2040-01-31T18:00:00Z"


async def test_expire_after_ends_the_retries_early(daemon, tidings, chat):
    chat.answer = FAULT
    ended = await tidings("send", "The code is 4711", "--to", "ana", "--expire-after", "10m")
    event = await sent_event(daemon, ended)
    for _ in range(4):
        await daemon.advance(300)
    assert await daemon.fate(event["id"], channel="chat") == ("dead", "expired")


async def test_an_idempotency_key_sends_once(daemon, tidings, chat):
    again = ("send", "--to", "ana", "--idempotency-key", "clé", "--json")
    first, second = await tidings(*again, "Once"), await tidings(*again, "Once")
    await daemon.settle()
    assert first.json["id"] == second.json["id"]
    assert len(chat.sent) == 1
    assert "Idempotency-Key" in (await tidings(*again, "Other")).complaint(1)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "nothing to send"),
        (["x", "--payload", "{"], 2, "--payload is not valid JSON"),
        (["x", "--payload", "[]"], 2, "must be a JSON object"),
        (["x", "--payload", "@no-such-file"], 2, "cannot read no-such-file"),
        (["x", "--subject", "order"], 2, "TYPE/ID"),
        (["x", "--at", "soon"], 2, "--at must be"),
        (["x", "--at", "99999999999w"], 2, "--at must be"),
        (["x", "--expire-after", "soon"], 2, "--expire-after must be"),
        (["x", "--wait", "--timeout", "long"], 2, "--timeout must be"),
        (["x", "--idempotency-key", "a\nb"], 2, "control character"),
        (["x", "--channel", "chta"], 1, 'the nearest is "chat"'),
    ],
)
async def test_a_mistake_is_one_line_and_sends_nothing(daemon, tidings, arguments, status, cause):
    assert cause in (await tidings("send", *arguments)).complaint(status)
    assert (await daemon.get("/v1/events"))["items"] == []


async def test_wait_reports_each_delivery_once(daemon, tidings):
    ended = await tidings("send", "Hi", "--to", "ana", "--wait")
    assert ended.status == 0
    assert sorted(" ".join(line.split()) for line in ended.out.splitlines()) == [
        "sent chat to ana (@ana): the provider accepted it",
        "sent inbox to ana: it is in the inbox",
    ]


async def test_wait_fails_with_the_providers_answer(daemon, tidings, chat):
    chat.answer = Outcome.rejected("550 no such user")
    ended = await tidings("send", "Hi", "--to", "ana", "--wait")
    assert "1 of 2 deliveries failed" in ended.complaint(1)
    assert "the provider refused this message: 550 no such user" in ended.out


async def test_wait_fails_if_nobody_or_a_misspelt_name_was_addressed(daemon, tidings):
    assert "reached nobody" in (await tidings("send", "Hi", "--wait")).complaint(1)
    ended = await tidings("send", "Hi", "--to", "ana", "--to", "bne", "--wait")
    assert ended.status == 1
    assert "bne: there is no such recipient" in ended.out


async def test_wait_gives_up_at_its_timeout_and_the_delivery_stays(daemon, tidings, chat):
    chat.answer = FAULT
    ended = await tidings("send", "Hi", "--to", "ana", "--wait", "--timeout", "0.2", "--json")
    assert "still under way" in ended.complaint(4)
    assert ended.json["ok"] is False
    await daemon.settle()
    assert await daemon.fate(ended.json["id"], channel="chat") == ("queued", None)


async def test_explain_names_routes_and_reasons_and_sends_nothing(daemon, tidings, chat):
    ended = await tidings("explain", "--type", "backup.failed", "--to", "nobody")
    assert "routes[0] matches" in ended.out
    assert "ana (@ana) chat queued routes[0] it would go" in ended.words
    assert "there is no such recipient" in ended.out
    ended = await tidings("explain")
    assert "routes[0] does not match: it takes only the types backup.*" in ended.out
    assert "reached nobody" in ended.out
    assert (await daemon.get("/v1/events"))["items"] == chat.tries == []
