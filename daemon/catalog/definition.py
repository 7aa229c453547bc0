"""The tables of a type file. docs/types.md explains them."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from daemon.config.names import AnswerId, ButtonLabel, Name, Names
from daemon.config.settings import StepSettings
from daemon.config.values import (
    ExistingFile,
    Language,
    OneOrMany,
    PositiveDuration,
    PrioritySetting,
    Strings,
    Table,
)
from daemon.model.event import Priority
from daemon.model.question import MOST_ACTIONS

_OR_ENGLISH = BeforeValidator(lambda given: {"en": given} if isinstance(given, str) else given)
Label = Annotated[dict[Language, str], _OR_ENGLISH]


class Category(Table):
    key: Name
    label: Label = Field(default_factory=dict)


class Text(Table):
    title: str = Field(min_length=1)
    body: str = ""
    button: str = ""


class ActionDefinition(Table):
    label: Annotated[dict[Language, ButtonLabel], Field(min_length=1), _OR_ENGLISH]
    id: AnswerId | None = None
    url: str | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.url) == bool(self.id):
            raise ValueError("needs either a url, for a link, or an id, for an answer")
        return self


class VersionDefinition(Table):
    """The settings of a type that depend on the shape of its payload."""

    payload_schema: dict[str, JsonValue] | None = Field(None, alias="schema")
    example: dict[str, JsonValue] | None = None
    link: str | None = None
    text: dict[Language, Text] = Field(default_factory=dict)
    actions: tuple[ActionDefinition, ...] = Field((), max_length=MOST_ACTIONS)


class TypeDefinition(VersionDefinition):
    label: Label = Field(default_factory=dict)
    to: Strings | None = None
    channels: Names | None = None
    priority: PrioritySetting = Priority.NORMAL
    only_if: dict[str, Annotated[tuple[Any, ...], OneOrMany]] = Field(default_factory=dict)
    debounce: PositiveDuration | None = None
    debounce_max: PositiveDuration | None = None
    expire_after: PositiveDuration | None = None
    answer_within: PositiveDuration | None = None
    repeat: PositiveDuration | None = None
    cancels: Names = ()
    escalate: tuple[StepSettings, ...] = ()
    immediate: bool = False
    mandatory: bool = Field(default_factory=lambda earlier: earlier.get("immediate", False))
    sensitive: bool = False
    actionable: bool = False
    notify_actor: bool = False
    mail_template: ExistingFile | None = None
    version: int = Field(1, ge=1, lt=2**31)
    versions: dict[Annotated[int, Field(ge=1)], VersionDefinition] = Field(default_factory=dict)


class RememberedVersion(VersionDefinition):
    """A version as stored, so that its events still render once it is removed from the file."""

    label: Label
