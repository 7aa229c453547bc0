"""Reads a config file together with the files that its `include` names."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from daemon.config.file_patterns import FilePattern
from daemon.config.paths import expand
from daemon.config.problems import Source

INCLUDE = "include"


def read_with_includes(source: Source) -> dict[str, Any] | None:
    """Return the merged document, or `None` if any file cannot be read."""
    if (document := source.read()) is None:
        return None
    is_whole = True
    for path in _included(source, document.pop(INCLUDE, [])):
        part = Source(path, source.diagnostics)
        if (written := part.read()) is None:
            is_whole = False
            continue
        if written.pop(INCLUDE, None) is not None:
            part.problem(INCLUDE, f"only {source.path} may include other files")
        _merge(source, document, path, written)
    return document if is_whole else None


def _included(source: Source, patterns: object) -> Iterator[Path]:
    """Yield each file once, in the order of the patterns and then of their names."""
    patterns = [patterns] if isinstance(patterns, str) else patterns
    if not isinstance(patterns, list) or not all(isinstance(p, str) and p for p in patterns):
        source.problem(INCLUDE, 'must be a list of paths, such as ["conf.d/*.toml"]')
        return
    seen = {os.path.realpath(source.path or "")}
    for text in patterns:
        for path in _matches(source, text):
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                yield path


def _matches(source: Source, text: str) -> list[Path]:
    try:
        pattern = FilePattern(source.folder, expand(text))
        if not pattern.has_wildcards:
            return [pattern.folder / pattern.text]
        source.diagnostics.patterns.add(pattern)
        return pattern.matches()
    except FileNotFoundError as error:
        # git keeps no empty folder.
        source.warn(INCLUDE, f"there is no folder {error.filename}")
    except OSError as error:
        source.problem(INCLUDE, f"cannot read {error.filename}: {error.strerror}")
    except ValueError as error:
        source.problem(INCLUDE, str(error))
    return []


def _merge(
    source: Source, document: dict[str, Any], path: Path, written: Mapping[str, Any]
) -> None:
    """Add a file's routes, and its sections entry by entry.

    Nothing deeper is merged: two people called ann must not become a third.
    """

    def add(table: dict[str, Any], name: str, value: object, key: str) -> None:
        if name in table:
            first, _ = source.origin_of(key)
            Source(path, source.diagnostics).problem(key, f"is already set in {first}")
        else:
            table[name], source.origins[key] = value, (path, key)

    for section, value in written.items():
        existing = document.get(section)
        if section == "routes" and isinstance(value, list) and isinstance(existing, list | None):
            routes = document.setdefault(section, [])
            for number, route in enumerate(value):
                source.origins[f"routes[{len(routes)}]"] = path, f"routes[{number}]"
                routes.append(route)
        elif isinstance(value, dict) and isinstance(existing, dict):
            for name in value:
                add(existing, name, value[name], f"{section}.{name}")
        else:
            add(document, section, value, section)
