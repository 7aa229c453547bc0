import os
from contextlib import AsyncExitStack

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.programs import require_program

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_MS = 30_000 if os.environ.get("CI") else 15_000


@pytest.fixture(scope="module")
async def browser():
    chromium = require_program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=chromium, args=FLAGS) as browser,
    ):
        yield browser


@pytest.fixture
async def new_page(browser):
    """Each has cookies of its own. A script's error or a breach of a CSP fails the test."""
    errors = []

    def note(message):
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            errors.append(message.text)

    async with AsyncExitStack() as stack:

        async def open_page(**options):
            context = await stack.enter_async_context(await browser.new_context(**options))
            context.set_default_timeout(PATIENCE_MS)
            context.on("weberror", lambda failure: errors.append(failure.error.message))
            context.on("console", note)
            return await context.new_page()

        yield open_page
    assert errors == []


@pytest.fixture
async def page(new_page):
    return await new_page()
