"""Checks types and layouts at load, for mistakes that would otherwise show only in sending."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from daemon.catalog.email_layout import layout_variables
from daemon.catalog.event_text import RenderContext, declared_text, recipient_variables
from daemon.catalog.formats import UserLocale
from daemon.catalog.languages import Words
from daemon.catalog.links import Site, external_url
from daemon.catalog.templates import Template, TemplateFailure
from daemon.catalog.types import NotificationType, TypeVersion
from daemon.config.problems import unknown
from daemon.config.redaction import describe_error
from daemon.config.settings import ServerSettings
from daemon.model.delivery import INBOX
from daemon.model.errors import Invalid
from daemon.model.event import Event, Subject
from daemon.model.message import Body, Message

Problem = tuple[str, str]
"""A key under the type's table, and what is wrong there."""
Shape = Mapping[str, "Shape"] | None
"""The fields that something has; `None` if it may have any."""

_EXAMPLE_LOCALE = UserLocale("en", "UTC")
_EXAMPLE_SITE = Site("Example", "https://example.org", None)


def example_event(declared: NotificationType, version: int) -> Event:
    answers = declared.versions[version].answers
    return Event(
        id=0,
        created_at=0,
        type=declared.name,
        priority=declared.definition.priority,
        payload=declared.versions[version].definition.example or {},
        payload_version=version,
        declared=True,
        actor="ana",
        subject=Subject("example", "1"),
        actions=answers,
        has_type_actions=True,
    )


def public_url_warning(server: ServerSettings, escalates: bool) -> str | None:
    """Return what messages will lack for want of `server.public_url`, or `None` if nothing."""
    if external_url(server, f"http://{server.listen}"):
        return None
    acknowledging = " and no link to acknowledge an escalation" if escalates else ""
    return (
        f"server.public_url is not set, so messages have no unsubscribe link{acknowledging}, "
        "nor one to answer a question or fetch a large file, and a link that is only a path is "
        "shown as text unless its tenant has a base_url; "
        "set it to the address at which people reach this daemon"
    )


def check_type(declared: NotificationType) -> Iterator[Problem]:
    definition = declared.definition
    if definition.debounce_max and definition.debounce_max < (definition.debounce or 0):
        yield "debounce_max", "is shorter than debounce"
    for number in definition.versions:
        if number >= definition.version:
            yield f"versions.{number}", f"is not older than version = {definition.version}"
    for number, version in declared.versions.items():
        prefix = "" if number == definition.version else f"versions.{number}."
        yield from (
            (prefix + key, cause) for key, cause in _check_version(declared, number, version)
        )
    yield from _check_flags(declared)
    known = _variables(declared.versions[definition.version])
    without_reader = {name: shape for name, shape in known.items() if name != "recipient"}
    for index, template in enumerate(declared.audience or ()):
        yield from _check_template(f"to[{index}]", template, without_reader)
    for path in definition.only_if:
        yield from _check_path("only_if", ("payload", *path.split(".")), known)


def _check_flags(declared: NotificationType) -> Iterator[Problem]:
    """Yield the settings that `immediate` or `sensitive` rules out."""
    definition = declared.definition
    if definition.immediate and not definition.mandatory:
        yield "mandatory", "an immediate type is always mandatory"
    if definition.debounce and (definition.immediate or definition.sensitive):
        yield "debounce", "an immediate or sensitive type goes into no digest"
    if definition.sensitive:
        if definition.actionable or INBOX in (definition.channels or ()):
            key = "actionable" if definition.actionable else "channels"
            yield key, "a sensitive type is not kept in the inbox"
        if any(version.answers for version in declared.versions.values()):
            yield "actions", "a sensitive type takes no answers: their page would show its text"


def check_layout(layout: Template) -> Iterator[Problem]:
    event = Event(id=0, created_at=0)
    message = Message(
        id="", title="Title", body=Body(), events=(event,), created_at=datetime.now(UTC)
    )
    variables = layout_variables(message, _EXAMPLE_SITE, None, Words("en"), _EXAMPLE_LOCALE)
    yield from _check_template("mail_template", layout, dict.fromkeys(variables))


def _check_version(
    declared: NotificationType, number: int, version: TypeVersion
) -> Iterator[Problem]:
    if problems := list(_check_schema(version)) or list(_check_templates(version)):
        yield from problems
        return
    event = example_event(declared, number)
    try:
        version.check_payload(event.payload)
    except Invalid as invalid:
        if version.definition.example is not None:
            yield "example", f"does not fit the schema: {invalid.field}: {invalid}"
        return
    except Exception as error:
        yield "schema", describe_error(error)
        return
    for language in version.texts if version.definition.example is not None else ():
        context = RenderContext(UserLocale(language, "UTC"), "en", _EXAMPLE_SITE, "Ana", {})
        try:
            declared_text(event, version, context)
        except TemplateFailure as failure:
            yield f"text.{language}", f"does not render with the example: {failure}"


def _check_schema(version: TypeVersion) -> Iterator[Problem]:
    if (schema := version.definition.payload_schema) is not None:
        from jsonschema import SchemaError
        from jsonschema.validators import validator_for

        try:
            validator_for(schema).check_schema(schema)
        except SchemaError as error:
            yield (
                "schema" + error.json_path.removeprefix("$"),
                f"not a JSON Schema: {error.message}",
            )
        else:
            for reference in _unresolved_references(schema):
                yield "schema", f"the $ref {reference} points to nothing within this schema"


def _unresolved_references(schema: Mapping[str, Any]) -> Iterator[str]:
    """Yield each `$ref` that does not resolve. The validator finds one only when it is used."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    root = Resource.from_contents(schema, DRAFT202012)
    unseen = [(root, Registry[Any]().resolver_with_root(root))]
    while unseen:
        part, resolver = unseen.pop()
        unseen += [(inner, resolver.in_subresource(inner)) for inner in part.subresources()]
        if isinstance(part.contents, dict) and "$ref" in part.contents:
            try:
                resolver.lookup(part.contents["$ref"])
            except Unresolvable:
                yield part.contents["$ref"]


def _check_templates(version: TypeVersion) -> Iterator[Problem]:
    known = _variables(version)
    if version.link:
        yield from _check_template("link", version.link, known)
    actions = version.definition.actions
    for index, action in enumerate(actions):
        if action.url:
            link = version.action_links[action.url]
            yield from _check_template(f"actions[{index}].url", link, known)
        elif any(earlier.id == action.id for earlier in actions[:index]):
            yield f"actions[{index}].id", "is that of an earlier answer"
    for language, parts in version.texts.items():
        for part, template in parts.items():
            yield from _check_template(f"text.{language}.{part}", template, known)


def _check_template(key: str, template: Template, known: Shape) -> Iterator[Problem]:
    try:
        for path in sorted(template.paths()):
            yield from _check_path(key, path, known)
    except TemplateFailure as failure:
        yield key, str(failure)


def _check_path(key: str, path: tuple[str, ...], shape: Shape) -> Iterator[Problem]:
    for depth, name in enumerate(path, 1):
        if shape is None:
            return
        if name not in shape:
            yield key, unknown(f"variable {'.'.join(path[:depth])}", name, shape)
            return
        shape = shape[name]


def _variables(version: TypeVersion) -> Mapping[str, Shape]:
    return {
        "payload": _shape(version.definition.payload_schema, version.definition.example),
        "actor": dict.fromkeys(["id", "name"]),
        "recipient": dict.fromkeys(recipient_variables(None, _EXAMPLE_LOCALE)),
        "subject": None,
        "tenant": dict.fromkeys(["id", "name", "base_url"]),
    }


def _shape(schema: Any, example: Any) -> Shape:
    """Return the fields that the schema or the example has, or `None` if any is allowed."""
    schema = schema if isinstance(schema, dict) else {}
    example = example if isinstance(example, dict) else {}
    properties = schema.get("properties", {})
    names = {*properties, *schema.get("required", ()), *example}
    if not names or schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "patternProperties"}:
        return None
    return {name: _shape(properties.get(name), example.get(name)) for name in names}
