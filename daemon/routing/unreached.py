"""Notices an event that reaches nobody."""

from collections.abc import Sequence

from daemon.model.delivery import Reason
from daemon.model.event import DEFAULT_TENANT, Event
from daemon.queue.decisions import Decision, Refuse
from daemon.store import Transaction
from daemon.store.installation import UNROUTED
from daemon.store.notices import Notice, NoticeKind

REACHED_NOBODY = "It reached nobody: it has no audience of its own, and no route gave it one."
# Unlike an opt-out or a filter, these are no choice about this event.
_UNREACHABLE = (
    Reason.UNKNOWN_RECIPIENT,
    Reason.NO_ADDRESS,
    Reason.INVALID_ADDRESS,
    Reason.ADDRESS_OFF,
    Reason.INACTIVE,
    Reason.CHANNEL_REMOVED,
    Reason.CHANNEL_DISABLED,
    Reason.SENSITIVE,
)


def report_if_unreached(
    tx: Transaction, event: Event, decisions: Sequence[Decision], *, is_whole: bool
) -> None:
    """Count an event that reaches nobody, and have the operator told.

    With `is_whole`, these are all the decisions on it. Otherwise its stored deliveries count too.
    """
    if not all(map(_is_unreachable, decisions)):
        return
    if not is_whole and tx.deliveries.has_other_reason(event.id, _UNREACHABLE):
        return
    if not decisions and (is_whole or not tx.deliveries.counts(event.id)):
        tx.events.note(event.id, REACHED_NOBODY)
    if not event.is_own:
        tx.installation.count(UNROUTED)
        which = str(event.id) if event.tenant == DEFAULT_TENANT else ""
        tx.notices.add(Notice(NoticeKind.UNROUTED, detail=which))


def _is_unreachable(decision: Decision) -> bool:
    if not isinstance(decision, Refuse):
        return False
    instance = decision.candidate.instance
    falls_back = decision.reason is Reason.ADDRESS_OFF and instance and instance.settings.fallback
    return decision.reason in _UNREACHABLE and not falls_back
