"""Lists the catalog's types in a language, and previews one on every channel."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from daemon.catalog.checks import example_event
from daemon.catalog.languages import translated
from daemon.catalog.message_links import Identity
from daemon.catalog.render_inputs import ChannelFormat, Content
from daemon.catalog.renderer import Renderer
from daemon.catalog.signing import Signer
from daemon.catalog.templates import TemplateFailure
from daemon.config.problems import unknown
from daemon.config.redaction import describe_error
from daemon.loading import Setup, format_of
from daemon.model.computing import TooManySteps, count_bytes
from daemon.model.delivery import INBOX, Delivery
from daemon.model.errors import Invalid, NotFound
from daemon.model.recipient import Recipient, RenderData, Tenant

# Fixed, so that two previews differ only where the type does.
_EXAMPLE_TIME = datetime(2026, 1, 1, 12, tzinfo=UTC).timestamp()


class CategoryView(BaseModel):
    key: str
    label: str


class TypeView(BaseModel):
    type: str
    label: str
    category: CategoryView
    version: int
    languages: list[str]
    channels: list[str] | None
    debounce_seconds: float | None
    cancels: list[str]
    mandatory: bool
    immediate: bool
    sensitive: bool
    actionable: bool
    payload_schema: dict[str, Any] | None
    example: dict[str, Any] | None


class Preview(BaseModel):
    channel: str
    language: str
    title: str
    text: str
    html: str | None


def list_types(setup: Setup, language: str | None) -> list[TypeView]:
    wanted = (language or setup.config.server.language, setup.config.server.language)
    return [
        TypeView(
            type=name,
            label=translated((definition := declared.definition).label, *wanted) or name,
            category=CategoryView(
                key=declared.category.key,
                label=translated(declared.category.label, *wanted) or declared.category.key,
            ),
            version=definition.version,
            languages=list(definition.text),
            channels=None if definition.channels is None else list(definition.channels),
            debounce_seconds=definition.debounce,
            cancels=list(definition.cancels),
            mandatory=definition.mandatory,
            immediate=definition.immediate,
            sensitive=definition.sensitive,
            actionable=definition.actionable,
            payload_schema=definition.payload_schema,
            example=definition.example,
        )
        for name, declared in setup.catalog.types.items()
    ]


def preview_type(
    setup: Setup, name: str, language: str | None, payload: Mapping[str, Any] | None = None
) -> list[Preview]:
    """Render the type for each channel, with `payload` or its example. It needs no daemon."""
    declared = setup.catalog.types.get(name)
    if declared is None:
        raise NotFound(unknown(f"type {name}", name, setup.catalog.types))
    event = example_event(declared, declared.definition.version)
    event = replace(
        event, created_at=_EXAMPLE_TIME, payload=event.payload if payload is None else payload
    )
    server = setup.config.server
    renderer = Renderer(
        setup.catalog, server, Identity("preview", Signer(""), f"http://{server.listen}")
    )
    recipient = Recipient(event.tenant, "ben", "Ben", language)
    content = Content([event], recipient, RenderData(Tenant(event.tenant), {"ana": "Ana"}, {}))
    previews = []
    for channel in (INBOX, *setup.channels):
        instance = setup.channels.get(channel)
        delivery = Delivery(0, event.tenant, event.id, channel, recipient.id)
        channel_format = format_of(instance) if instance else ChannelFormat()
        try:
            message = channel_format.fit(renderer.message(delivery, content, channel_format))
        except TemplateFailure as failure:
            raise Invalid(f"the template fails: {failure}", "payload") from None
        text = "\n".join(filter(None, [message.title, message.body.plain, message.link]))
        count_bytes(message.size)
        try:
            text = instance.channel.preview(message) if instance else text
        except TooManySteps:
            raise
        except Exception as error:
            text = f"The channel has no preview: {describe_error(error)}"
        html = message.letter.html if message.letter else None
        previews.append(
            Preview(
                channel=channel,
                language=message.language,
                title=message.title,
                text=text,
                html=html,
            )
        )
    return previews
