"""Bounds what Apprise reads of an answer. It uses `requests`, which would read any amount."""

import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import requests
from urllib3.exceptions import HTTPError

from daemon.channels import ANSWER_SECONDS, LARGEST_ANSWER

_seconds: ContextVar[float] = ContextVar("apprise_answer_seconds")
_unbounded = requests.Response.iter_content


def bound_answers(timeout: float) -> None:
    """Cut the answers that this thread reads from now on. Other users of `requests` keep theirs."""
    _seconds.set(min(ANSWER_SECONDS, timeout / 2))


def _iter_content(response: requests.Response, *arguments: Any, **options: Any) -> Iterator[Any]:
    if seconds := _seconds.get(0):
        return _start_of(response, time.monotonic() + seconds)
    return _unbounded(response, *arguments, **options)


def _start_of(response: requests.Response, deadline: float) -> Iterator[bytes]:
    left = LARGEST_ANSWER
    with response, suppress(HTTPError):
        while left > 0 and time.monotonic() < deadline:
            if not (chunk := response.raw.read1(left, decode_content=True)):
                return
            left -= len(chunk)
            yield chunk


requests.Response.iter_content = _iter_content  # type: ignore[method-assign, assignment]
