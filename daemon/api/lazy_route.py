"""A route that is built when it is first used, since most of a daemon's routes never are."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi.routing import APIRoute
from starlette.routing import compile_path

_BUILDING = threading.RLock()


class LazyRoute(APIRoute):
    """Has what matching a request needs. Reading any other attribute builds the rest."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.path, self.endpoint = path, endpoint
        self.methods = {method.upper() for method in options.get("methods") or ["GET"]}
        self.path_regex, self.path_format, self.param_convertors = compile_path(path)
        self._build = partial(super().__init__, path, endpoint, **options)

    def __getattr__(self, name: str) -> Any:
        with _BUILDING:
            if build := vars(self).pop("_build", None):
                build()
        return object.__getattribute__(self, name)
