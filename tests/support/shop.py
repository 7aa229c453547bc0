"""The example application, as a process of its own."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path

SHOP = Path(__file__).parents[2] / "examples/embed"
SHOP_TOKEN = "the-shop-token"


@asynccontextmanager
async def example_shop(daemon_url, **env):
    """Its address. It has a bell for ana."""
    env = {"TIDINGS_URL": daemon_url, "TIDINGS_TOKEN": SHOP_TOKEN, "PORT": "0"} | env
    process = await asyncio.create_subprocess_exec(
        sys.executable, SHOP / "app.py", env=env, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield (await process.stdout.readline()).decode().strip()
    finally:
        process.terminate()
        await process.communicate()
