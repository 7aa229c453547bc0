"""Keeps a library from importing optional packages that the daemon has no use for."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast


@contextmanager
def hidden_modules(*names: str) -> Iterator[None]:
    """Make importing these fail within the block, in every thread, unless they are loaded."""
    modules = cast(dict[str, object], sys.modules)
    hidden = set(names) - modules.keys()
    modules.update(dict.fromkeys(hidden))
    try:
        yield
    finally:
        for name in hidden:
            del modules[name]
