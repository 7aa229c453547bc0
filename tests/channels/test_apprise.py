import asyncio
import importlib
import json
import logging
import re
import sys

import pytest
from apprise import NotifyFormat
from apprise.plugins.custom_json import NotifyJSON
from pydantic import ValidationError

from daemon.channels import OutcomeKind, Priority
from daemon.channels.apprise import AppriseChannel, AppriseSettings
from daemon.channels.apprise.settings import service_at
from daemon.channels.apprise.text import title_and_body
from daemon.testing.harness import make_message, open_channel
from daemon.testing.webhook import WebhookStandIn


@pytest.fixture
async def first():
    async with WebhookStandIn() as service:
        yield service


@pytest.fixture
async def second():
    async with WebhookStandIn() as service:
        yield service


def url_of(service):
    return f"json://user:pass-0123@127.0.0.1:{service.port}{service.path}"


@pytest.fixture
async def channel(first, second):
    async with open_channel(AppriseChannel, {"urls": [url_of(first), url_of(second)]}) as channel:
        yield channel


def labels(urls):
    return list(AppriseSettings.model_validate({"urls": urls}).urls)


async def test_each_url_is_an_address_with_a_breaker_of_its_own(channel, first, second):
    assert channel.own_addresses() == ("json", "json-2")
    assert channel.breaker_key("json") != channel.breaker_key("json-2")
    message = make_message(link="https://example.org/1", priority=Priority.CRITICAL)
    assert (await channel.send(message, "json-2")).kind is OutcomeKind.SENT
    document = second.received[0].json
    assert (document["title"], document["type"]) == ("Backup finished", "failure")
    assert document["message"] == "42 files were saved.\n\nhttps://example.org/1"
    assert first.requests == 0


def test_labels_come_from_the_scheme_or_the_operator_and_never_from_a_credential(monkeypatch):
    monkeypatch.setenv("CHAT_URL", "form://127.0.0.1/one")
    assert labels("json://127.0.0.1/old-token") == labels("json://127.0.0.1/mended") == ["json"]
    assert labels({"env": "CHAT_URL"}) == ["form"]
    assert labels(["json://127.0.0.1/a", {"env": "CHAT_URL"}]) == ["json", "form"]
    assert labels({"ops": "json://127.0.0.1/a", "dev": {"env": "CHAT_URL"}}) == ["ops", "dev"]


async def test_an_address_that_is_no_label_is_never_used_as_a_url(channel, first):
    with pytest.raises(ValueError, match="json, json-2"):
        channel.check_address(url_of(first))
    outcome = await channel.send(make_message(), url_of(first))
    assert outcome.kind is OutcomeKind.REJECTED
    assert first.path not in outcome.detail + channel.breaker_key(url_of(first))
    assert first.requests == 0


async def test_a_title_alone_arrives_and_a_derived_one_is_not_repeated(channel, first):
    await channel.send(make_message("Only this", ""), "json")
    await channel.send(make_message("Start", "Start and end", title_is_derived=True), "json")
    texts = [(request.json["title"], request.json["message"]) for request in first.received]
    assert texts == [("", "Only this"), ("", "Start and end")]


@pytest.mark.parametrize("text_format", ["text", "html", "markdown"])
@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"body_maxlen": 2000, "overflow_amalgamate_title": True},
        {"body_maxlen": 160, "title_maxlen": 0},
        {"body_max_line_count": 2},
    ],
    ids=["json", "like Discord", "like SMS", "like Kodi"],
)
async def test_a_text_is_cut_in_the_middle_to_its_services_limits(
    first, monkeypatch, limits, text_format
):
    for name, value in limits.items():
        monkeypatch.setattr(NotifyJSON, name, value)
    body = "START\n" + "a <line> of *the* log.\n" * 15_000 + "FATAL"
    message = make_message(f"From {'x' * 300} TO", body, link="https://example.org/1")
    urls = f"{url_of(first)}?format={text_format}"
    async with open_channel(AppriseChannel, {"urls": urls}) as channel:
        await channel.send(message, "json")
    assert len(first.received[0].json["message"]) <= NotifyJSON.body_maxlen
    text = "{title} {message}".format(**first.received[0].json).replace("\\", "")
    assert re.fullmatch(r".*From.*….*TO.*START.*….*FATAL.*https://example.org/1", text, re.S)


@pytest.mark.parametrize("options", ["", "?format=html", "?format=markdown", "?e2ee=yes"])
@pytest.mark.parametrize("line", ['a "line" of the log\n', "🎉" * 20])
def test_matrix_whose_limit_is_in_bytes_keeps_the_end(options, line):
    service = service_at(f"matrixs://user:pass@127.0.0.1/#room{options}")
    title, body = title_and_body(make_message(body=line * 20_000 + "FATAL"), service)
    # What Apprise would send; nothing is.
    [call] = service._build_send_calls(body=body, title=title, body_format=NotifyFormat.TEXT)
    assert "FATAL" in call["body"]
    assert 2 * len(json.dumps(call["body"], ensure_ascii=False).encode()) < 60_000


async def test_a_link_that_leaves_no_room_gives_way_to_a_mark(first, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 160)
    async with open_channel(AppriseChannel, {"urls": url_of(first)}) as channel:
        await channel.send(make_message(link="https://example.org/" + "x" * 200), "json")
    assert first.received[0].json["message"] == "42 files were saved.\n\n[…]"


async def test_a_url_that_asks_for_splitting_gets_the_whole_text(first):
    async with open_channel(AppriseChannel, {"urls": f"{url_of(first)}?overflow=split"}) as channel:
        await channel.send(make_message(body="a" * 40_000), "json")
    assert "".join(request.json["message"] for request in first.received) == "a" * 40_000


async def test_a_digest_is_split_for_the_smallest_service(channel, first):
    urls = [url_of(first), f"discord://{'1' * 18}/{'a' * 64}"]
    with_discord = AppriseChannel(AppriseSettings(urls=urls), channel.context)
    assert channel.digest_bytes == 20_000
    assert 1000 < with_discord.digest_bytes <= 1500


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (400, OutcomeKind.REJECTED),
        (401, OutcomeKind.CHANNEL_FAULT),
        (429, OutcomeKind.THROTTLED),
        (503, OutcomeKind.CHANNEL_FAULT),
    ],
)
async def test_concurrent_failures_each_report_their_own_answer(
    channel, first, second, status, kind
):
    first.answer_next(status, "room is archived")
    second.answer_next(500, "disk is full")
    one, two = await asyncio.gather(
        channel.send(make_message(), "json"), channel.send(make_message(), "json-2")
    )
    assert (one.kind, one.uncertain) == (kind, False)
    assert str(status) in one.detail
    assert ("room is archived" in one.detail, "disk is full" in one.detail) == (True, False)
    assert ("room is archived" in two.detail, "disk is full" in two.detail) == (False, True)


async def test_no_part_of_a_url_reaches_an_outcome_or_the_log(channel, first, caplog):
    caplog.set_level(logging.DEBUG)
    first.answer_next(403, f"{first.path} is closed to pass-0123")
    refused = await channel.send(make_message(), "json")
    await first.stop()
    down = await channel.send(make_message(), "json")
    assert "is closed to" in refused.detail
    assert "Connection refused" in down.detail
    assert not down.uncertain
    # pytest also listens to loggers that pass nothing on, as Apprise's now does.
    assert not logging.getLogger("apprise").propagate
    logged = [record.getMessage() for record in caplog.records if record.name != "apprise"]
    for secret in (first.path.rpartition("/")[2], "pass-0123"):
        assert secret not in f"{refused} {down} {logged}"


@pytest.mark.parametrize(
    ("urls", "reason"),
    [
        (["json://127.0.0.1/", "nosuch://PRIVATE"], r"urls\.1\n.*does not accept"),
        ("PRIVATE", "does not accept"),
        ("json://127.0.0.1/PRIVATE json://127.0.0.1/b", "several URLs"),
        ([], "at least 1"),
    ],
)
def test_a_bad_url_is_refused_at_load_without_being_quoted(urls, reason):
    with pytest.raises(ValidationError, match=reason) as refusal:
        labels(urls)
    assert "PRIVATE" not in str(refusal.value)


def test_without_the_library_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    monkeypatch.delitem(sys.modules, "daemon.channels.apprise")
    with pytest.raises(ImportError, match="`apprise` extra"):
        importlib.import_module("daemon.channels.apprise")
