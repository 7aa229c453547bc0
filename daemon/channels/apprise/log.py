"""Captures Apprise's log, the only place where it says why a send failed.

That log also quotes URLs, so it is written nowhere else.
"""

import logging
import re
from contextvars import ContextVar

_lines: ContextVar[list[str]] = ContextVar("apprise_log_lines")


class _CaptureHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage()
        if record.levelno >= logging.WARNING or line.startswith("Response Details"):
            _lines.get([]).append(line)
        elif line.startswith("Socket Exception"):  # the cause comes last, after much wrapping
            cause = re.search(r"\[Errno -?\d+\][^'\")]*", line)
            _lines.get([]).append(cause[0] if cause else line)


def capture_log() -> list[str]:
    """Return a list that collects the failures that Apprise logs on this thread from now on."""
    lines: list[str] = []
    _lines.set(lines)
    return lines


def _install_handler() -> None:
    log = logging.getLogger("apprise")
    log.propagate = False
    log.setLevel(logging.DEBUG)
    log.addHandler(_CaptureHandler())
    for library in ("urllib3", "requests_oauthlib", "oauthlib"):  # these log paths and tokens
        logging.getLogger(library).setLevel(logging.ERROR)


_install_handler()
