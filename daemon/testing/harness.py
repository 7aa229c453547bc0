"""Builds channels and messages without a daemon."""

import itertools
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any, TypeVar

from daemon.catalog.markup import markdown_body, text_body
from daemon.channels import Channel, ChannelContext, Event, Message, Priority
from daemon.model.message import Letter

ChannelT = TypeVar("ChannelT", bound=Channel[Any])

_CREATED_AT = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
_ids = itertools.count(1)


def make_message(
    title: str = "Backup finished",
    body: str = "42 files were saved.",
    *,
    markdown: bool = False,
    **fields: Any,
) -> Message:
    """Return a message as the daemon would render it. `fields` are those of `Message`."""
    event = Event(
        id=next(_ids),
        created_at=_CREATED_AT.timestamp(),
        title=title,
        body=body,
        format="markdown" if markdown else "text",
        priority=fields.get("priority", Priority.NORMAL),
        url=fields.get("link"),
    )
    rendered = markdown_body(body, str) if markdown else text_body(body)
    defaults: dict[str, Any] = {
        "id": f"{event.id}-test",
        "events": (event,),
        "created_at": _CREATED_AT,
        "letter": Letter(rendered.plain, f"<html><body>{rendered.html}</body></html>"),
    }
    return Message(title=title, body=rendered, **defaults | fields)


@asynccontextmanager
async def open_channel(
    channel_class: type[ChannelT],
    settings: Mapping[str, Any],
    context: ChannelContext | None = None,
) -> AsyncIterator[ChannelT]:
    """Build and start a channel from its config table, and close it afterwards."""
    context = context or ChannelContext("test")
    channel = channel_class(channel_class.settings_model.model_validate(settings), context)
    try:
        await channel.start()
        yield channel
    finally:
        await channel.close()
        await context.close()
