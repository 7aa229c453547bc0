"""Plugins that follow the manual pass the suite with only the fixtures that 0.1 asked for."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# The example and the manual's code as released. They are never to be edited.
RELEASE = Path(__file__).with_name("plugin_0_1")

# Each subclass of the manual's plugin uses one more thing that the manual offers.
VARIANTS = """
from daemon.channels import cut_middle

class Variant(GotifyChannel):
    async def post(self, path="message", **fields):
        response = await self.context.http.post(f"{self.settings.url}/{path}", json=fields)
        return outcome_of_response(response)

class Spans(Variant):
    async def send(self, message, address):
        links = [span.url for span in message.body.spans]
        return await self.post(title=message.title, message=message.body.text, links=links)

class Html(Variant):
    async def send(self, message, address):
        body = message.body
        return await self.post(title=message.title, message=body.text, html=body.html)

class Short(Variant):
    async def send(self, message, address):
        return await self.post(title=message.title, message=cut_middle(message.body.plain, 120))

class Buttons(Variant):
    shows_buttons = True

    async def send(self, message, address):
        keys = [(each.label, each.code or each.url) for each in message.buttons]
        fields = {"keys": keys, "status": message.question_status}
        return await self.post(title=message.title, message=message.body.plain, **fields)

class Edits(Variant):
    edits_silently = True

    async def update(self, message, address):
        if message.update.wakes or not message.update.replaces:
            return await self.send(message, address)
        return await self.post("edit", id=message.update.provider_id, text=message.body.plain)

class Files(GotifyChannel):
    sends_files = True

    async def send(self, message, address):
        return await (self.upload if message.attachments else super().send)(message, address)
"""


def code_in(manual):
    """Return the plugin, its tests, and any further blocks of code."""
    plugin, *further, tests = re.findall(r"```python\n(.*?)```", manual.read_text(), re.DOTALL)
    return plugin, tests, *further


def run_plugin_tests(folder, plugin, tests):
    """Run them in a project of their own, with the plugin's entry point, and return the report."""
    (folder / "tidings_gotify.py").write_text(plugin)
    (folder / "test_gotify.py").write_text(tests)
    (metadata := folder / "tidings_gotify-0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: tidings-gotify\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(
        "[tidings.channels]\ngotify = tidings_gotify:GotifyChannel\n"
    )
    command = [sys.executable, "-m", "pytest", "-v", "-rs", "--tb=short", "-p", "no:schemathesis"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def read(folder, *names):
    return [(folder / name).read_text() for name in names]


SOURCES = {
    "example_0_1": read(RELEASE, "tidings_gotify.py.txt", "test_gotify.py.txt"),
    "manual_0_1": code_in(RELEASE / "manual.txt"),
    "example": read(ROOT / "examples/plugin", "tidings_gotify.py", "tests/test_gotify.py"),
    "manual": code_in(ROOT / "docs/plugins.md")[:2],
}


@pytest.mark.parametrize("source", SOURCES)
def test_the_published_plugin_passes_unchanged(tmp_path, source):
    report = run_plugin_tests(tmp_path, *SOURCES[source])
    assert "test_each_file_arrives_whole_or_as_a_link PASSED" in report
    assert "test_each_button_is_shown_or_linked[mixed] PASSED" in report
    assert "test_each_update_arrives_once PASSED" in report


def test_a_plugin_that_uses_more_of_the_manual_passes_and_is_told_of_further_fixtures(tmp_path):
    plugin, tests, with_files = code_in(ROOT / "docs/plugins.md")
    plugin += VARIANTS + textwrap.indent(with_files.replace("def send", "def upload"), "    ")
    tests += "\nimport tidings_gotify\n"
    for name in re.findall(r"class (?!Variant)(\w+)", VARIANTS):
        tests += f"class Test{name}(TestGotify): channel_class = tidings_gotify.{name}\n"
    report = run_plugin_tests(tmp_path, plugin, tests)
    assert "TestFiles::test_no_file_is_ignored PASSED" in report
    assert "TestButtons::test_no_button_is_ignored PASSED" in report
    for fixture in ("arrived_files", "arrived_links", "arrived_edits"):
        assert f"supply the fixture `{fixture}`" in report
