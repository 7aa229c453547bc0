"""Repeats a call to a daemon that cannot be reached, as during its restart."""

import time
from collections.abc import Callable
from typing import TypeVar

from daemon.cli.failure import Unreachable

T = TypeVar("T")


def retry_until(
    deadline: float,
    pause: float,
    call: Callable[[], T],
    is_interrupted: Callable[[], object] = lambda: False,
) -> T:
    """Return what `call` does. Past `deadline`, on the monotonic clock, let `Unreachable` out."""
    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Unreachable),
        wait=tenacity.wait_fixed(pause),
        stop=lambda _: time.monotonic() >= deadline or bool(is_interrupted()),
        reraise=True,
    )(call)
