"""Finds the backlogs that will not leave as the config now says, and what can be done."""

import shlex
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel

from daemon.loading import Setup
from daemon.model.delivery import Status
from daemon.model.text import counted
from daemon.queue.dispatchers import Dispatchers
from daemon.store import Store, Transaction


class BacklogState(StrEnum):
    EARLIER_SETTINGS = "earlier_settings"
    DRAINING = "draining"
    """The channel is disabled or removed, and its last settings go on sending."""
    STRANDED = "stranded"
    """The channel is disabled, removed or cannot start, and nothing sends them."""
    PAUSED = "paused"


class Backlog(BaseModel):
    channel: str
    state: BacklogState
    deliveries: int
    advice: str
    """All of this in words, with the commands that stop or move them."""


class _Channel(NamedTuple):
    id: str
    trouble: str | None
    """Why the config gives it no working instance."""
    earlier: Sequence[range]
    """The queue positions that earlier settings send."""


async def find_backlogs(store: Store, setup: Setup, dispatchers: Dispatchers) -> list[Backlog]:
    channels = [
        _Channel(name, _trouble_of(setup, name), each.sender.generations.earlier_positions())
        for name, each in sorted(dispatchers.by_channel.items())
    ]

    def read(tx: Transaction) -> list[Backlog]:
        counts = tx.deliveries.counts_by_status()
        elsewhere = tx.nodes.newer_nodes().channels
        ours = (each for each in channels if each.id not in elsewhere)
        return list(filter(None, (_backlog(tx, each, counts.get(each.id, {})) for each in ours)))

    return await store.read(read)


def _trouble_of(setup: Setup, channel: str) -> str | None:
    if channel not in setup.channels:
        return "is removed"
    if channel in setup.broken:
        return "cannot start"
    return None if setup.enabled(channel) else "is disabled"


def _backlog(tx: Transaction, channel: _Channel, counts: Mapping[str, int]) -> Backlog | None:
    queued, held = counts.get(Status.QUEUED, 0), counts.get(Status.HELD, 0)
    if not (queued or held):
        return None
    is_paused = tx.channels.paused_since(channel.id) is not None
    if channel.trouble and channel.earlier and queued:
        state, count = BacklogState.DRAINING, queued
    elif channel.trouble:
        state, count = BacklogState.STRANDED, queued + held
    elif count := sum(tx.queue.count_in(channel.id, span) for span in channel.earlier):
        state = BacklogState.EARLIER_SETTINGS
    elif is_paused:
        state, count = BacklogState.PAUSED, queued + held
    else:
        return None
    advice = _advice(channel, state, counted(count, "delivery", "deliveries"), is_paused=is_paused)
    return Backlog(channel=channel.id, state=state, deliveries=count, advice=advice)


def _advice(channel: _Channel, state: BacklogState, amount: str, *, is_paused: bool) -> str:
    name, trouble = channel.id, channel.trouble
    pause, resume, reset, move = (
        f"tidings channels {verb} {shlex.quote(name)}"
        for verb in ("pause", "resume", "reset", "move")
    )
    elsewhere = f"To use another channel: `{move} OTHER`"
    match state, is_paused:
        case BacklogState.EARLIER_SETTINGS, False:
            return (
                f"{name} has {amount} still on earlier settings. To use the current ones: "
                f"`{reset}`. To stop sending: `{pause}`"
            )
        case BacklogState.EARLIER_SETTINGS, True:
            return (
                f"{name} is paused, with {amount} from earlier settings. "
                f"`{resume}` sends with the current ones"
            )
        case BacklogState.DRAINING, False:
            return (
                f"{name} {trouble}, but is still draining {amount} with its last settings. "
                f"To stop that: `{pause}`. {elsewhere}"
            )
        case BacklogState.DRAINING, True:
            return (
                f"{name} {trouble} and paused, with {amount} left. To go on draining with its "
                f"last settings: `{resume}`. {elsewhere}"
            )
        case BacklogState.STRANDED, _:
            return f"{name} {trouble}, with {amount} waiting for it. {elsewhere}"
    return f"{name} is paused, with {amount} waiting. To send: `{resume}`"
