"""What is wrong with a file, in words: the file, the key and the cause, and never the value."""

import difflib
import re
import time
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from daemon.config.file_patterns import FilePattern
from daemon.config.redaction import redact
from daemon.config.values import MissingFile, ValidationContext

ModelT = TypeVar("ModelT", bound=BaseModel)

NOT_CHECKED = "the checks that depend on it were left out, with the secrets"
_PLAINER = {
    "missing": "is required",
    "model_type": "must be a table",
    "dict_type": "must be a table",
    "tuple_type": "must be a list",
    "string_type": "must be text in quotes",
}


class ConfigError(Exception):
    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))


class Diagnostics:
    """Collects every problem of a load, so that one run of `tidings check` shows them all."""

    def __init__(self, *, reads_secrets: bool = True) -> None:
        self.reads_secrets = reads_secrets
        self.began_ns = time.time_ns()
        self.unread_secrets = 0
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.undeclared_names: dict[str, tuple[Iterable[str], str]] = {}
        """By warning: tenants and a name, which a daemon can still look for in its store."""
        self.files: set[Path] = set()
        """What was read or looked for, and so has to be watched."""
        self.patterns: set[FilePattern] = set()

    def raise_problems(self) -> None:
        if self.problems:
            raise ConfigError(self.problems)


class Source:
    """One TOML file, and what has been found wrong with it."""

    def __init__(self, path: Path | None, diagnostics: Diagnostics) -> None:
        self.path = path
        self.diagnostics = diagnostics
        self.last_files: set[Path] = set()
        """The files that the table validated last refers to."""
        self.origins: dict[str, tuple[Path, str]] = {}
        """The keys that came from included files, each with that file and its name there."""

    @property
    def folder(self) -> Path:
        """Where relative paths start."""
        return self.path.parent if self.path else Path()

    def origin_of(self, key: str) -> tuple[Path | None, str]:
        """Return the file that sets a key, and the key as that file has it."""
        ends = [len(key), *(found.start() for found in re.finditer(r"[.\[]", key))]
        for end in sorted(ends, reverse=True):
            if origin := self.origins.get(key[:end]):
                return origin[0], origin[1] + key[end:]
        return self.path, key

    def problem(self, key: str, cause: str) -> None:
        self.diagnostics.problems.append(self.describe(key, cause))

    def warn(self, key: str, cause: str) -> None:
        self.diagnostics.warnings.append(self.describe(key, cause))

    def describe(self, key: str, cause: str) -> str:
        path, key = self.origin_of(key)
        return ": ".join(filter(None, [str(path or "environment"), key, cause]))

    def read(self) -> dict[str, Any] | None:
        if self.path is None:
            return {}
        self.diagnostics.files.add(self.path)
        try:
            return tomllib.loads(self.path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            self.problem("", f"cannot be read: {error.strerror}")
        except UnicodeDecodeError as error:
            line = error.object[: error.start].count(b"\n") + 1
            self.problem("", f"line {line} is not UTF-8; save the file as UTF-8")
        except tomllib.TOMLDecodeError as error:
            self.problem("", f"is not valid TOML: {error}")
        return None

    def validate(self, model: type[ModelT], table: object, key: str) -> ModelT | None:
        context = ValidationContext(self.folder, reads_secrets=self.diagnostics.reads_secrets)
        try:
            return model.model_validate(table, context=context)
        except ValidationError as invalid:
            for error in invalid.errors():
                where = dotted([key, *error["loc"]])
                if not context.reads_secrets and _needs_secrets(key, error, context):
                    self.warn(where, NOT_CHECKED)
                else:
                    self.problem(where, _cause(model, error))
            return None
        finally:
            self.last_files = context.files
            self.diagnostics.unread_secrets += len(context.unread)
            self.diagnostics.files |= context.files


def _needs_secrets(table: str, error: ErrorDetails, context: ValidationContext) -> bool:
    """Return whether an error may only be for want of a secret, or of a certificate or key."""
    if isinstance(error.get("ctx", {}).get("error"), MissingFile):
        return table == "smtp" or table.startswith("channels.")
    return error["type"] == "value_error" and error["input"] in context.unread


def dotted(location: Iterable[str | int]) -> str:
    """Write `("routes", 0, "to")` as `routes[0].to`."""
    parts = (
        f"[{p}]" if isinstance(p, int) else f".{p}" for p in location if p not in ("", "[key]")
    )
    return "".join(parts).removeprefix(".")


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), list(valid), n=1, cutoff=0)
    return f"unknown {what}" + (f'; the nearest is "{nearest[0]}"' if nearest else "")


def plain_message(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        return "unknown field"
    return error["msg"].removeprefix("Value error, ").replace("Input should", "must")


def _cause(model: type[BaseModel], error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden" and error["loc"][-1] == "include":
        return "must stand at the top of the file, before the first [table]"
    if error["type"] == "extra_forbidden":
        return unknown("key", str(error["loc"][-1]), _keys_at(model, error["loc"][:-1]))
    return _PLAINER.get(error["type"]) or redact(plain_message(error))


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for index, part in enumerate(location):
        if part in fields and (inner := _model_in(fields[str(part)].annotation)):
            return _keys_at(inner, location[index + 1 :])
    return list(fields)


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
