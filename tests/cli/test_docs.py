"""The pages and the alert rules keep up with the commands and the metrics."""

import re
from pathlib import Path

import pytest
import typer.main

from daemon.channels import Outcome
from daemon.cli.root import app
from tests.support import manual

ROOT = Path(__file__).parents[2]


@pytest.fixture
async def metrics(daemon, chat):
    chat.next.append(Outcome.rejected("no"))
    await daemon.send("Dies and arrives", to=["ana", "ben"])
    return (await daemon.http.get("/metrics")).text


async def test_every_metric_in_the_alert_rules_is_exported(metrics):
    rules = (ROOT / "examples/prometheus-alerts.yml").read_text()
    used = set(re.findall(r"tidings_\w+", rules))
    assert used
    assert used <= set(re.findall(r"(?m)^tidings_\w+", metrics))


async def test_the_page_lists_the_metrics_that_are_exported(metrics):
    listed = re.findall(r"(?m)^\| `(tidings_\w+)", (ROOT / "docs/monitoring.md").read_text())
    exported = re.findall(r"# TYPE (tidings_\w+)", metrics)
    assert set(listed) == {name for name in exported if not name.endswith("_created")}


def test_the_page_names_every_command():
    page = (ROOT / "docs/cli.md").read_text()
    commands = typer.main.get_command(app).commands
    assert [name for name in commands if f"tidings {name}" not in page] == []


@pytest.fixture(scope="module")
def parse():
    """Puts a command line through the real parser, and runs nothing."""

    def disarm(command):
        command.callback = None
        for each in getattr(command, "commands", {}).values():
            disarm(each)

    disarm(root := typer.main.get_command(app))

    def complaint_about(words):
        try:
            root.main(words[1:], "tidings", standalone_mode=False)
        except Exception as error:
            return error.format_message()
        return ""

    return complaint_about


def test_every_command_in_a_code_block_parses(parse):
    found = [words for page in manual.PAGES for words in manual.commands(page, "tidings")]
    assert len(found) > 50
    assert [(words, parse(words)) for words in found if parse(words)] == []


def test_every_command_in_the_text_parses(parse):
    """The text may leave out a subcommand, an argument or an option's value."""
    wrong = [
        (page.name, span, complaint)
        for page in manual.PAGES
        for span in re.findall(r"`(tidings [^`]+)`", manual.prose(page))
        for words in manual.calls_in(re.sub(r"[][…]", "", span), "tidings")
        if (complaint := parse(words)) and not re.search("^Usage|^Missing|requires an", complaint)
    ]
    assert wrong == []


def test_a_wrong_command_does_not_parse(parse):
    assert "No such option" in parse(["tidings", "channels", "test", "mail", "--too", "ana"])
    assert "No such command" in parse(["tidings", "channels", "tset"])
