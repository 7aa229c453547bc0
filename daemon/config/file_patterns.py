"""A path with wildcards, as `include` takes them."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

_WILDCARD = re.compile(r"[*?[]")


class FilePattern(NamedTuple):
    folder: Path
    """Where a relative pattern starts. Its own name may hold any character."""
    text: str

    @property
    def has_wildcards(self) -> bool:
        return bool(_WILDCARD.search(self.text))

    def matches(self) -> list[Path]:
        """Return the files in the order of their names. Raises `OSError`.

        `glob` would pass over a folder that it may not read, and so drop all that is in it.
        """
        found, is_fixed = [self.folder], True
        for part in Path(self.text).parts:
            if _WILDCARD.search(part):
                folders = [each for each in found if is_fixed or each.is_dir()]
                found, is_fixed = [path for f in folders for path in _entries(f, part)], False
            else:
                found = [f / part for f in found if is_fixed or os.path.lexists(f / part)]
        return [path for path in found if not path.is_dir()]


def _entries(folder: Path, pattern: str) -> list[Path]:
    # Editors, Ansible and macOS leave files whose names start with a dot.
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in visible if fnmatchcase(path.name, pattern))
