"""The built-in channels use only what a plugin may, and all of that is documented."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import daemon.channels
from daemon.channels.registry import BUILT_IN

ROOT = Path(__file__).parents[2]


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "daemon.relative" if node.level else node.module
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("channel", BUILT_IN)
def test_a_built_in_channel_imports_only_the_public_api_and_itself(channel):
    public = {f"daemon.channels.{name}" for name in daemon.channels.__all__}
    files = (ROOT / "daemon/channels" / channel).rglob("*.py")
    names = {name for path in files for name in imported_names(path)}
    ours = {name for name in names if name.partition(".")[0] == "daemon"}
    outside = {name for name in ours if not name.startswith(f"daemon.channels.{channel}.")}
    assert outside
    assert outside - public == set()


def test_every_public_name_is_documented():
    manual = (ROOT / "docs/plugins.md").read_text()
    assert [name for name in daemon.channels.__all__ if f"`{name}" not in manual] == []


def test_a_daemon_that_only_sends_mail_loads_no_other_channels_libraries():
    code = "import sys, daemon.app, daemon.channels.email; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert {"pywebpush", "requests", "telegram", "apprise", "standardwebhooks"}.isdisjoint(loaded)
