"""Remembers what was worked out from the tables that every event reads and few writes change."""

import re
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

T = TypeVar("T")

CACHED_TABLES = frozenset(
    [
        *("recipients", "memberships", "devices", "tenants", "tenant_channels"),
        *("mutes", "addresses", "blocked_addresses", "waits"),
    ]
)
"""No trigger may write to these, since only statements are seen."""
_MOST_BYTES = 2**20
_LARGEST_ENTRY = 2**14
_BYTES_AN_ENTRY = 500
_WORD = re.compile(r"\w+")
_READ = re.compile(r"\b(?:FROM|JOIN)\s+(\w+(?:(?:\s+\w+)?\s*,)?)", re.IGNORECASE)
"""Of a list of tables it takes the first with its comma, which is no cached table's name."""


class ReadCache:
    """Serves the one connection that writes, which tells it of each statement.

    It forgets everything when any of the tables changes. What has read another is not kept.
    """

    def __init__(self) -> None:
        self.is_loading = False
        self._entries: dict[Hashable, Any] = {}
        self._bytes = self._loaded_bytes = 0

    def get(self, key: Hashable, load: Callable[[], T]) -> T:
        if key in self._entries:
            found: T = self._entries[key]
            return found
        if self.is_loading:
            return load()
        self.is_loading, self._loaded_bytes = True, _BYTES_AN_ENTRY + len(repr(key))
        try:
            value = load()
        finally:
            self.is_loading = False
        if self._loaded_bytes <= _LARGEST_ENTRY:
            if self._bytes > _MOST_BYTES:
                self.clear()
            self._entries[key] = value
            self._bytes += self._loaded_bytes
        return value

    def note_read(self, query: str, rows: Sequence[object]) -> None:
        """Count what is read while `is_loading`."""
        if self._loaded_bytes <= _LARGEST_ENTRY:
            is_cached = len(rows) < _LARGEST_ENTRY // 100 and _reads_only_cached_tables(query)
            self._loaded_bytes += len(repr(rows)) if is_cached else _LARGEST_ENTRY

    def clear(self) -> None:
        self._entries.clear()
        self._bytes = 0


@lru_cache(1024)
def may_write_cached_table(statement: str) -> bool:
    words = _WORD.findall(statement.lower())
    return words[0] != "select" and not CACHED_TABLES.isdisjoint(words)


@lru_cache(256)
def _reads_only_cached_tables(query: str) -> bool:
    return CACHED_TABLES.issuperset(_READ.findall(query))
