"""An event as a publisher hands it in, and the limits on it."""

import math
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import to_json

from daemon.attachments.limits import MOST_FILES
from daemon.catalog.links import is_safe_link
from daemon.config.names import AnswerId, ButtonLabel, Name, SubjectType
from daemon.config.values import AnyCase, Language, OneOrMany, PositiveDuration, PrioritySetting
from daemon.model.alert import AlertBatch, AlertReport
from daemon.model.bare_address import BareAddress
from daemon.model.event import BodyFormat, Subject
from daemon.model.file import File
from daemon.model.mailbox import parse_mailbox
from daemon.model.question import MOST_ACTIONS

DEEPEST_JSON = 32
LONGEST_BATCH = 1000
MOST_NAMES = 10_000
LONGEST_BODY = 256_000
_MOST_FIELDS = 100
_BYTES_AN_ALERT = 250


class Request(BaseModel):
    """A request's body. A misspelt field is refused, since ignoring it would lose what it says."""

    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: Any) -> Any:
        """Refuse at once what would give an error for each of thousands of unknown fields."""
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            first = next(name for name in given if name not in cls.model_fields)
            raise ValueError(f"has {len(given):,} fields, such as the unknown {first[:64]!r}")
        return given


def at_most(items: int) -> BeforeValidator:
    """Limit a list or table before its items are checked, each of which could give an error."""

    def check(given: Any) -> Any:
        if isinstance(given, list | dict) and len(given) > items:
            raise ValueError(f"must have at most {items:,} items, not {len(given):,}")
        return given

    return BeforeValidator(check)


def at_most_bytes(size: int) -> AfterValidator:
    """Limit a value that is read for each of many deliveries or inbox rows."""

    def check(given: Any) -> Any:
        if len(to_json(given)) > size:
            raise ValueError(f"is larger than {size:,} bytes as JSON")
        return given

    return AfterValidator(check)


def _check_data(value: Any, depth: int = 1) -> Any:
    if isinstance(value, dict | list):
        if depth > DEEPEST_JSON:
            raise ValueError(f"is nested more than {DEEPEST_JSON} deep")
        for inner in value.values() if isinstance(value, dict) else value:
            _check_data(inner, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("holds a number that JSON does not have")
    return value


def _safe(url: str) -> str:
    if not is_safe_link(url):
        raise ValueError("must be a link to open, not code or data")
    return url


def _with_offset(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise ValueError('needs an offset, such as "Z" or "+01:00"')
    if not 1970 <= moment.year <= 9000:
        raise ValueError("must be between the years 1970 and 9000")
    return moment.astimezone(UTC)


Moment = Annotated[datetime, AfterValidator(_with_offset)]
Link = Annotated[str, Field(max_length=8192), AfterValidator(_safe)]
Data = Annotated[dict[str, Any], AfterValidator(_check_data)]


class SubjectName(Request):
    type: SubjectType
    id: Name

    def to_subject(self) -> Subject:
        return Subject(self.type, self.id)


class AddressEntry(Request):
    """An address that belongs to no recipient."""

    email: Annotated[
        str, Field(max_length=1000), AfterValidator(lambda a: parse_mailbox(a).address)
    ]
    language: Language | None = None


def _name_or_address(given: Any, as_name: ValidatorFunctionWrapHandler) -> Any:
    if not isinstance(given, dict):
        return as_name(given)
    entry = AddressEntry.model_validate(given)
    return BareAddress(entry.email, entry.language).name


Addressee = Annotated[
    Name, WrapValidator(_name_or_address, json_schema_input_type=Name | AddressEntry)
]
"""A name. A bare address becomes one."""


class AlertState(Request):
    key: Name
    status: Annotated[Literal["firing", "resolved"], AnyCase] = "firing"


class InlineFile(Request):
    name: str = Field("", max_length=2000)
    content_type: str | None = Field(None, max_length=2000)
    """Without one, it is judged by the content and the name."""
    content: str
    """In base64."""


class ActionEntry(Request):
    """A link, with `url`, or an answer, with `id`."""

    label: ButtonLabel | None = None
    """An answer may leave it out, and is then shown by its type's label or by its id."""
    url: Link | None = None
    id: AnswerId | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.url) == bool(self.id):
            raise ValueError("needs either a url, for a link, or an id, for an answer")
        if self.url and not self.label:
            raise ValueError("a link needs a label")
        return self


def _distinct_answers(actions: tuple[ActionEntry, ...]) -> tuple[ActionEntry, ...]:
    if len(ids := [action.id for action in actions if action.id]) > len(set(ids)):
        raise ValueError("two answers have the same id")
    return actions


Actions = Annotated[
    tuple[ActionEntry, ...], AfterValidator(_distinct_answers), at_most(MOST_ACTIONS)
]


class Submission(Request):
    """An event as it is handed in. It needs a declared `type`, some text or a file."""

    type: Name | None = None
    title: str | None = Field(None, max_length=10_000)
    body: str | None = Field(None, max_length=LONGEST_BODY)
    format: Annotated[BodyFormat, AnyCase] | None = None
    priority: PrioritySetting | None = None
    url: Link | None = None
    """A whole URL, or a path in the tenant's application."""
    tags: Annotated[tuple[Name, ...], Field(max_length=100), OneOrMany] | None = None
    to: Annotated[tuple[Addressee, ...], Field(max_length=MOST_NAMES), OneOrMany] | None = None
    """Recipients' ids, groups as `group:NAME`, and bare addresses."""
    channels: Annotated[tuple[Name, ...], Field(max_length=100), OneOrMany] | None = None
    payload: Data | None = None
    payload_version: int | None = Field(None, ge=1, lt=2**31)
    actor: Name | None = None
    """The id of the recipient who did it."""
    subject: SubjectName | None = None
    send_at: Moment | None = None
    expire_after: PositiveDuration | None = None
    """How long it may stay queued, such as "10m", if that is less than its channel allows."""
    alert: AlertState | None = None
    replaces: Annotated[str, Field(pattern=r"^[0-9]{1,17}$")] | None = None
    """The id of an earlier event that this one updates."""
    attachments: Annotated[tuple[InlineFile, ...], at_most(MOST_FILES)] | None = None
    actions: Actions | None = None
    """Buttons, in place of its type's."""
    answer_within: PositiveDuration | None = None
    """How long its question stays open, such as "10m". By default, its `expire_after`."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.type or self.has_content or self.resolves):
            raise ValueError("an event needs a title, a body or a declared type")
        if self.alert and self.replaces:
            raise ValueError("an alert updates its own messages; leave `replaces` out")
        return self

    @property
    def resolves(self) -> bool:
        return self.alert is not None and self.alert.status == "resolved"

    @property
    def alert_batch(self) -> AlertBatch | None:
        return AlertBatch([AlertReport(self.alert.key, not self.resolves)]) if self.alert else None

    @property
    def has_content(self) -> bool:
        has_text = (self.title or "").strip() or (self.body or "").strip()
        return bool(has_text or self.attachments or self.stored_files)

    @property
    def stored_files(self) -> tuple[File, ...]:
        return ()

    @property
    def size(self) -> int:
        """Roughly its bytes."""
        texts = len(self.title or "") + len(self.body or "") + sum(map(len, self.to or ()))
        return texts + (len(to_json(self.payload)) if self.payload else 0)


class Uploaded(Submission):
    """A submission whose files are in the store. Only the daemon makes one."""

    files: tuple[InstanceOf[File], ...] = Field((), exclude=True)

    @property
    def stored_files(self) -> tuple[File, ...]:
        return self.files


class Translated(Uploaded):
    """A submission from another product's protocol, with what only those can say."""

    batch: InstanceOf[AlertBatch] | None = None
    gather: float | None = None
    sequence: str | None = None
    shows_tags: bool = False
    age: float = 0.0
    """How long ago its sender handed it in."""

    @property
    def alert_batch(self) -> AlertBatch | None:
        return self.batch

    @property
    def size(self) -> int:
        return super().size + (_BYTES_AN_ALERT * len(self.batch.reports) if self.batch else 0)
