"""Holds drafts back for a schedule, a debounce, a route's throttle or other alerts."""

from collections.abc import Sequence

from daemon.catalog.types import NotificationType
from daemon.model.delivery import INBOX, Delivery, Hold, Reason
from daemon.model.event import Event
from daemon.queue.decisions import Decision, Refuse, Wait
from daemon.routing.audience import Audience, AudienceMatch

# Events of one burst settle moments apart. The first waits this share of its debounce for the rest.
_DIGEST_GRACE = 0.5
_SECONDS_FOR_STEPS = 1.0

_Wait = tuple[Reason, Hold]


def schedule(
    event: Event,
    declared: NotificationType | None,
    audience: Audience,
    decisions: list[Decision],
    now: float,
) -> list[Decision]:
    """Return the decisions, with a `Wait` for each draft whose time has not come.

    That goes before quiet hours, which are looked at again when the hold ends.
    """
    of_event = _wait_of_event(event, declared, now)
    may_gather = not event.immediate and (event.gather is not None or audience.is_throttled)
    if of_event is None and not may_gather:
        return decisions
    scheduled = []
    for decision in decisions:
        draft = decision.candidate.delivery
        wait = None if draft.step else of_event
        # An address that is switched off may be on again by then, or else falls back then.
        if isinstance(decision, Refuse) and decision.reason is not Reason.ADDRESS_OFF:
            wait = None
        elif draft.channel == INBOX:
            # An inbox disturbs nobody and lists its rows one by one.
            wait = wait and (wait[0], Hold(wait[1].release_at, wait[1].latest))
        elif may_gather:
            wait = (
                wait or _wait_of_storm(audience.matches_of(draft)) or _gathering(event, draft, now)
            )
        scheduled.append(Wait(decision.candidate, decision.address, *wait) if wait else decision)
    return scheduled


def _wait_of_event(event: Event, declared: NotificationType | None, now: float) -> _Wait | None:
    start = event.due_at
    if declared and event.is_routed and (debounce := declared.definition.debounce):
        key, latest = f"category:{declared.category.key}", start + declared.longest_debounce
        return Reason.DEBOUNCE, Hold(start + debounce, latest, key, debounce * _DIGEST_GRACE)
    return (Reason.SCHEDULE, Hold(start, start)) if event.send_at and start > now else None


def _gathering(event: Event, draft: Delivery, now: float) -> _Wait | None:
    """Return the wait for other alerts. Those that are held for no time still leave together."""
    if event.gather is None or event.alert is None:
        return None
    # The steps of alerts that came together are planned one by one.
    seconds = max(event.gather, _SECONDS_FOR_STEPS) if draft.step else event.gather
    key = f"alerts:{event.alert.status}:{draft.step}"
    return Reason.GATHERING, Hold(now + seconds, now + 2 * seconds, key, seconds)


def _wait_of_storm(matches: Sequence[AudienceMatch]) -> _Wait | None:
    """Return the wait for a throttle's digest. One match that is not throttled lets it go."""
    if not matches or not all(match.target.storm for match in matches):
        return None
    soonest = min((match.target for match in matches), key=lambda target: target.storm_ends_at)
    ends_at = soonest.storm_ends_at
    return Reason.STORM, Hold(ends_at, ends_at, f"storm:{soonest.storm}")
