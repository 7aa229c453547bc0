"""Reads the config file and the environment into one immutable `Config`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from daemon.config.channel import BreakerSettings, RetrySettings
from daemon.config.environment import SECTIONS, merged, read_environment
from daemon.config.feedback import FeedbackSettings
from daemon.config.heartbeat import HeartbeatSettings
from daemon.config.includes import INCLUDE, read_with_includes
from daemon.config.names import GroupName, HeartbeatName, Name, RecipientId
from daemon.config.problems import Source, plain_message, unknown
from daemon.config.server_folders import server_values
from daemon.config.settings import (
    AlertSettings,
    AttachmentSettings,
    GroupSettings,
    KeySettings,
    RecipientSettings,
    RetentionSettings,
    RouteSettings,
    ServerSettings,
    SmtpSettings,
    WebSettings,
)
from daemon.config.tenant import TenantSettings
from daemon.config.validation import ModelT, validate

_WITHOUT_A_FILE: dict[str, Any] = {
    "recipients": {"admin": {"name": "Admin"}},
    "routes": [{"unaddressed": True, "to": ["admin"]}],
}
_NAME: TypeAdapter[str] = TypeAdapter(Name)
_GROUP_NAME: TypeAdapter[str] = TypeAdapter(GroupName)
_HEARTBEAT_NAME: TypeAdapter[str] = TypeAdapter(HeartbeatName)
_RECIPIENT_ID: TypeAdapter[str] = TypeAdapter(RecipientId)


@dataclass(frozen=True)
class Config:
    server: ServerSettings
    retention: RetentionSettings
    attachments: AttachmentSettings
    web: WebSettings
    alerts: AlertSettings
    heartbeats: Mapping[str, HeartbeatSettings]
    smtp: SmtpSettings | None
    keys: Mapping[str, KeySettings]
    tenants: Mapping[str, TenantSettings]
    feedback: Mapping[str, FeedbackSettings]
    recipients: Mapping[str, RecipientSettings]
    groups: Mapping[str, GroupSettings]
    routes: tuple[RouteSettings, ...]
    channel_tables: Mapping[str, Mapping[str, Any]]
    """Not yet validated: only a channel's own class knows its settings."""
    is_empty: bool

    @cached_property
    def address_kinds(self) -> set[str]:
        """The names under which a person's address is used: the channels' ids and types."""
        types = (str(table.get("type")).lower() for table in self.channel_tables.values())
        return {*self.channel_tables, *types}

    @cached_property
    def has_route_actions(self) -> bool:
        return any(route.priority or route.drop for route in self.routes)

    @cached_property
    def has_throttles(self) -> bool:
        return any(route.throttle for route in self.routes)

    @property
    def tenants_named(self) -> set[str]:
        """Every tenant that some table names, with `*` if a key is for all of them."""
        return {
            *self.tenants,
            *(key.tenant for key in self.keys.values()),
            *(person.tenant for person in self.recipients.values()),
            *(group.tenant for group in self.groups.values()),
            *(heartbeat.tenant for heartbeat in self.heartbeats.values()),
            *(route.tenant for route in self.routes),
        }


def read_config(source: Source) -> Config:
    """Read a config. What has a problem is left out or at its default, so checking goes on."""
    written = read_with_includes(source)
    if written is None:
        source.diagnostics.raise_problems()
    document = merged((written or {}) if source.path else _WITHOUT_A_FILE, read_environment(source))
    for key in sorted(document.keys() - set(SECTIONS)):
        source.problem(key, unknown("key", key, [*SECTIONS, INCLUDE]))

    def table(model: type[ModelT], key: str) -> ModelT:
        return validate(source, model, document.get(key, {}), key) or model()

    def named(
        model: type[ModelT], key: str, names: TypeAdapter[str] = _NAME, **defaults: object
    ) -> dict[str, ModelT]:
        valid = {
            name: validate(source, model, merged(defaults, table), f"{key}.{name}")
            for name, table in _named_tables(source, document, key, names).items()
        }
        return {name: settings for name, settings in valid.items() if settings is not None}

    shared = {
        key: document[key]
        for key, model in (("retry", RetrySettings), ("breaker", BreakerSettings))
        if key in document and validate(source, model, document[key], key) is not None
    }
    channels = _named_tables(source, document, "channels", _NAME)
    smtp = document.get("smtp")
    return Config(
        server=table(ServerSettings, "server"),
        retention=table(RetentionSettings, "retention"),
        attachments=table(AttachmentSettings, "attachments"),
        web=table(WebSettings, "web"),
        alerts=table(AlertSettings, "alerts"),
        heartbeats=named(HeartbeatSettings, "heartbeats", _HEARTBEAT_NAME),
        smtp=validate(source, SmtpSettings, smtp, "smtp") if smtp is not None else None,
        keys=named(KeySettings, "keys"),
        tenants=named(TenantSettings, "tenants"),
        feedback=named(FeedbackSettings, "feedback", **shared),
        recipients=named(RecipientSettings, "recipients", _RECIPIENT_ID),
        groups=named(GroupSettings, "groups", _GROUP_NAME),
        routes=_routes(source, document.get("routes", [])),
        channel_tables={name: merged(shared, table) for name, table in channels.items()},
        is_empty=source.path is not None and not written,
    )


def read_state_settings(source: Source, *more: str) -> ServerSettings | None:
    """Read only `server.state_dir` and `more`, so that a command works despite other errors."""
    return validate(source, ServerSettings, server_values(source, "state_dir", *more), "server")


def _named_tables(
    source: Source, document: Mapping[str, Any], key: str, names: TypeAdapter[str]
) -> dict[str, dict[str, Any]]:
    section = document.get(key, {})
    if not isinstance(section, dict) or not all(isinstance(t, dict) for t in section.values()):
        source.problem(key, f"each needs a table with a name of its own: [{key}.NAME]")
        return {}
    for name in section:
        try:
            names.validate_python(name)
        except ValidationError as error:
            source.problem(f"{key}.{name!r}", plain_message(error.errors()[0]))
    return section


def _routes(source: Source, tables: object) -> tuple[RouteSettings, ...]:
    if not isinstance(tables, list):
        source.problem("routes", "each route starts with [[routes]], in double brackets")
        return ()
    routes = (validate(source, RouteSettings, t, f"routes[{i}]") for i, t in enumerate(tables))
    # A placeholder keeps the numbers of the later routes right in what is reported of them.
    return tuple(route or RouteSettings(types=()) for route in routes)
