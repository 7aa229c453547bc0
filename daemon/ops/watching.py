"""Notices that the files behind the config have changed.

It compares `stat` results instead of asking the kernel for events. That follows an editor's rename
and a swapped symlink anywhere in a path, and works on every file system.
"""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from daemon.config.file_patterns import FilePattern

Watched = Path | FilePattern


def versions_of(paths: Iterable[Watched]) -> dict[Watched, object]:
    """Return, for each file, folder or pattern, a value that changes when it does."""
    return {path: _version(path) for path in paths}


def versions_as_read(paths: Iterable[Watched], began_ns: int) -> dict[Watched, object]:
    """Like `versions_of`, but a file that has changed since a load began is left to be news."""
    versions = versions_of(paths)
    for path in (each for each in versions if isinstance(each, Path)):
        with suppress(OSError):
            # The upper bound, or a clock that was set back would have it reloaded for ever.
            if path.is_file() and began_ns <= path.stat().st_ctime_ns <= time.time_ns():
                versions[path] = None
    return versions


def _version(path: Watched) -> object:
    try:
        if isinstance(path, FilePattern):
            return path.matches()
        if path.is_dir():
            return sorted(
                name for p in path.iterdir() if (name := p.name).lower().endswith(".toml")
            )
        found = path.stat()
    except OSError as error:
        return error.errno
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def contents_of(paths: Iterable[Path]) -> dict[Path, bytes]:
    contents = {}
    for path in paths:
        with suppress(OSError):
            contents[path] = path.read_bytes()
    return contents


def cut_mid_line(before: Mapping[Path, bytes]) -> list[Path]:
    """Return the files that are now the start of what they were, and stop in the middle of a line.

    That may be valid TOML, but it is far more likely a copy that broke off than an edit.
    """
    return [
        path
        for path, now in contents_of(before).items()
        if now
        and before[path].startswith(now)
        and not now.endswith(b"\n")
        and before[path][len(now) : len(now) + 1] not in b"\r\n"
    ]


def is_any_truncated(before: Mapping[Path, bytes]) -> bool:
    """Return whether any file is now only the start of what it was."""
    return any(
        before[path].startswith(now) and before[path][len(now) :].strip()
        for path, now in contents_of(before).items()
    )
