"""Keeps long computations off the event loop, and short ones from waiting behind long ones.

Work whose cost depends on a sender's input counts its steps, each about ten microseconds. It is
tried on the loop, and starts again on a thread if it takes too many. Steps are counted instead of
time, so that the same input always goes the same way.
"""

import asyncio
import math
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

BYTES_A_STEP = 50
_STEPS_ON_THE_LOOP = 300
# One thread each: every further one would compete with the loop for the interpreter lock.
_THREADS = (
    (ThreadPoolExecutor(1, "short-work"), 10_000),
    (ThreadPoolExecutor(1, "long-work"), math.inf),
)


class TooManySteps(Exception):
    """The work is too long for where it runs. Only the caller of `within_steps` may catch it."""


class _Allowance(threading.local):
    left = math.inf


_allowance = _Allowance()


def count_steps(steps: int = 1) -> None:
    """Count work that is about to be done. Raises `TooManySteps`."""
    _allowance.left -= steps
    if _allowance.left < 0:
        raise TooManySteps


def count_bytes(size: int) -> None:
    """Count a pass in Python over this many bytes or characters."""
    count_steps(size // BYTES_A_STEP)


def within_steps(steps: float, function: Callable[..., T], *arguments: object) -> T:
    """Call `function`, and raise `TooManySteps` as soon as it has counted more than `steps`."""
    outer, _allowance.left = _allowance.left, steps
    try:
        return function(*arguments)
    finally:
        _allowance.left = outer


async def compute(function: Callable[..., T], *arguments: object, size: int = 0) -> T:
    """Call `function` where it holds up nobody. It may be called again, so it must change nothing.

    `size` is the bytes that it goes through without counting them itself.
    """
    steps, done = size // BYTES_A_STEP, []
    if steps <= _STEPS_ON_THE_LOOP:
        done = _if_within(_STEPS_ON_THE_LOOP, function, arguments)
    for thread, allowed in _THREADS:
        if not done and steps <= allowed:
            loop = asyncio.get_running_loop()
            done = await loop.run_in_executor(thread, _if_within, allowed, function, arguments)
    return done[0]


def _if_within(steps: float, function: Callable[..., T], arguments: Iterable[object]) -> list[T]:
    """Return the result in a list, or nothing. An exception would keep all its frames alive."""
    try:
        return [within_steps(steps, function, *arguments)]
    except TooManySteps:
        return []
