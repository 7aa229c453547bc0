"""Loads the files of `server.types_dir` into one catalog."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from daemon.catalog.checks import check_layout, check_type
from daemon.catalog.definition import Category, TypeDefinition
from daemon.catalog.email_layout import DEFAULT_LAYOUT
from daemon.catalog.templates import Template
from daemon.catalog.types import Catalog, NotificationType
from daemon.config.names import Name
from daemon.config.problems import Source, unknown
from daemon.config.settings import ServerSettings
from daemon.config.validation import validate
from daemon.config.values import Table
from daemon.model.event import OWN_TYPE_PREFIX


class _TypeFile(Table):
    category: Category | None = None
    types: dict[Name, Any] = Field(min_length=1)


def load_catalog(server: ServerSettings, config: Source) -> Catalog:
    types: dict[str, NotificationType] = {}
    sources: dict[str, Source] = {}
    for source in _type_files(server.types_dir, config):
        document = source.read()
        file = None if document is None else validate(source, _TypeFile, document, "")
        if file is None:
            continue
        for name, table in file.types.items():
            if name in sources:
                source.problem(_key(name), f"is already declared in {sources[name].path}")
                continue
            sources[name] = source
            if declared := _load_type(source, name, table, file.category):
                types[name] = declared
    for name, declared in types.items():
        for cancelled in set(declared.definition.cancels) - sources.keys():
            cause = unknown(f"type {cancelled}", cancelled, sources)
            sources[name].problem(f"{_key(name)}.cancels", cause)
    return Catalog(types, _load_layout(server.mail_template, config, "server") or DEFAULT_LAYOUT)


def _type_files(folder: Path | None, config: Source) -> Iterator[Source]:
    if folder is None:
        return
    config.diagnostics.files.add(folder)
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        config.problem("server.types_dir", f"cannot read {folder}: {error.strerror}")
        return
    for path in paths:
        # Editors and macOS leave files whose names start with a dot.
        if path.suffix.lower() == ".toml" and not path.name.startswith("."):
            yield Source(path, config.diagnostics)


def _load_type(
    source: Source, name: str, table: object, category: Category | None
) -> NotificationType | None:
    if name.startswith(OWN_TYPE_PREFIX) or "*" in name:
        source.problem(_key(name), f'a name cannot start with "{OWN_TYPE_PREFIX}" or hold "*"')
    definition = validate(source, TypeDefinition, table, _key(name))
    if definition is None:
        return None
    layout = _load_layout(definition.mail_template, source, _key(name))
    category = category or Category(key=name.partition(".")[0] or name)
    declared = NotificationType(name, definition, category, layout)
    for key, cause in check_type(declared):
        source.problem(f"{_key(name)}.{key}", cause)
    return declared


def _load_layout(path: Path | None, source: Source, table: str) -> Template | None:
    if path is None:
        return None
    try:
        layout = Template(path.read_text(encoding="utf-8-sig"), html=True)
    except UnicodeDecodeError:
        source.problem(f"{table}.mail_template", f"{path} is not UTF-8 text")
        return None
    if not layout.source.strip():
        source.problem(f"{table}.mail_template", f"{path} is empty")
    for key, cause in check_layout(layout):
        source.problem(f"{table}.{key}", f"{path}: {cause}")
    return layout


def _key(name: str) -> str:
    return f'types."{name}"'
