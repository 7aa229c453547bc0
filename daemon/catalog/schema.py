"""Checks a payload against a JSON Schema, in bounded time and memory.

Import it on first use: a daemon without types does without these megabytes.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import islice
from typing import Any

from jsonschema import ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for
from referencing import Registry

from daemon.config.problems import dotted
from daemon.model.computing import count_steps
from daemon.model.errors import Invalid

CPU_SECONDS = 5.0
PATTERN_SECONDS = 0.5
_QUICK_PATTERN_SECONDS = 0.002
_STEPS_OF_A_SLOW_PATTERN = 100_000
_ERRORS_A_KEYWORD = 20

_Errors = Iterator[ValidationError]
_running = threading.local()


class PayloadSchema:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        # With `$schema`, a `$ref` to the root would go back to the library's unbounded class.
        rules = {name: value for name, value in schema.items() if name != "$schema"}
        # An empty registry, so that a `$ref` is never fetched from the network.
        self._validator = _bounded(validator_for(schema))(rules, registry=Registry())

    def check(self, payload: Mapping[str, Any]) -> None:
        """Raise `Invalid`, naming the field, if the payload does not fit."""
        _running.deadline = time.thread_time() + CPU_SECONDS
        try:
            error = best_match(self._validator.iter_errors(payload))
        except (TimeoutError, RecursionError):
            raise Invalid("takes too long to check against its type's schema", "payload") from None
        if error:
            path: list[str | int] = ["payload", *error.absolute_path]
            if error.validator == "required":
                path += [key for key in error.validator_value if key not in error.instance][:1]
            raise Invalid(error.message[-300:], dotted(path)[:300])


@cache
def _bounded(draft: type[Validator]) -> Callable[..., Validator]:
    keywords: dict[str, Any] = draft.VALIDATORS | {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": partial(_additional, draft.VALIDATORS["additionalProperties"]),
        "uniqueItems": _unique_items,
    }
    bounded: Callable[..., Validator] = extend(  # type: ignore[no-untyped-call]
        draft, {name: partial(_counted, keyword) for name, keyword in keywords.items()}
    )
    return bounded


def _counted(keyword: Callable[..., _Errors | None], *arguments: Any) -> _Errors:
    _check_time()
    return islice(keyword(*arguments) or (), _ERRORS_A_KEYWORD)


def _check_time() -> None:
    count_steps()
    if time.thread_time() > _running.deadline:
        raise TimeoutError


def _matches(pattern: str, text: str) -> bool:
    """Search with `regex`. Unlike `re`, it has a timeout and lets other threads run."""
    import regex

    _check_time()
    try:
        return bool(regex.search(pattern, text, timeout=_QUICK_PATTERN_SECONDS))
    except TimeoutError:
        count_steps(_STEPS_OF_A_SLOW_PATTERN)
        return bool(regex.search(pattern, text, timeout=PATTERN_SECONDS, concurrent=True))


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> _Errors:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Any, instance: Any, schema: Any) -> _Errors:
    for pattern, inner in patterns.items() if isinstance(instance, dict) else ():
        for name in filter(partial(_matches, pattern), instance):
            yield from validator.descend(instance[name], inner, path=name, schema_path=pattern)


def _additional(
    keyword: Callable[..., _Errors], validator: Any, allowed: Any, instance: Any, schema: Any
) -> _Errors:
    """Hand the library's keyword the names that the patterns match, in place of the patterns."""
    if isinstance(instance, dict) and (patterns := schema.get("patternProperties")):
        matched = (name for name in instance if any(_matches(each, name) for each in patterns))
        schema = {"properties": {*schema.get("properties", ()), *matched}}
    return keyword(validator, allowed, instance, schema)


def _unique_items(validator: Any, is_wanted: bool, instance: Any, schema: Any) -> _Errors:
    """Compare by hash. The library compares every object with every other."""
    if is_wanted and isinstance(instance, list):
        spellings = {json.dumps(_with_whole_numbers(item), sort_keys=True) for item in instance}
        if len(spellings) < len(instance):
            yield ValidationError(f"{instance!r} has non-unique elements")


def _with_whole_numbers(value: Any) -> Any:
    """Return the value with 1 for 1.0, which JSON Schema holds equal."""
    count_steps()
    if isinstance(value, dict):
        return {name: _with_whole_numbers(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_with_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
