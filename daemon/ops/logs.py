"""Sets up logging for a terminal, the journal or a collector. Every line is redacted."""

import logging
import os
import sys
from contextlib import suppress

import structlog
from structlog.dev import Column, ConsoleRenderer, KeyValueColumnFormatter, plain_traceback
from structlog.processors import JSONRenderer, TimeStamper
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
    TokenRefused,
)
from daemon.model.clock import Clock
from daemon.model.outcome import OutcomeKind

log = structlog.get_logger()

_SYSLOG_LEVELS = {"critical": 2, "error": 3, "warning": 4, "info": 6, "debug": 7}
_REPEAT_SECONDS = 60.0
_UNREMARKABLE = (OutcomeKind.PARTLY_SENT, OutcomeKind.SKIPPED)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The log may be on the very disk that is full.
        with suppress(OSError, ValueError):
            print(self.format(record), file=sys.stderr, flush=True)


_handler = _Stderr()
_output = logging.getLogger("tidings")


def configure_logging(server: ServerSettings) -> None:
    steps: list[Processor] = [structlog.stdlib.add_log_level, structlog.processors.format_exc_info]
    structlog.configure(
        processors=[*steps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(server.log_level),
        logger_factory=lambda *_: _output,
    )
    _handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=steps,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                _redact_fields,
                *_renderers(server.log_format),
            ],
        )
    )
    # Below WARNING, libraries log whole URLs and message texts.
    logging.root.setLevel(logging.WARNING)
    logging.root.addHandler(_handler)
    _output.setLevel(server.log_level.upper())


def _renderers(log_format: str) -> list[Processor]:
    if log_format == "json":
        return [TimeStamper("iso", key="time"), _order_fields, JSONRenderer()]
    event, fields = _column("event"), Column("", KeyValueColumnFormatter("", "", "", _quote))
    if "JOURNAL_STREAM" in os.environ and not sys.stderr.isatty():
        return [_escape_text, _for_journal(_console(event, fields))]
    return [
        _escape_text,
        TimeStamper("%Y-%m-%d %H:%M:%S", utc=False, key="time"),
        _console(_column("time"), _column("level", width=7), event, fields),
    ]


def _order_fields(logger: WrappedLogger, method: str, fields: EventDict) -> EventDict:
    return {**dict.fromkeys(["time", "level", "event"]), **fields}


def _console(*columns: Column) -> ConsoleRenderer:
    return ConsoleRenderer(columns=[*columns], sort_keys=False, exception_formatter=plain_traceback)


def _column(key: str, width: int = 0) -> Column:
    return Column(key, KeyValueColumnFormatter(None, "", "", str, width))


def _for_journal(render: ConsoleRenderer) -> Processor:
    """Return a renderer that starts each line with its priority. The journal adds the time."""

    def with_priority(logger: WrappedLogger, method: str, fields: EventDict) -> str:
        prefix = f"<{_SYSLOG_LEVELS.get(fields.pop('level'), 6)}>"
        return prefix + render(logger, method, fields).replace("\n", f"\n{prefix}")

    return with_priority


def _redact_fields(logger: WrappedLogger, method: str, fields: EventDict) -> EventDict:
    """Redact every value. This precedes rendering, whose escapes would disguise a secret."""
    return {k: v if isinstance(v, int | float) else redact(str(v)) for k, v in fields.items()}


def _escape_text(logger: WrappedLogger, method: str, fields: EventDict) -> EventDict:
    """Escape the message and indent the traceback, so that neither can forge a log line."""
    fields["event"] = _escape(" ".join(str(fields["event"]).split()))
    if "exception" in fields:
        fields["exception"] = "\n  ".join(map(_escape, fields["exception"].splitlines()))
    return {key: value for key, value in fields.items() if value != ""}


def _escape(line: str) -> str:
    return line if line.isprintable() else repr(line)[1:-1]


def _quote(value: object) -> str:
    text = str(value)
    return text if text.isprintable() and not set(text) & set(" '\"") else repr(text)


class ReportLog:
    """Logs reports. A repeated warning is limited to one a minute for each channel or way in."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._suppressed: dict[tuple[str, str], tuple[float, int]] = {}

    def __call__(self, report: Report) -> None:
        match report:
            case AttemptEnded(channel, attempt) if attempt.outcome == OutcomeKind.SENT:
                # Asked first, since even a call that structlog drops is slow.
                if _output.isEnabledFor(logging.DEBUG):
                    log.debug("sent", channel=channel, answer=attempt.detail)
            case AttemptEnded(channel, attempt) if attempt.outcome not in _UNREMARKABLE:
                self._warn(
                    f"attempt ended: {attempt.outcome}", channel=channel, cause=attempt.in_words
                )
            case TokenRefused(way, client):
                self._warn("token refused", way=way, client=client)
            case _:
                self._log_change(report)

    def _log_change(self, report: Report) -> None:
        match report:
            case BreakerMoved(channel, service, True, detail):
                log.warning("breaker opened", channel=channel, service=service, cause=detail)
            case BreakerMoved(channel, service):
                log.info("breaker closed", channel=channel, service=service)
            case DeadLettered(channel, reason):
                self._warn(f"dead letters: {reason}", channel=channel, cause=reason.words)
            case AddressSwitchedOff(channel, _, detail):
                self._warn("address switched off", channel=channel, cause=detail)
            case PushDropped(channel, reason):
                self._warn("web push dropped", channel=channel, cause=reason.words)
            case ReloadEnded(problems):
                for problem in problems:
                    log.error("reload failed; nothing has changed", problem=problem)

    def _warn(self, event: str, **fields: str) -> None:
        now, kind = self._clock.steady(), (event, fields.get("channel") or fields["way"])
        until, unlogged = self._suppressed.get(kind, (0.0, 0))
        if now < until:
            self._suppressed[kind] = until, unlogged + 1
        else:
            self._suppressed[kind] = now + _REPEAT_SECONDS, 0
            log.warning(event, **fields, more_since_last=unlogged or "")
