"""Tell Tidings that something happened, without waiting for it and without ever failing.

Copy this file into an application; it needs only the standard library.

    from notify import notify
    notify("follow.approved", to=["bob"], actor="ana")

It reads TIDINGS_URL and TIDINGS_TOKEN. Events leave in order, from one background thread, so a
cancellation cannot overtake what it cancels. What cannot be handed over is logged and dropped.
"""

import atexit
import json
import logging
import os
import threading
import time
import uuid
from collections import deque
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

log = logging.getLogger("notify")

MOST_WAITING = 1000
TIMEOUT_SECONDS = 5.0
PAUSES = (0.0, 1.0, 5.0)
"""Before each try."""


def notify(event_type: str, **fields: object) -> None:
    """`fields` are those of `POST /v1/events`. It returns at once and raises nothing."""
    try:
        # Encoded now, since the caller may go on to change the payload.
        body = json.dumps({"type": event_type, **fields}, default=str).encode()
        url = os.environ.get("TIDINGS_URL", "http://127.0.0.1:8470").rstrip("/")
        headers = {
            "Authorization": f"Bearer {os.environ['TIDINGS_TOKEN'].strip()}",
            "Content-Type": "application/json",
            # So that a second try cannot notify twice.
            "Idempotency-Key": str(uuid.uuid4()),
        }
        _outbox.put(event_type, Request(f"{url}/v1/events", body, headers))
    except Exception as error:
        log.error("%s was not sent: %r", event_type, error)


def flush(seconds: float = 2.0) -> bool:
    """Wait until nothing is left to hand over, and say whether that is so. It runs at exit."""
    return _outbox.wait_until_empty(seconds)


class _Outbox:
    def __init__(self) -> None:
        self._waiting: deque[tuple[str, Request]] = deque()
        self._changed = threading.Condition()

    def put(self, event_type: str, request: Request) -> None:
        with self._changed:
            if len(self._waiting) >= MOST_WAITING:
                raise OverflowError(f"{MOST_WAITING} events are waiting already")
            # The thread lives for as long as something waits.
            if not self._waiting:
                threading.Thread(target=self._work, name="notify", daemon=True).start()
            self._waiting.append((event_type, request))

    def wait_until_empty(self, seconds: float) -> bool:
        with self._changed:
            if not self._changed.wait_for(lambda: not self._waiting, seconds):
                log.error("%d events have not been sent yet", len(self._waiting))
            return not self._waiting

    def _work(self) -> None:
        with self._changed:
            event_type, request = self._waiting[0]
        while True:
            try:
                _post(request)
            except Exception as error:
                log.error("%s was not sent: %s", event_type, error)
            with self._changed:
                self._waiting.popleft()
                if not self._waiting:
                    self._changed.notify_all()
                    return
                event_type, request = self._waiting[0]


def _post(request: Request) -> None:
    for pause in PAUSES:
        time.sleep(pause)
        try:
            urlopen(request, timeout=TIMEOUT_SECONDS).close()
            return
        except HTTPError as refusal:
            with refusal:
                problem = f"{refusal.code} {refusal.read(1000).decode(errors='replace')}"
            if refusal.code < 500:
                break
        except (OSError, HTTPException) as error:
            problem = repr(error)
    raise RuntimeError(problem)


def _start_afresh() -> None:
    """A forked worker has neither its parent's thread nor any business with its events."""
    global _outbox
    _outbox = _Outbox()


_outbox = _Outbox()
atexit.register(flush)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
