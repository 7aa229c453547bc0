"""Builds a request's body: the default JSON, or a template whose values are always escaped."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from typing import Any, Self
from urllib.parse import quote_plus

import jinja2
from jinja2 import meta, nodes
from jinja2.runtime import Context

from daemon.channels import (
    Body,
    BoundedSandbox,
    Event,
    Message,
    TooManySteps,
    count_steps,
    cut_middle,
    without_controls,
)

MOST_ITERATIONS = 100_000
LONGEST_BODY = 4_000_000
_WIDEST_INDENT = 8
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def document_of(message: Message) -> dict[str, Any]:
    """Return the fields of the default body."""
    return {
        "id": message.id,
        "type": _newest_event(message).type,
        "title": message.title,
        "body": message.body.plain,
        "url": message.link,
        "acknowledge_url": message.acknowledgement and message.acknowledgement.url,
        "attachments": [
            {"name": a.name, "content_type": a.content_type, "size": a.size, "url": a.local_url}
            for a in message.attachments
        ],
        "actions": [{"id": b.answer, "label": b.label, "url": b.url} for b in message.buttons],
        "question_status": message.question_status or None,
        "priority": message.priority.value,
        "recipient": message.recipient,
        "replaces": update.first_id if (update := message.update) and update.replaces else None,
        "events": [_event_document(event) for event in message.events],
    }


def _newest_event(message: Message) -> Event:
    return max(message.events, key=lambda event: event.id)


def _event_document(event: Event) -> dict[str, Any]:
    return {
        "id": str(event.id),
        "created_at": datetime.fromtimestamp(event.created_at, UTC).isoformat(),
        "tenant": event.tenant,
        "type": event.type,
        "title": without_controls(event.title),
        "body": without_controls(event.body),
        "format": event.format,
        "priority": event.priority.value,
        "alert": event.alert
        and {"status": event.alert.status.value, "keys": [key for key, _ in event.alert.alerts]},
        "url": event.url,
        "tags": list(event.tags),
        "payload": dict(event.payload),
        "payload_version": event.payload_version,
        "actor": event.actor,
        "subject": event.subject._asdict() if event.subject else None,
    }


def _variables(message: Message) -> dict[str, Any]:
    extras = {"html": message.body.html, "payload": dict(_newest_event(message).payload)}
    return document_of(message) | extras


def to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent, default=_simplify)


def _simplify(value: Any) -> object:
    """Convert what a template makes beside JSON's types: a missing field, or an iterator."""
    return None if isinstance(value, jinja2.Undefined) else list(value)


def is_json(content_type: str) -> bool:
    return _media_type(content_type).endswith("json")


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


class _Value(str):
    """The output of one `{{ }}`: its text, and in `json` the same as a whole JSON value."""

    json: str

    @classmethod
    def of(cls, text: str, as_json: str) -> Self:
        value = cls(text)
        value.json = as_json
        return value

    def __str__(self) -> str:
        return self  # Jinja passes all output through `str`, which would drop the mark


@jinja2.pass_context  # or Jinja would fold constant values into the template's text
def _mark(context: object, value: object) -> _Value:
    if isinstance(value, _Value):
        return value
    as_json = to_json(value)
    text = value if isinstance(value, str) else "" if as_json == "null" else as_json
    return _Value.of(text, as_json)


def _tojson_filter(value: object, indent: int | None = None) -> _Value:
    as_json = to_json(value, min(indent, _WIDEST_INDENT) if isinstance(indent, int) else None)
    return _Value.of(as_json, as_json)


class _Environment(BoundedSandbox):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # `payload.items` is an order's items, not the method of a dict.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


_ENVIRONMENT = _Environment(finalize=_mark, undefined=jinja2.ChainableUndefined)
_ENVIRONMENT.filters["tojson"] = _tojson_filter
_ENVIRONMENT.filters["cut_middle"] = lambda value, limit: cut_middle(str(value or ""), limit)


@jinja2.pass_context
def _counted(context: Context, items: Iterable[object]) -> Iterator[object]:
    for item in items:
        count_steps()
        if next(context["_loops"]) >= MOST_ITERATIONS:
            raise OverflowError(f"its loops run more than {MOST_ITERATIONS:,} times")
        yield item


_ENVIRONMENT.filters["_counted"] = _counted


def _with_counted_loops(source: str) -> nodes.Template:
    tree = _ENVIRONMENT.parse(source)
    for loop in list(tree.find_all(nodes.For)):
        loop.iter = nodes.Filter(loop.iter, "_counted", [], [], None, None, lineno=loop.lineno)
    tree.set_environment(_ENVIRONMENT)
    return tree


def _bounded(pieces: Iterable[str]) -> Iterator[str]:
    length = 0
    for piece in pieces:
        count_steps()
        if (length := length + len(piece)) > LONGEST_BODY:
            raise OverflowError(f"it gives more than {LONGEST_BODY:,} characters")
        yield piece


def _fill_json(pieces: Iterable[str]) -> Iterator[str]:
    """Escape each value: as part of a string between quotes, else as a whole JSON value."""
    in_string = False
    for piece in pieces:
        if isinstance(piece, _Value):
            yield to_json(piece)[1:-1] if in_string else piece.json
        else:
            in_string ^= re.sub(r"\\.", "", piece).count('"') % 2 == 1
            yield piece


def _escaper(media_type: str) -> Callable[[str], str]:
    if media_type == "application/x-www-form-urlencoded":
        return lambda text: quote_plus(text, errors="replace")
    if media_type.endswith(("xml", "html")):
        return lambda text: html.escape(_NOT_IN_XML.sub("\ufffd", text))
    if media_type.startswith("text/"):
        return str
    raise ValueError(
        f"values cannot be escaped for {media_type}: `content_type` takes JSON, XML, a form or text"
    )


def _is_unsupported(tag: nodes.Stmt) -> bool:
    """Return whether `tag` is refused. Most load files, or mix text and values inseparably."""
    if isinstance(tag, nodes.For):
        return tag.recursive
    return not isinstance(tag, nodes.Output | nodes.If | nodes.Assign)


class Unrenderable(ValueError):
    """The template raised an error for this message."""


class BodyTemplate:
    """A sandboxed `body_template`, whose values are escaped for its content type."""

    def __init__(self, source: str, content_type: str) -> None:
        self._escape = None if is_json(content_type) else _escaper(_media_type(content_type))
        try:
            self._tree = _ENVIRONMENT.parse(source)
            self._template = _ENVIRONMENT.from_string(_with_counted_loops(source))
        except jinja2.TemplateSyntaxError as error:
            raise ValueError(f"`body_template`, line {error.lineno}: {error.message}") from None
        self.variables = meta.find_undeclared_variables(self._tree)

    def render(self, message: Message) -> str:
        try:
            pieces = list(_bounded(self._template.generate(_variables(message), _loops=count())))
        except TooManySteps:
            raise
        except Exception as error:  # an expression can raise anything
            raise Unrenderable(f"`body_template` failed: {error}") from None
        if escape := self._escape:
            return "".join(escape(p) if isinstance(p, _Value) else p for p in pieces)
        body = "".join(_fill_json(pieces))
        try:
            json.loads(body)
        except json.JSONDecodeError as error:
            raise ValueError(
                f"`body_template` gives no valid JSON, which `content_type` promises: {error}"
            ) from None
        return body

    def check(self) -> None:
        """Raise `ValueError` for what is wrong whatever the event."""
        event = Event(id=1, created_at=0, type="sample", title="Title", body="Body")
        sample = Message(
            id="1", title="Title", body=Body("Body"), events=(event,), created_at=datetime.now(UTC)
        )
        known = _variables(sample)
        if unknown := self.variables - known.keys():
            raise ValueError(f"`body_template` has no {min(unknown)!r}, only {', '.join(known)}")
        if any(map(_is_unsupported, self._tree.find_all(nodes.Stmt))):
            raise ValueError("`body_template` takes only the tags `if`, `for` and `set x = …`")
        with suppress(Unrenderable):  # it may compute with fields that only real payloads have
            self.render(sample)
