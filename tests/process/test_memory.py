import re
import subprocess
import sys

import httpx
import pytest

from daemon.catalog.languages import direction_of, locale_of
from daemon.testing.process import DaemonProcess, write_config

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


LIBRARIES = {
    "email": {"aiosmtplib"},
    "telegram": {"telegram", "aiohttp", "httpx"},
    "webpush": {"_cffi_backend", "http_ece", "aiohttp", "httpx"},
}
NOT_UNTIL_USED = {"aiosmtpd", "apprise", "emoji", "inscriptis", "langcodes", "psycopg", "regex"}
CHANNELS = {
    "email": {"host": "127.0.0.1", "port": 1, "from": "tidings@example.org"},
    "telegram": {"token": "1:secret", "api_url": "http://127.0.0.1:1", "receive": False},
}


@pytest.mark.parametrize("kinds", [[], ["email"], ["telegram"]], ids=str)
async def test_the_libraries_of_a_kind_of_channel_load_only_if_it_is_configured(tmp_path, kinds):
    config = {
        "server": {"listen": "127.0.0.1:0", "state_dir": "state"},
        "keys": {"app": {"token": "secret-token"}},
        "recipients": {"ana": {}},
        "channels": {kind: {"type": kind, **CHANNELS[kind]} for kind in kinds},
    }
    write_config(path := tmp_path / "tidings.toml", config)
    async with (
        DaemonProcess(path, {"PYTHONPROFILEIMPORTTIME": "1"}) as daemon,
        httpx.AsyncClient(headers={"Authorization": "Bearer secret-token"}) as client,
    ):
        reply = await client.post(f"{daemon.url}/v1/events", json={"title": "Hi", "to": "ana"})
        assert reply.is_success
    loaded = set(re.findall(r"(?m)^import time:.*\| +(\w+)", "\n".join(daemon.log)))
    wanted = set().union(*(LIBRARIES[kind] for kind in kinds))
    assert bool(loaded & wanted) == bool(kinds)
    assert loaded & (NOT_UNTIL_USED.union(*LIBRARIES.values()) - wanted) == set()


@pytest.mark.parametrize("language", ["en", "pt-BR", "zh-Hant", "ru", "ar", "he", "fi", "xx"])
def test_the_short_way_to_a_direction_agrees_with_the_locale(language):
    assert direction_of(language) == locale_of(language).text_direction
