"""Keeps the serving process small. All of it is process-wide, so only `tidings serve` does it."""

import asyncio
import ctypes
import gc
import importlib
import linecache
import sys
import time
from typing import cast

from daemon.model.imports import hidden_modules

_CHECK_SECONDS = 5.0
_IDLE_CPU_SECONDS = 0.05
# A broadcast's chunk makes thousands of objects at once, and the default is 700.
_OBJECTS_BEFORE_COLLECTING = 20_000
_M_ARENA_MAX = -8
_STRUCTLOG_EXTRAS = {"rich", "greenlet"}

# Only glibc has `mallopt` and `malloc_trim`, and only it needs them.
_libc = ctypes.CDLL(None)


def tune_memory() -> None:
    """Tune the collector and the allocator. Call it before the daemon is imported."""
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    if hasattr(_libc, "mallopt"):
        _libc.mallopt(_M_ARENA_MAX, 1)  # Or each thread keeps a heap of its own.
    _skip_extras()


def trim_when_idle() -> None:
    """Return free memory to the system whenever the daemon turns idle. Call it once it runs."""
    _trim()
    # What has been imported and built so far lives for good: spare the collector looking at it.
    gc.freeze()
    _trim_if_idle(time.process_time(), time.process_time())


def _skip_extras() -> None:
    """Keep structlog and httpx from importing their optional packages, which saves 4 to 5 MB."""
    # An entry of `None` makes an import fail, and both libraries then do without.
    modules = cast(dict[str, object], sys.modules)
    modules.setdefault("httpx._main", None)  # Its command line, which loads Rich and Pygments.
    with hidden_modules(*_STRUCTLOG_EXTRAS):  # Not for good: a plugin may want them.
        importlib.import_module("structlog")


def _trim_if_idle(cpu_at_check: float, cpu_at_trim: float) -> None:
    used = time.process_time()
    if used - cpu_at_check < _IDLE_CPU_SECONDS < used - cpu_at_trim:
        _trim()
        cpu_at_trim = time.process_time()
    asyncio.get_running_loop().call_later(_CHECK_SECONDS, _trim_if_idle, used, cpu_at_trim)


def _trim() -> None:
    linecache.clearcache()  # pydantic has read the source of the models.
    sys._clear_type_cache()  # Each name in it can keep a whole megabyte from being freed.
    gc.collect()
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
