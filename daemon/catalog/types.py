"""The catalog: every declared type, ready to validate and render."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from daemon.catalog.definition import Category, RememberedVersion, TypeDefinition, VersionDefinition
from daemon.catalog.templates import Template
from daemon.model.computing import count_bytes
from daemon.model.event import Event
from daemon.model.question import Action

if TYPE_CHECKING:
    from daemon.catalog.schema import PayloadSchema

_DEFAULT_DEBOUNCE_FACTOR = 4
_ONE_EXPRESSION = re.compile(r"\{\{([^{}]*)\}\}")


class TypeVersion:
    def __init__(self, definition: VersionDefinition, label: Mapping[str, str]) -> None:
        self.definition = definition
        self.label = label
        self.link = Template(definition.link) if definition.link else None
        self.answers = tuple(Action(a.id, id=a.id) for a in definition.actions if a.id)
        self.action_links = {a.url: Template(a.url) for a in definition.actions if a.url}
        self.texts = {
            language: {part: Template(source) for part, source in text}
            for language, text in definition.text.items()
        }

    @cached_property
    def uses_actor(self) -> bool:
        return self._uses("actor")

    @cached_property
    def uses_recipient(self) -> bool:
        return self._uses("recipient")

    def _uses(self, variable: str) -> bool:
        texts = (each for parts in self.texts.values() for each in parts.values())
        templates = filter(None, [self.link, *self.action_links.values(), *texts])
        return any(variable in each.variables for each in templates)

    def check_payload(self, payload: Mapping[str, Any]) -> None:
        """Validate the payload against the schema. Raises `Invalid`, naming the field."""
        # Templates, which come next, go through it without counting.
        count_bytes(len(to_json(payload)))
        if self.definition.payload_schema is not None:
            self._schema.check(payload)

    @cached_property
    def _schema(self) -> "PayloadSchema":
        from daemon.catalog.schema import PayloadSchema

        return PayloadSchema(self.definition.payload_schema or {})


class NotificationType:
    def __init__(
        self, name: str, definition: TypeDefinition, category: Category, layout: Template | None
    ) -> None:
        self.name = name
        self.definition = definition
        self.category = category
        self.layout = layout
        self.audience = None if definition.to is None else [_audience(t) for t in definition.to]
        self.versions = {
            number: TypeVersion(version, definition.label)
            for number, version in {**definition.versions, definition.version: definition}.items()
        }

    @property
    def longest_debounce(self) -> float:
        debounce = self.definition.debounce or 0.0
        return self.definition.debounce_max or debounce * _DEFAULT_DEBOUNCE_FACTOR

    def lets_through(self, payload: Mapping[str, Any]) -> bool:
        """Return whether the payload passes the type's `only_if`."""
        for path, allowed in self.definition.only_if.items():
            value: object = payload
            for key in path.split("."):
                value = value.get(key) if isinstance(value, Mapping) else None
            # In Python, though not in JSON, 1 equals true.
            if not any(
                value == a and isinstance(value, bool) == isinstance(a, bool) for a in allowed
            ):
                return False
        return True


def _audience(source: str) -> Template:
    """Return a template that writes one name a line. A single expression may give a list."""
    if expression := _ONE_EXPRESSION.fullmatch(source.strip()):
        source = (
            f"{{% set found = {expression[1]} %}}"
            "{% for name in (found if found is sequence and found is not string else [found]) %}"
            "{{ name }}\n{% endfor %}"
        )
    return Template(source)


class Catalog:
    def __init__(self, types: Mapping[str, NotificationType], layout: Template) -> None:
        self.types = types
        self.layout = layout
        self._remembered: dict[tuple[str, int], TypeVersion] = {}

    def is_sensitive(self, name: str | None) -> bool:
        declared = self.types.get(name or "")
        return declared is not None and declared.definition.sensitive

    def type_of(self, event: Event) -> NotificationType | None:
        return self.types.get(event.type or "") if event.declared else None

    def is_mandatory(self, event: Event) -> bool:
        declared = self.type_of(event)
        return declared.definition.mandatory if declared else event.mandatory

    def category_of(self, event: Event) -> str | None:
        declared = self.type_of(event)
        return declared.category.key if declared else event.category

    def version_of(self, event: Event) -> TypeVersion | None:
        declared, number = self.type_of(event), event.payload_version or 1
        if declared and number in declared.versions:
            return declared.versions[number]
        return self._remembered.get((event.type or "", number))

    def to_remember(self) -> dict[tuple[str, int], str]:
        """Return every version as JSON for the store, by type and number."""
        fields = VersionDefinition.model_fields.keys() - {"example"}
        return {
            (name, number): to_json(
                version.definition.model_dump(include=fields, by_alias=True)
                | {"label": version.label}
            ).decode()
            for name, declared in self.types.items()
            for number, version in declared.versions.items()
        }

    def recall(self, remembered: Mapping[tuple[str, int], str]) -> None:
        """Load stored versions, as `to_remember` gave them, that are no longer declared."""
        for (name, number), text in remembered.items():
            is_declared = name in self.types and number in self.types[name].versions
            if not is_declared and (name, number) not in self._remembered:
                definition = RememberedVersion.model_validate_json(text)
                self._remembered[name, number] = TypeVersion(definition, definition.label)
