"""The tables of the config file, apart from the channels'. docs/configuration.md explains them."""

import re
import ssl
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, ByteSize, Field, PlainValidator, SecretStr, model_validator
from tzlocal import get_localzone_name

from daemon.config.names import (
    Attributes,
    GroupName,
    Name,
    Names,
    QuietHours,
    TimeZone,
    TypePatterns,
)
from daemon.config.paths import default_state_dir
from daemon.config.values import (
    AnyCase,
    Duration,
    ExistingFile,
    Language,
    LocalPath,
    OneOrMany,
    PositiveDuration,
    PrioritySetting,
    Rate,
    Secret,
    Table,
    WebUrl,
    secret_check,
)
from daemon.model.access import Permission, Role
from daemon.model.event import DEFAULT_TENANT, Priority

_DAY = 86400.0


class HostPort(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        with suppress(ValueError):
            return ip_address(self.host).is_loopback
        return self.host == "localhost"

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")


def networks_with(
    host: str, networks: Iterable[IPv4Network | IPv6Network]
) -> list[IPv4Network | IPv6Network]:
    """Return those that a client is in. On an IPv6 socket, an IPv4 client's address is mapped."""
    address = ip_address(host)
    address = getattr(address, "ipv4_mapped", None) or address
    return [network for network in networks if address in network]


def _parse_listen(value: object) -> HostPort:
    match = re.fullmatch(r"(?:\[(.+)\]|([^:/]*)):(\d+)", str(value).strip())
    if not match or int(match[3]) > 65535:
        raise ValueError(f'{value!r} is not HOST:PORT, such as "127.0.0.1:8470" or "[::]:8470"')
    return HostPort(match[1] or match[2] or "0.0.0.0", int(match[3]))


def _fits_a_header(token: SecretStr) -> None:
    if not re.fullmatch("[!-~]+", token.get_secret_value()):
        raise ValueError("must be ASCII without spaces, since it is sent in a header")


def _is_postgresql(url: SecretStr) -> None:
    if not url.get_secret_value().startswith(("postgresql://", "postgres://")):
        raise ValueError("must start with postgresql://; leave it out for SQLite")


def _is_web_url(url: SecretStr) -> None:
    if not re.match(r"https?://[^\s/]\S*\Z", url.get_secret_value()):
        raise ValueError("must be a URL that starts with http:// or https://")


Token = Annotated[Secret, secret_check(_fits_a_header)]
SecretUrl = Annotated[Secret, secret_check(_is_web_url)]
Size = Annotated[ByteSize, Field(gt=0)]
Listen = Annotated[HostPort, PlainValidator(_parse_listen)]


def host_timezone() -> str:
    """Return the zone that `TZ` names, else the system's. A bare container has none: UTC."""
    return get_localzone_name() or "UTC"


class ServerSettings(Table):
    listen: Listen = HostPort("127.0.0.1", 8470)
    public_url: WebUrl | None = None
    forwarded_for_from: Annotated[tuple[IPv4Network | IPv6Network, ...], OneOrMany] = ()
    state_dir: LocalPath = Field(default_factory=default_state_dir)
    spool_dir: LocalPath | None = None
    database: Annotated[Secret, secret_check(_is_postgresql)] | None = None
    lease: Annotated[Duration, Field(ge=1)] = 30.0
    name: str = "Tidings"
    operator: Names | None = None
    language: Language = "en"
    timezone: TimeZone = Field(default_factory=host_timezone)
    types_dir: LocalPath | None = None
    mail_template: ExistingFile | None = None
    shutdown_timeout: Duration = 10.0
    max_fan_out: Size = ByteSize(20 * 10**9)
    ping_url: SecretUrl | None = None
    ping_every: PositiveDuration = 60.0
    auto_reload: bool = True
    log_format: Annotated[Literal["text", "json"], AnyCase] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"


class RetentionSettings(Table):
    history: PositiveDuration = 30 * _DAY
    dead_letters: PositiveDuration = 14 * _DAY
    read_inbox: PositiveDuration = 90 * _DAY
    inbox_attachments: PositiveDuration = 90 * _DAY
    audit_log: PositiveDuration = 365 * _DAY
    feedback: PositiveDuration = 30 * _DAY


class AttachmentSettings(Table):
    max_file_size: Size = ByteSize(15 * 2**20)
    max_event_size: Size = ByteSize(25 * 2**20)
    max_tenant_size: Size = ByteSize(5 * 2**30)
    link_lifetime: PositiveDuration = 30 * _DAY


class AlertSettings(Table):
    stale_after: PositiveDuration = _DAY
    gather: Duration = 2.0
    flap_count: int = Field(3, ge=2, le=1000)
    flap_window: PositiveDuration = 3600.0
    flap_settle: PositiveDuration = 900.0


class WebSettings(Table):
    session_lifetime: PositiveDuration = 30 * _DAY
    link_lifetime: PositiveDuration = _DAY
    allow_origins: Annotated[tuple[WebUrl, ...], OneOrMany] = ()
    trusted_proxies: Annotated[tuple[IPv4Network | IPv6Network, ...], OneOrMany] = ()
    user_header: str = "Remote-User"
    proxy_tenant: Name = DEFAULT_TENANT


def _network(value: object) -> IPv4Network | IPv6Network:
    try:
        return ip_network(str(value).strip())
    except ValueError:
        raise ValueError(
            'must be one address, or a network by its first address, such as "192.168.1.0/24"'
        ) from None


class SmtpSettings(Table):
    """The settings of the SMTP listener. docs/senders.md explains them."""

    listen: Listen | None = None
    tls_listen: Listen | None = None
    cert_file: ExistingFile | None = None
    key_file: ExistingFile | None = None
    allow_plain_login: bool = False
    only_bounces: bool = False
    trusted: dict[Annotated[IPv4Network | IPv6Network, PlainValidator(_network)], Name] = Field(
        default_factory=dict
    )

    @property
    def takes_plain_login(self) -> bool:
        is_local = self.listen is not None and self.listen.is_loopback
        return self.allow_plain_login or (is_local and not self.cert_file)

    def key_trusting(self, host: str) -> str | None:
        """Return the key of the narrowest trusted network that a client is in."""
        networks = networks_with(host, self.trusted)
        return self.trusted[max(networks, key=lambda each: each.prefixlen)] if networks else None

    @cached_property
    def tls(self) -> ssl.SSLContext | None:
        if self.cert_file is None:
            return None
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError:
            raise ValueError(
                "cert_file and key_file must be a PEM certificate and its unencrypted key"
            ) from None
        return context

    @model_validator(mode="after")
    def _allows_a_login(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if not (self.listen or self.tls_listen):
            raise ValueError("set listen, or tls_listen for TLS from the first byte, or both")
        if self.tls_listen and not self.cert_file:
            raise ValueError("tls_listen needs cert_file")
        if self.only_bounces and (self.trusted or self.allow_plain_login):
            raise ValueError("only_bounces lets nobody send: remove trusted and allow_plain_login")
        if not (self.tls or self.takes_plain_login or self.trusted or self.only_bounces):
            raise ValueError(
                "tokens would cross the network unencrypted; set cert_file and key_file, "
                "or allow_plain_login = true; or only_bounces = true, which allows no login"
            )
        return self


class KeySettings(Table):
    token: Token
    old_token: Token | None = None
    role: Annotated[Role, AnyCase] = Role.PUBLISH
    tenant: Name = DEFAULT_TENANT
    types: TypePatterns | None = None
    to: Names | None = None
    channels: Names | None = None
    max_priority: PrioritySetting = Priority.CRITICAL
    bare_addresses: bool | None = None
    strict: bool = False
    rate: Rate | None = None
    burst: int | None = Field(None, ge=1)

    @property
    def tokens(self) -> dict[str, SecretStr]:
        """By the names of their settings."""
        return {"token": self.token} | ({"old_token": self.old_token} if self.old_token else {})

    @property
    def may_name_addresses(self) -> bool:
        """Unless it is said, only a key may that could as well make a person with any address."""
        if self.bare_addresses is None:
            return self.role.may(Permission.MANAGE_PEOPLE) and self.to is None
        return self.bare_addresses

    @model_validator(mode="after")
    def _has_a_rate_for_its_burst(self) -> Self:
        if self.burst and not self.rate:
            raise ValueError('burst needs a rate, such as "100/1m"')
        return self


class RecipientSettings(Table):
    tenant: Name = DEFAULT_TENANT
    name: str = ""
    language: Language | None = None
    timezone: TimeZone | None = None
    quiet_hours: QuietHours | None = None
    critical_breaks_quiet: bool = True
    active: bool = True
    groups: Annotated[tuple[GroupName, ...], OneOrMany] = ()
    addresses: dict[Name, str] = Field(default_factory=dict)
    attributes: Attributes | None = None


class GroupSettings(Table):
    tenant: Name = DEFAULT_TENANT
    members: Names = ()


class StepSettings(Table):
    """One step of `escalate`, on a route or a type."""

    after: PositiveDuration
    to: Names | None = None
    channels: Names | None = None
    if_unread: bool = False


def _reason(value: object) -> object:
    if not (isinstance(value, str) and value.strip()):
        raise ValueError('is the reason that history shows, such as "only the daily report"')
    return " ".join(value.split())


# An empty list would match nothing by logic, and everything by habit.
Conditions = Annotated[
    tuple[Annotated[str, Field(min_length=1, max_length=500)], ...], Field(min_length=1), OneOrMany
]


class RouteSettings(Table):
    tenant: Name = DEFAULT_TENANT
    types: TypePatterns = ("*",)
    min_priority: PrioritySetting = Priority.LOW
    unaddressed: bool = False
    keys: Conditions = ()
    tags: Conditions = ()
    mail_from: Conditions = ()
    mail_to: Conditions = ()
    title: Conditions = ()
    final: bool = False
    priority: PrioritySetting | None = None
    drop: Annotated[str, BeforeValidator(_reason), Field(max_length=500)] | None = None
    to: Names | None = None
    channels: Names | None = None
    throttle: Rate | None = None
    repeat: PositiveDuration | None = None
    escalate: tuple[StepSettings, ...] = ()

    @cached_property
    def content_conditions(self) -> dict[str, tuple[str, ...]]:
        """Those that are set, beside type, priority and audience."""
        names = ("keys", "tags", "mail_from", "mail_to", "title")
        return {name: value for name in names if (value := getattr(self, name))}

    @cached_property
    def sends(self) -> bool:
        """Whether it gives an audience. One that only sets `priority`, or drops, does not."""
        return not (self.priority or self.drop) or self.to is not None or self.channels is not None

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if self.drop and (self.sends or self.priority):
            raise ValueError("a route with `drop` takes no `to`, `channels` or `priority`")
        if not self.sends and (self.throttle or self.escalate):
            raise ValueError("`throttle` and `escalate` need a route with `to` or `channels`")
        if self.drop and not (self.content_conditions or "*" not in self.types):
            raise ValueError("this would drop nearly every event; add a condition such as `title`")
        return self
