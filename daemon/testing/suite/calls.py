"""Calls a channel as the daemon does, but leaves its outcomes unredacted."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from inspect import isawaitable, iscoroutinefunction
from typing import Any

import pytest

from daemon.channels import Channel, Message, Outcome, OutcomeKind, describe_error, upload_seconds
from daemon.queue.recording import MOST_PARTS


async def deliver(
    channel: Channel[Any],
    message: Message,
    address: str,
    on_outcome: Callable[[Outcome], object] = lambda outcome: None,
) -> Outcome:
    """Make one attempt, part after part, and return its last outcome."""
    method = channel.update if message.update and has_own_update(channel) else channel.send
    for _ in range(MOST_PARTS):
        on_outcome(outcome := await call(channel, method, message, address))
        if outcome.kind is not OutcomeKind.PARTLY_SENT:
            return outcome
        message = replace(message, progress=outcome.progress or message.progress)
    pytest.fail(f"still partly sent after {MOST_PARTS} parts")


async def call(
    channel: Channel[Any], method: Callable[..., Any], message: Message, address: str
) -> Outcome:
    """Call one of the channel's methods once. An exception or a timeout is a channel fault."""
    try:
        async with asyncio.timeout(channel.settings.timeout + upload_seconds(message.attachments)):
            if iscoroutinefunction(method):
                outcome = await method(message, address)
            else:
                outcome = await channel.context.run_blocking(method, message, address)
                outcome = await outcome if isawaitable(outcome) else outcome
    except Exception as error:
        return Outcome.channel_fault(describe_error(error))
    assert isinstance(outcome, Outcome), f"a send must return an Outcome, not {outcome!r}"
    return outcome


def has_own_update(channel: Channel[Any]) -> bool:
    return type(channel).update is not Channel.update


# pytest explains a failed assert only in test modules, so the suite's say it themselves.
def expect(outcome: Outcome, *kinds: OutcomeKind) -> None:
    assert outcome.kind in kinds, f"expected {' or '.join(kinds)}, got {outcome}"
