"""Keeps the serving process small. All of it is process-wide, so only `tidings serve` does it."""

import asyncio
import ctypes
import gc
import importlib
import sys
import time
from typing import cast

_LOOK_SECONDS = 5.0
_QUIET_CPU_SECONDS = 0.05
# A broadcast's chunk makes thousands of objects at once, and the default is 700.
_OBJECTS_BEFORE_COLLECTING = 20_000
_M_ARENA_MAX = -8
_STRUCTLOG_EXTRAS = {"rich", "greenlet"}

# Only glibc has `mallopt` and `malloc_trim`, and only it needs them.
_libc = ctypes.CDLL(None)


def tune_memory() -> None:
    """Call it before the daemon is imported."""
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    if hasattr(_libc, "mallopt"):
        _libc.mallopt(_M_ARENA_MAX, 1)  # Or each thread keeps a heap of its own.
    _skip_extras()
    _defer_openapi_models()


def trim_when_idle() -> None:
    """Call it once the daemon runs. From then on memory goes back after each spell of work."""
    _give_back()
    # What has been imported and built so far lives for good: spare the collector looking at it.
    gc.freeze()
    _look(time.process_time(), time.process_time())


def _skip_extras() -> None:
    # An entry of `None` makes an import fail, and both libraries then do without.
    modules = cast(dict[str, object], sys.modules)
    modules.setdefault("httpx._main", None)  # Its command line, which loads Rich and Pygments.
    hidden = _STRUCTLOG_EXTRAS - modules.keys()
    modules.update(dict.fromkeys(hidden))
    importlib.import_module("structlog")
    for name in hidden:
        del modules[name]  # A plugin may want it.


def _defer_openapi_models() -> None:
    """FastAPI's own models are then built only if someone asks for the OpenAPI document."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    importlib.import_module("fastapi")
    del BaseModel.model_config["defer_build"]


def _look(at_last_look: float, at_last_return: float) -> None:
    used = time.process_time()
    if used - at_last_look < _QUIET_CPU_SECONDS < used - at_last_return:
        _give_back()
        at_last_return = time.process_time()
    asyncio.get_running_loop().call_later(_LOOK_SECONDS, _look, used, at_last_return)


def _give_back() -> None:
    sys._clear_type_cache()  # Each name in it can keep a whole megabyte from being freed.
    gc.collect()
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
