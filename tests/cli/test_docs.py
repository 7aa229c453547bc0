"""The pages and the alert rules keep up with the commands and the metrics."""

import re
from pathlib import Path

import pytest
import typer.main

from daemon.channels import Outcome
from daemon.cli import app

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
