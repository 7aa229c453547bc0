"""The kinds of value a setting can have, written the way people write them."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    SecretStr,
    ValidationInfo,
)

from daemon.config.durations import UNIT_SECONDS, parse_duration
from daemon.config.paths import MissingFile, locate
from daemon.config.redaction import remember_secret
from daemon.model.event import Priority


class Table(BaseModel):
    """A table of the config file."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )


class UnreadSecret(SecretStr):
    """Stands for a secret that `check --no-secrets` has left in its file or variable."""


@dataclass
class ValidationContext:
    """The context of a validation: where relative paths start, and the files named so far."""

    base: Path = Path()
    files: set[Path] = field(default_factory=set)
    reads_secrets: bool = True
    unread: list[object] = field(default_factory=list)
    """The references to secrets that were not followed."""


def _context(info: ValidationInfo) -> ValidationContext:
    return info.context if isinstance(info.context, ValidationContext) else ValidationContext()


def format_duration(seconds: float) -> str:
    for unit in "dhms":
        if seconds >= UNIT_SECONDS[unit]:
            return f"{seconds / UNIT_SECONDS[unit]:.3g}{unit}"
    return f"{seconds * 1000:.0f}ms"


class RateLimit(NamedTuple):
    """So many messages in so many seconds."""

    messages: int
    seconds: float


def _parse_rate(value: object) -> RateLimit:
    if isinstance(value, RateLimit):
        return value
    if match := re.fullmatch(
        r"([1-9]\d{0,14})\s*/\s*([\d.]{0,15})\s*(ms|[smhdw])", str(value).lower().strip()
    ):
        count, length, unit = match.groups()
        if seconds := float(length or 1) * UNIT_SECONDS[unit]:
            return RateLimit(int(count), seconds)
    raise ValueError(f'{value!r} is not a rate; write it like "30/m" or "5/10m"')


def _secret(value: Any, info: ValidationInfo) -> SecretStr:
    match value, _context(info).reads_secrets:
        case {"file": str()} | {"env": str()}, False if len(value) == 1:
            _context(info).unread.append(value)
            return UnreadSecret(sha256(repr(value).encode()).hexdigest())
    return _read_secret(value, info)


def secret_check(check: Callable[[SecretStr], object]) -> AfterValidator:
    """Return a validator for a secret's form, which passes over one that has not been read."""

    def validate(secret: SecretStr) -> SecretStr:
        if not isinstance(secret, UnreadSecret):
            check(secret)
        return secret

    return AfterValidator(validate)


def _read_secret(value: Any, info: ValidationInfo) -> SecretStr:
    match value:
        case SecretStr():
            secret = value.get_secret_value()
        case str() | int():
            secret = str(value)
        case {"file": str(name), **rest} if not rest:
            path = _existing_file(name, info)
            try:
                secret = path.read_text(encoding="utf-8-sig").strip()
            except UnicodeDecodeError:
                raise ValueError(f"{path} is not UTF-8 text") from None
            if not secret:
                raise ValueError(f"{path} is empty")
        case {"env": str(name), **rest} if not rest:
            if not (secret := os.environ.get(name, "").strip()):
                raise ValueError(f"the environment variable {name} is not set")
        case _:
            raise ValueError('a secret is a string, { file = "…" } or { env = "…" }')
    if not secret:
        raise ValueError("must not be empty")
    remember_secret(secret)
    return SecretStr(secret)


def _existing_file(name: str | Path, info: ValidationInfo) -> Path:
    context = _context(info)
    path = locate(context.base, name)
    context.files.add(path)
    try:
        path.open("rb").close()
    except OSError as error:
        raise MissingFile(f"cannot read {path}: {error.strerror}") from None
    return path


def _located(name: Path, info: ValidationInfo) -> Path:
    return locate(_context(info).base, name)


def _web_url(value: str) -> str:
    parts = urlsplit(value.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL that starts with http:// or https://")
    return value.strip().rstrip("/")


def _language(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,3}", value):
        raise ValueError(f'{value[:64]!r} is not a language tag such as "fr" or "pt-BR"')
    language, *rest = re.split("[-_]", value)
    return "-".join([language.lower(), *(p.title() if len(p) == 4 else p.upper() for p in rest)])


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, (str, int)) else value


AnyCase = BeforeValidator(_lower)
"""Marks a choice that may be written `"High"` as well as `"high"`."""
OneOrMany = BeforeValidator(_as_list)
"""Marks a list whose brackets may be left out around a single item."""

Duration = Annotated[float, PlainValidator(parse_duration, json_schema_input_type=str)]
PositiveDuration = Annotated[Duration, Field(gt=0)]
Rate = Annotated[RateLimit, PlainValidator(_parse_rate, json_schema_input_type=str)]
Secret = Annotated[SecretStr, PlainValidator(_secret)]
ExistingFile = Annotated[Path, AfterValidator(_existing_file)]
"""A file that must be readable; editing it triggers a reload."""
LocalPath = Annotated[Path, AfterValidator(_located)]
WebUrl = Annotated[str, Field(max_length=8192), AfterValidator(_web_url)]
Language = Annotated[str, AfterValidator(_language)]
PrioritySetting = Annotated[Priority, AnyCase]
Strings = Annotated[tuple[str, ...], OneOrMany]
