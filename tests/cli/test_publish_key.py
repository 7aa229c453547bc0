"""The commands with a key of the default role, which sees states and no text."""

import pytest

from daemon.channels import Outcome
from daemon.cli.client import Client

TOKEN = "Acron0123456789"
TEXT_FIELDS = ("title", "body", "payload", "url", "tags", "note", "actor", "subject", "detail")


@pytest.fixture
async def as_cron(daemon, site, tidings):
    site.configure(keys={"cron": {"token": TOKEN}})
    await daemon.post("/v1/reload")
    return lambda *arguments: tidings(*arguments, "--url", daemon.url, "--token", TOKEN)


async def test_no_command_shows_it_stored_text(as_cron, chat):
    chat.answer = Outcome.rejected("550 refused: private")
    text = ("private", "--title", "private", "--tag", "private", "--payload", '{"a": "private"}')
    sent = await as_cron("send", *text, "--to", "ana", "--wait", "--json")
    assert "1 of 2 deliveries failed" in sent.complaint(1)
    shown = [sent]
    for line in (("events", "list"), ("events", "show", sent.json["id"]), ("dead", "list")):
        shown += [await as_cron(*line), await as_cron(*line, "--json")]
    assert [each.status for each in shown] == [1, 0, 0, 0, 0, 1, 1]
    assert [each for each in shown if "private" in each.out + each.err] == []


@pytest.mark.parametrize("replacement", [{}, dict.fromkeys(TEXT_FIELDS)], ids=["absent", "null"])
async def test_the_commands_need_no_text_from_the_api(as_cron, monkeypatch, replacement):
    def without_text(value):
        if isinstance(value, dict):
            kept = {k: without_text(v) for k, v in value.items() if k not in TEXT_FIELDS}
            return kept | (replacement if "id" in value else {})
        return list(map(without_text, value)) if isinstance(value, list) else value

    get = Client.get
    monkeypatch.setattr(Client, "get", lambda *a, **k: without_text(get(*a, **k)))
    assert "reached nobody" in (await as_cron("send", "Hi", "--wait")).complaint(1)
    sent = await as_cron("send", "Hi", "--to", "ana", "--wait", "--json")
    assert sent.status == 0
    assert "ana chat sent" in (await as_cron("events", "show", sent.json["id"])).words
    assert "2 sent" in (await as_cron("events", "list")).words
