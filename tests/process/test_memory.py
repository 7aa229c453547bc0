import subprocess
import sys

import pytest

from daemon.catalog.languages import direction_of, locale_of

SERVING = """
import sys
import daemon.cli.root, daemon.cli.serve
daemon.cli.memory_tuning.tune_memory()
import daemon.app, daemon.channels.email, daemon.channels.telegram, daemon.channels.webpush
print(*(name for name, module in sys.modules.items() if module))
import rich.console
"""


def test_serving_loads_no_heavy_module_that_it_does_not_use_yet_plugins_may():
    done = subprocess.run([sys.executable, "-c", SERVING], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    loaded = set(done.stdout.split())
    assert "structlog" in loaded
    assert not loaded & {
        "rich",
        "pygments",
        "jsonschema",
        "markdown_it",
        "greenlet",
        "lxml",
    }


@pytest.mark.parametrize("language", ["en", "pt-BR", "zh-Hant", "ru", "ar", "he", "fi", "xx"])
def test_the_short_way_to_a_direction_agrees_with_the_locale(language):
    assert direction_of(language) == locale_of(language).text_direction
