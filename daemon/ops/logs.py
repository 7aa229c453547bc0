"""Log lines for a terminal, the journal or a collector. Every line passes the redaction."""

import json
import logging
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from daemon.config.redaction import redact
from daemon.config.settings import ServerSettings
from daemon.model.bus import (
    AddressSwitchedOff,
    AttemptEnded,
    BreakerMoved,
    DeadLettered,
    PushDropped,
    ReloadEnded,
    Report,
)
from daemon.model.clock import Clock
from daemon.model.outcome import OutcomeKind

log = structlog.get_logger()

_SYSLOG_LEVELS = {"critical": 2, "error": 3, "warning": 4, "info": 6, "debug": 7}
_REPEAT_SECONDS = 60.0


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The log may be on the very disk that is full.
        with suppress(OSError, ValueError):
            print(self.format(record), file=sys.stderr, flush=True)


_handler = _Stderr()


def configure_logging(server: ServerSettings) -> None:
    steps: list[Processor] = [structlog.stdlib.add_log_level, structlog.processors.format_exc_info]
    structlog.configure(
        processors=[*steps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(server.log_level),
        logger_factory=lambda *_: logging.getLogger("tidings"),
    )
    render = _as_json if server.log_format == "json" else _as_text
    _handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=steps,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, render],
        )
    )
    # Below WARNING, libraries log whole URLs and message texts.
    logging.root.setLevel(logging.WARNING)
    logging.root.addHandler(_handler)
    logging.getLogger("tidings").setLevel(logging.DEBUG)


def _as_json(logger: WrappedLogger, method: str, fields: EventDict) -> str:
    clean = {k: v if isinstance(v, int | float) else redact(str(v)) for k, v in fields.items()}
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": time, "level": clean["level"], "event": clean["event"], **clean})


def _as_text(logger: WrappedLogger, method: str, fields: EventDict) -> str:
    level, event = fields.pop("level"), redact(str(fields.pop("event")))
    trace = redact(fields.pop("exception", "")).splitlines()
    pairs = (f"{key}={_quoted(redact(str(value)))}" for key, value in fields.items() if value != "")
    lines = [" ".join([" ".join(event.split()), *pairs]), *trace]
    # The journal has its own time, and reads the level from this prefix.
    if "JOURNAL_STREAM" in os.environ and not sys.stderr.isatty():
        return "\n".join(f"<{_SYSLOG_LEVELS.get(level, 6)}>{line}" for line in lines)
    return f"{datetime.now().astimezone():%F %T} {level:7} " + "\n".join(lines)


def _quoted(text: str) -> str:
    is_plain = text.isprintable() and " " not in text and '"' not in text
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


class ReportLog:
    """Logs reports. Of each kind that a flood would repeat, one a minute for each channel."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._quiet: dict[tuple[str, str], tuple[float, int]] = {}

    def __call__(self, report: Report) -> None:
        match report:
            case AttemptEnded(channel, attempt) if attempt.outcome == OutcomeKind.SENT:
                log.debug("sent", channel=channel, answer=attempt.detail)
            case AttemptEnded(channel, attempt) if attempt.outcome != OutcomeKind.PARTLY_SENT:
                self._warn(f"attempt ended: {attempt.outcome}", channel, attempt.in_words)
            case BreakerMoved(channel, service, True, detail):
                log.warning("breaker opened", channel=channel, service=service, cause=detail)
            case BreakerMoved(channel, service):
                log.info("breaker closed", channel=channel, service=service)
            case DeadLettered(channel, reason):
                self._warn(f"dead letters: {reason}", channel, reason.words)
            case AddressSwitchedOff(channel, _, detail):
                self._warn("address switched off", channel, detail)
            case PushDropped(channel, reason):
                self._warn("web push dropped", channel, reason.words)
            case ReloadEnded(problems):
                for problem in problems:
                    log.error("reload failed; nothing has changed", problem=problem)

    def _warn(self, event: str, channel: str, cause: str) -> None:
        now = self._clock.steady()
        until, unlogged = self._quiet.get((event, channel), (0.0, 0))
        if now < until:
            self._quiet[event, channel] = until, unlogged + 1
        else:
            self._quiet[event, channel] = now + _REPEAT_SECONDS, 0
            log.warning(event, channel=channel, cause=cause, more_since_last=unlogged or "")
