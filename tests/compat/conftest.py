import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest

from tests.compat.support import KEYS
from tests.support.scripted import scripted


@pytest.fixture
def provider(providers):
    return providers["out"]


@pytest.fixture
def run(site):
    """A daemon that sends everything over `out`. Its `.sender` is a client without credentials."""

    @asynccontextmanager
    async def start(**tables):
        usual = {
            "keys": KEYS,
            "channels": {"out": scripted(to=["desk"])},
            "routes": [{"channels": ["out"]}],
        }
        async with (
            site.run(**usual | tables) as daemon,
            httpx.AsyncClient(base_url=daemon.url, trust_env=False, verify=False) as daemon.sender,
        ):
            yield daemon

    return start


@pytest.fixture
def execute(tmp_path):
    """Runs a program to its end, with a home of its own and none of our variables."""

    async def execute(*arguments, stdin=b"", env=None):
        process = await asyncio.create_subprocess_exec(
            *map(str, arguments),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env={"HOME": str(tmp_path), **(env or {})},
        )
        try:
            output, _ = await asyncio.wait_for(process.communicate(stdin), 60)
        except TimeoutError:
            process.kill()
            raise
        return process.returncode, output.decode()

    return execute
