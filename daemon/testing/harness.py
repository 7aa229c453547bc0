"""Builds channels and messages without a daemon."""

import hashlib
import itertools
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any, TypeVar

from daemon.attachments import metadata
from daemon.catalog.markup import markdown_body, text_body
from daemon.channels import Attachment, Button, Channel, ChannelContext, Event, Message, Priority
from daemon.model.attachment import FileReader
from daemon.model.file import File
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


def make_attachment(name: str = "report.txt", content: bytes = b"All is well.\n") -> Attachment:
    """Return a file for `make_message(attachments=(…,))`."""

    async def chunks(file: File) -> AsyncIterator[bytes]:
        yield content

    file = make_file(name, content)
    url = f"https://notify.example.org/app/files/{file.id}/file"
    return Attachment(file, Button(name, url), url, FileReader(chunks))


def make_file(name: str, content: bytes) -> File:
    """Return what the daemon would record of an upload without a declared type."""
    digest, image_type = hashlib.sha256(content).hexdigest(), metadata.image_type_of(content)
    content_type = metadata.clean_type("", name, image_type)
    return File(digest[:32], name, content_type, len(content), digest, image_type)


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
