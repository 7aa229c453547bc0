"""Reads the ntfy server's reply: whether it took the message, and else whose fault that is."""

import time
from contextlib import suppress
from enum import IntEnum

import httpx
from pydantic import BaseModel, ValidationError

from daemon.channels import (
    Outcome,
    Scope,
    describe_response,
    is_cut,
    outcome_of_refusal,
    retry_after,
)

_CHECK_URL = "check `url`: it is the server's address, without a topic"
_CHECK_LOGIN = "check `token`, or `username` and `password`"
_REFILL_SECONDS = 5.0  # By default the server allows one more request after so long.
_DAY = 86400
_LONGEST_WAIT = 3600.0


class _Code(IntEnum):
    TOO_MANY_REQUESTS = 42901
    DAILY_BYTES = 42905
    DAILY_MESSAGES = 42908
    TOO_MANY_FAILED_LOGINS = 42909


class _Reply(BaseModel):
    id: str = ""
    code: int = 0
    error: str = ""


def _read(response: httpx.Response) -> _Reply:
    with suppress(ValidationError):
        return _Reply.model_validate_json(response.content)
    return _Reply()


def refuses_the_file(response: httpx.Response) -> bool:
    """Return whether the message may go without its file. A proxy may refuse it too."""
    return response.status_code in (400, 413, 414, 431) or _read(response).code == _Code.DAILY_BYTES


def outcome_of(response: httpx.Response) -> Outcome:
    reply, status = _read(response), response.status_code
    if response.is_success and (reply.id or is_cut(response)):
        return Outcome.sent(f"HTTP {status}", provider_id=reply.id[:64] or None)
    if response.is_success:
        return Outcome.channel_fault(f"HTTP {status}, but not from ntfy", hint=_CHECK_URL)
    detail = describe_response(response, reply.error and f"{reply.error} ({reply.code})")
    if status == 401 or reply.code == _Code.TOO_MANY_FAILED_LOGINS:
        return Outcome.channel_fault(detail, hint=_CHECK_LOGIN)
    if status == 403:
        return Outcome.denied(
            detail, hint=f"let the account write to this topic, or {_CHECK_LOGIN}"
        )
    if status == 429:
        return _throttled(detail, reply.code, retry_after(response))
    return outcome_of_refusal(response, detail, hint=_CHECK_URL)


def _throttled(detail: str, code: int, wait: float | None) -> Outcome:
    """Pause the whole channel: the server counts by sender. It says for how long only by code."""
    if code == _Code.DAILY_MESSAGES:
        # The count starts anew at midnight UTC. Trying sooner notices a limit that was raised.
        wait = wait or min(_DAY - time.time() % _DAY + 1, _LONGEST_WAIT)
        hint = "the day's messages are used up: raise the server's limit, or use digests"
        return Outcome.throttled(detail, wait=wait, scope=Scope.CHANNEL, hint=hint)
    if code == _Code.TOO_MANY_REQUESTS:
        wait = wait or _REFILL_SECONDS
    return Outcome.throttled(detail, wait=wait, scope=Scope.CHANNEL)
