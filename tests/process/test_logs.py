"""The three forms of a log line."""

import json
import logging
import re
from datetime import datetime

import pytest
import structlog

from daemon.config.redaction import remember_secret
from daemon.config.settings import ServerSettings
from daemon.ops.logs import configure_logging

SECRET = "pass\\phrase \"of 'the' log test"
FORGERY = "x\n2030-01-01 00:00:00 error   forged\r<2>forged\u2028\x1b[2J"


@pytest.fixture
def lines(capsys, monkeypatch):
    """Logs a warning, a library's warning and an exception, each with users' text and a secret."""

    def log(*, journal=False, **settings):
        monkeypatch.delenv("JOURNAL_STREAM", raising=False)
        if journal:
            monkeypatch.setenv("JOURNAL_STREAM", "1:2")
        remember_secret(SECRET)
        configure_logging(ServerSettings(**settings))
        structlog.get_logger().warning("refused", count=2, cause=FORGERY, key=SECRET, raw="\x1b")
        logging.getLogger("library").warning("%s %s", FORGERY, SECRET)
        structlog.get_logger().error("failed", exc_info=ValueError(f"{FORGERY} {SECRET}"))
        written = capsys.readouterr().err
        assert "phrase" not in written
        assert written.replace("\n", "").isprintable()
        return written.splitlines()

    yield log
    monkeypatch.undo()
    configure_logging(ServerSettings())


def test_users_text_cannot_forge_a_text_line(lines):
    written = lines()
    assert re.match(r"[\d-]{10} [\d:]{8} warning refused count=2 cause='x\\n", written[0])
    levels = [line.split()[2] for line in written if re.match(r"\d{4}-", line)]
    assert levels == ["warning", "warning", "error"]


def test_every_journal_line_has_its_records_priority(lines):
    first, second, *error = lines(journal=True)
    assert first.startswith("<4>refused count=2 ")
    assert second.startswith("<4>x ")
    assert {line[:3] for line in error} == {"<3>"}


def test_json_is_one_object_a_line_with_time_level_and_event(lines):
    first, _, error = map(json.loads, lines(log_format="json"))
    assert datetime.fromisoformat(first["time"]).tzinfo
    assert (first["level"], first["event"], first["count"]) == ("warning", "refused", 2)
    assert (first["cause"], first["key"]) == (FORGERY, "[secret]")
    assert error["exception"].startswith("ValueError")
