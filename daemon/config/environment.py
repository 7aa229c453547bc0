"""Reads `TIDINGS_SERVER__LISTEN` and its like, as tables that override those of the file."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from daemon.config.problems import Source

SECTIONS = (
    "server",
    "retention",
    "attachments",
    "web",
    "alerts",
    "heartbeats",
    "smtp",
    "retry",
    "breaker",
    "keys",
    "tenants",
    "channels",
    "feedback",
    "recipients",
    "groups",
    "routes",
)
"""The top-level keys of a config."""


def read_environment(source: Source) -> dict[str, Any]:
    """Return what the variables set, with the keys in lower case."""
    variables = {name.lower(): value for name, value in os.environ.items()}
    document = {}
    for section in SECTIONS:
        keys = _keys_under(f"tidings_{section}__", variables)
        if (text := variables.get(f"tidings_{section}")) is None:
            whole = keys or None
        else:
            try:
                whole = json.loads(text)
            except ValueError:
                cause = "a variable for a whole table or list must hold JSON"
                source.problem("", f"TIDINGS_{section.upper()}: {cause}")
                return {}
        if whole is not None:
            document[section] = merged(whole, keys) if isinstance(whole, dict) else whole
    return document


def _keys_under(prefix: str, variables: Mapping[str, str]) -> dict[str, Any]:
    """Return the table that the variables with `prefix` make. In an inner one, JSON is decoded."""
    section: dict[str, Any] = {}
    for name, text in variables.items():
        if not name.startswith(prefix):
            continue
        *path, key = name.removeprefix(prefix).split("__")
        table: Any = section
        for part in path:
            table = table.setdefault(part, {}) if isinstance(table, dict) else None
        if isinstance(table, dict):
            table[key] = _decoded(text) if path else text
    return section


def _decoded(text: str) -> object:
    """Return the JSON value, but no number that is spelt otherwise: `1e5` may be a password."""
    with suppress(ValueError):
        value = json.loads(text)
        if not isinstance(value, int | float) or json.dumps(value) == text:
            return value
    return text


def merged(base: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with the values of `override`, table by table."""
    result = dict(base)
    # The names of environment variables arrive in lower case.
    spelling = {key.lower(): key for key in base}
    for key, value in override.items():
        key = key if key in base else spelling.get(key, key)
        both_tables = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both_tables else value
    return result
