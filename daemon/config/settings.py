"""The tables of the config file, apart from the channels'. docs/configuration.md explains them."""

import os
import re
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field, PlainValidator, SecretStr

from daemon.config.names import AppScheme, GroupName, Name, Names, TimeZone, TypePatterns
from daemon.config.values import (
    AnyCase,
    Duration,
    ExistingFile,
    Language,
    LocalPath,
    OneOrMany,
    PositiveDuration,
    PrioritySetting,
    Secret,
    Table,
    WebUrl,
)
from daemon.model.access import Role
from daemon.model.event import DEFAULT_TENANT, Priority

_DAY = 86400.0


class HostPort(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _parse_listen(value: object) -> HostPort:
    match = re.fullmatch(r"(?:\[(.+)\]|([^:/]*)):(\d+)", str(value).strip())
    if not match or int(match[3]) > 65535:
        raise ValueError(f'{value!r} is not HOST:PORT, such as "127.0.0.1:8470" or "[::]:8470"')
    return HostPort(match[1] or match[2] or "0.0.0.0", int(match[3]))


def _fits_a_header(token: SecretStr) -> SecretStr:
    if not re.fullmatch("[!-~]+", token.get_secret_value()):
        raise ValueError("must be ASCII without spaces, since it is sent in a header")
    return token


Listen = Annotated[HostPort, PlainValidator(_parse_listen)]


def default_state_dir() -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "tidings"


class ServerSettings(Table):
    listen: Listen = HostPort("127.0.0.1", 8470)
    public_url: WebUrl | None = None
    state_dir: LocalPath = Field(default_factory=default_state_dir)
    name: str = "Tidings"
    language: Language = "en"
    timezone: TimeZone = "UTC"
    types_dir: LocalPath | None = None
    mail_template: ExistingFile | None = None
    shutdown_timeout: Duration = 10.0
    auto_reload: bool = True
    log_format: Annotated[Literal["text", "json"], AnyCase] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"


class RetentionSettings(Table):
    history: PositiveDuration = 30 * _DAY
    dead_letters: PositiveDuration = 14 * _DAY
    read_inbox: PositiveDuration = 90 * _DAY


class WebSettings(Table):
    session_lifetime: PositiveDuration = 30 * _DAY
    link_lifetime: PositiveDuration = _DAY
    allow_origins: Annotated[tuple[WebUrl, ...], OneOrMany] = ()
    trusted_proxies: Annotated[tuple[IPv4Network | IPv6Network, ...], OneOrMany] = ()
    user_header: str = "Remote-User"
    proxy_tenant: Name = DEFAULT_TENANT


class KeySettings(Table):
    token: Annotated[Secret, AfterValidator(_fits_a_header)]
    role: Annotated[Role, AnyCase] = Role.APP
    tenant: Name = DEFAULT_TENANT
    types: TypePatterns | None = None
    to: Names | None = None
    channels: Names | None = None
    max_priority: PrioritySetting = Priority.CRITICAL


class TenantSettings(Table):
    name: str | None = Field(None, max_length=255)
    base_url: WebUrl | None = None
    app_scheme: AppScheme | None = None
    language: Language | None = None


class RecipientSettings(Table):
    tenant: Name = DEFAULT_TENANT
    name: str = ""
    language: Language | None = None
    timezone: TimeZone | None = None
    active: bool = True
    groups: Annotated[tuple[GroupName, ...], OneOrMany] = ()
    addresses: dict[Name, str] = Field(default_factory=dict)


class GroupSettings(Table):
    tenant: Name = DEFAULT_TENANT
    members: Names = ()


class RouteSettings(Table):
    tenant: Name = DEFAULT_TENANT
    types: TypePatterns = ("*",)
    min_priority: PrioritySetting = Priority.LOW
    to: Names | None = None
    channels: Names | None = None
