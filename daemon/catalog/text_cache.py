"""The texts that were rendered last, so that a broadcast's deliveries share one."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from daemon.catalog.event_text import EventText, RenderContext
from daemon.catalog.formats import UserLocale
from daemon.catalog.templates import TemplateFailure

_MOST_TEXTS = 64
_LARGEST_TOTAL = 4_000_000
# How long a failure is cached, or a slow template would time out for each person of a broadcast.
_FAILURE_SECONDS = 2.0


class _Cached(NamedTuple):
    render_context: RenderContext
    result: EventText | str
    """The text, or why its template failed."""
    size: int = 0
    until: float = math.inf


class TextCache:
    """Holds a bounded number and size of texts. Any thread may use it."""

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[int, UserLocale], _Cached] = OrderedDict()
        self._total = 0
        self._lock = threading.Lock()

    def get(
        self, event_id: int, render_context: RenderContext, render: Callable[[], EventText]
    ) -> EventText:
        """Return the cached text, or else that of `render`. Raises `TemplateFailure`."""
        key = (event_id, render_context.user_locale)
        cached = self._entries.get(key)
        if not cached or cached.render_context != render_context or cached.until < time.monotonic():
            try:
                text = render()
                cached = _Cached(render_context, text, text.body.size)
            except TemplateFailure as failure:
                until = time.monotonic() + _FAILURE_SECONDS
                cached = _Cached(render_context, str(failure), until=until)
            self._store(key, cached)
        if isinstance(cached.result, str):
            raise TemplateFailure(cached.result)
        return cached.result

    def _store(self, key: tuple[int, UserLocale], cached: _Cached) -> None:
        with self._lock:
            if replaced := self._entries.pop(key, None):
                self._total -= replaced.size
            while self._entries and (
                len(self._entries) >= _MOST_TEXTS or self._total + cached.size > _LARGEST_TOTAL
            ):
                self._total -= self._entries.popitem(last=False)[1].size
            self._entries[key] = cached
            self._total += cached.size
