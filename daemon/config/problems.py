"""What is wrong with a file, in words: the file, the key and the cause, and never the value."""

import difflib
import re
import time
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from daemon.config.file_patterns import FilePattern

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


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


def dotted(location: Iterable[str | int]) -> str:
    """Write `("routes", 0, "to")` as `routes[0].to`."""
    parts = (
        f"[{p}]" if isinstance(p, int) else f".{p}" for p in location if p not in ("", "[key]")
    )
    return "".join(parts).removeprefix(".")


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), list(valid), n=1, cutoff=0)
    return f"unknown {what}" + (f'; the nearest is "{nearest[0]}"' if nearest else "")


def plain_message(error: "ErrorDetails") -> str:
    if error["type"] == "extra_forbidden":
        return "unknown field"
    return error["msg"].removeprefix("Value error, ").replace("Input should", "must")
