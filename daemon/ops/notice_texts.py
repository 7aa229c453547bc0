"""Which reports the operator is told of, and in what words."""

from daemon.config.values import format_duration
from daemon.loading import Setup
from daemon.model.bus import (
    AddressDenied,
    AddressSwitchedOff,
    BreakerMoved,
    PushDropped,
    ReloadEnded,
    Report,
)
from daemon.model.event import OWN_TYPE_PREFIX, Event, Priority, Subject
from daemon.store.notices import Notice, NoticeKind

_PROBLEMS_SHOWN = 20
_NOT_URGENT = (NoticeKind.BREAKER_CLOSED, NoticeKind.ADDRESS_OFF)


def notice_of(report: Report) -> Notice | None:
    """Return the notice for a report. Those of dead letters are stored with the death instead."""
    match report:
        case BreakerMoved(channel, service, opened, detail):
            kind = NoticeKind.BREAKER_OPENED if opened else NoticeKind.BREAKER_CLOSED
            return Notice(kind, channel, service, detail=detail if opened else "")
        case AddressSwitchedOff(channel):
            # What the provider said names the address, which only the status may show.
            return Notice(NoticeKind.ADDRESS_OFF, channel)
        case AddressDenied(channel):
            return Notice(NoticeKind.ADDRESS_DENIED, channel)
        case PushDropped(channel, reason):
            return Notice(NoticeKind.PUSH_DROPPED, channel, detail=reason.words)
        case ReloadEnded(problems) if problems:
            more = len(problems) - _PROBLEMS_SHOWN
            lines = [*problems[:_PROBLEMS_SHOWN], *[f"and {more} more"] * (more > 0)]
            return Notice(NoticeKind.RELOAD_FAILED, detail="\n".join(lines))
    return None


def outdated_by(report: Report) -> Notice | None:
    """Return the notice that is no longer news after this report."""
    match report:
        case BreakerMoved(channel, service, opened):
            kind = NoticeKind.BREAKER_CLOSED if opened else NoticeKind.BREAKER_OPENED
            return Notice(kind, channel, service)
        case ReloadEnded(problems) if not problems:
            return Notice(NoticeKind.RELOAD_FAILED)
    return None


def event_of(notice: Notice, event_id: int, now: float, setup: Setup, *, is_shared: bool) -> Event:
    """Return a notice as an event of the default tenant.

    If the installation `is_shared` with other tenants, it leaves out what a provider or the
    config says, which may name their people.
    """
    title, body = _words(notice, setup, is_shared=is_shared)
    return Event(
        id=event_id,
        created_at=now,
        type=OWN_TYPE_PREFIX + notice.kind,
        title=title + (f" ({notice.total})" if notice.total > 1 else ""),
        body=body,
        priority=Priority.NORMAL if notice.kind in _NOT_URGENT else Priority.HIGH,
        subject=Subject(OWN_TYPE_PREFIX + notice.kind, notice.channel) if notice.channel else None,
        payload={"channel": notice.channel, "service": notice.service, "count": notice.total},
    )


def _words(notice: Notice, setup: Setup, *, is_shared: bool) -> tuple[str, str]:
    kind, channel, service, _, detail = notice
    name = f"{channel} ({service})" if service else channel
    kept_for = format_duration(setup.config.retention.dead_letters)
    replay = f"See: tidings dead list\nTo send them: tidings dead replay --channel {channel}"
    match kind:
        case NoticeKind.BREAKER_OPENED:
            cause = "See: tidings status" if is_shared else f"The last error: {detail}"
            return f"Channel {name} is failing", f"Its messages wait in the queue. {cause}"
        case NoticeKind.BREAKER_CLOSED:
            return f"Channel {name} works again", "Its backlog is being sent."
        case NoticeKind.DEAD_LETTERS:
            body = f"The latest died because {detail}. Dead letters are kept for {kept_for}."
            return f"Dead letters on {channel}", f"{body}\n{replay}"
        case NoticeKind.DEAD_LETTERS_EXPIRING:
            body = f"They were never sent, and in {detail} they can no longer be replayed."
            return f"Dead letters on {channel} are about to be pruned", f"{body}\n{replay}"
        case NoticeKind.ADDRESS_OFF:
            body = "The provider says that it no longer exists. See: tidings status"
            return f"Address switched off on {channel}", body
        case NoticeKind.ADDRESS_DENIED:
            body = "Its messages wait in the queue. For the provider's answer, see: tidings status"
            return f"An address is being refused on {channel}", body
        case NoticeKind.PUSH_DROPPED:
            body = f"Messages were dropped because {detail}."
            return f"Push messages dropped on {channel}", f"{body}\n{replay}"
    return _words_without_channel(notice, is_shared=is_shared)


def _words_without_channel(notice: Notice, *, is_shared: bool) -> tuple[str, str]:
    detail = notice.detail
    match notice.kind:
        case NoticeKind.FEEDBACK_FAILING:
            body = "It waits in the log, and is tried again. See: tidings status"
            return f"Feedback to {notice.service} is failing", body
        case NoticeKind.RELOAD_FAILED:
            cause = "See: tidings status" if is_shared else detail
            return "Reload failed", f"The previous settings stay in force.\n{cause}"
        case NoticeKind.SPOOL_REFUSED:
            body = "The log says why. It is tried again at each reload, until you delete it:"
            return "A mail in the spool is refused", f"{body} {detail}"
        case _:
            command = f"show {detail}" if detail else "list"
            body = "No route took it, or its audience is unknown or has no address."
            return "An event reached nobody", f"{body} See: tidings events {command}"
