"""The settings of an email channel."""

import ipaddress
import re
import ssl
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PlainValidator,
    model_validator,
)

from daemon.channels import (
    ChannelSettings,
    Duration,
    ExistingFile,
    PositiveDuration,
    Secret,
    ascii_domain,
    parse_mailbox,
)
from daemon.channels.email.oauth_settings import OAuthSettings
from daemon.channels.email.senders import LONGEST_TAG

_USUAL_PORTS = {"starttls": 587, "implicit": 465, "none": 25}


def _host(value: str) -> str:
    host = value.strip()
    try:
        return str(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        # Looser than a mail domain: container names have underscores.
        if not re.fullmatch(r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?", host):
            raise ValueError(
                'must be a name or an IP address alone, like "smtp.example.org"; see also `port`'
            ) from None
    return host if host.isascii() else ascii_domain(host)


def _helo_name(value: str) -> str:
    is_address_literal = re.fullmatch(r"\[(?:[0-9.]+|IPv6:[0-9a-fA-F:.]+)\]", value)
    return value if is_address_literal else ascii_domain(value.strip())


def _mailbox(value: str) -> str:
    parse_mailbox(value)
    return value


def _return_path(value: str) -> str:
    name, address = parse_mailbox(value)
    if name or not address.isascii():
        raise ValueError('must be an ASCII address without a name, like "bounces@example.org"')
    return address


def _certificates(path: Path) -> Path:
    try:
        ssl.create_default_context(cafile=path)
    except ssl.SSLError:
        raise ValueError(f"{path} holds no certificate in PEM form") from None
    return path


def _fingerprint(value: object) -> bytes:
    """Take it as openssl, a browser or Postfix shows it."""
    digits = re.sub(r"(?i)^\s*sha-?256(?: fingerprint)?\s*[=:]|[\s:]", "", str(value))
    if not re.fullmatch("[0-9a-fA-F]{64}", digits):
        raise ValueError("must be the certificate's SHA-256: 64 hex digits, with or without colons")
    return bytes.fromhex(digits)


_Mailbox = Annotated[str, AfterValidator(_mailbox)]
_TlsMode = Annotated[
    Literal["starttls", "implicit", "none"], BeforeValidator(lambda mode: str(mode).strip().lower())
]


class EmailSettings(ChannelSettings):
    host: Annotated[str, AfterValidator(_host)]
    """The SMTP server."""
    port: int | None = Field(None, ge=1, le=65535)
    """By default 587, 465 or 25, as is usual for `tls`."""
    tls: _TlsMode = "starttls"
    """How the connection is encrypted. There is no falling back to plain text."""
    ca_file: Annotated[ExistingFile, AfterValidator(_certificates)] | None = None
    """The authorities to trust in place of the system's."""
    tls_server_name: Annotated[str, AfterValidator(_host)] | None = None
    """The name that the certificate must have, if that is not `host`."""
    tls_fingerprint: Annotated[bytes, PlainValidator(_fingerprint)] | None = None
    """The SHA-256 of the one certificate to trust, whatever its authority, name and dates."""
    username: str = ""
    password: Secret | None = None
    oauth2: OAuthSettings | None = None
    sender: _Mailbox = Field(alias="from")
    """`notify@example.org` or `Name <notify@example.org>`."""
    reply_to: _Mailbox | None = None
    return_path: Annotated[str, AfterValidator(_return_path)] | None = None
    """The envelope sender, to which bounces go; by default the address in `From`."""
    sign_return_path: bool = True
    """Adds the delivery's number and signature to `return_path`, after a `+`."""
    keep_subject: bool = False
    """Gives an update the first mail's subject, without which Gmail starts a new thread."""
    helo_name: Annotated[str, AfterValidator(_helo_name)] | None = None
    """The name given in the greeting; by default the domain of `from`."""
    connect_timeout: PositiveDuration = 30.0
    """The time for connecting and logging in, and again for the commands before each mail."""
    idle_timeout: Duration = 5.0
    """How long an unused connection stays open. A busy Postfix hangs up after ten seconds."""
    mails_per_connection: int = Field(50, ge=1)
    """After so many mails a connection is replaced; sooner, if the server has asked for that."""

    max_mail_size: Annotated[ByteSize, Field(gt=0)] = ByteSize(25 * 10**6)
    """Files that would make a mail larger, or larger than the server says it takes, are linked."""
    concurrency: int = Field(20, ge=1, le=1000)
    timeout: PositiveDuration = 600.0
    """RFC 5321 gives a server ten minutes to accept a mail. Giving up sooner risks a duplicate."""

    @property
    def server_port(self) -> int:
        return self.port or _USUAL_PORTS[self.tls]

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.oauth2 and (self.password or not self.username):
            raise ValueError("with `oauth2`, set `username` to the mailbox, and no `password`")
        if not self.oauth2 and bool(self.username) != (self.password is not None):
            raise ValueError("set both `username` and `password`, or neither")
        return self

    @model_validator(mode="after")
    def _check_room_for_signature(self) -> Self:
        path = self.return_path or ""
        too_long = path.find("@") + LONGEST_TAG > 64 or len(path) + LONGEST_TAG > 254
        if self.sign_return_path and too_long:
            raise ValueError(
                f"to be signed, `return_path` may have {64 - LONGEST_TAG} characters before the @ "
                f"and {254 - LONGEST_TAG} in all; shorten it, or set `sign_return_path = false`"
            )
        return self

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.tls == "none" and (self.tls_fingerprint or self.tls_server_name):
            raise ValueError('`tls_fingerprint` and `tls_server_name` need `tls` other than "none"')
        if self.tls_fingerprint and self.ca_file:
            raise ValueError(
                "set `tls_fingerprint` or `ca_file`: with the first, no authority counts"
            )
        return self
