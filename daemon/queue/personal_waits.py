"""The waits that people choose for themselves: a pause, a daily digest, and quiet hours.

Each follows from the event and the person as they are now, so a changed setting needs only that
their holds be looked at again. All three share a digest key, and what is due leaves together.
"""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from daemon.loading import Setup
from daemon.model.delivery import Delivery, Hold, Reason
from daemon.model.event import Event, Priority
from daemon.model.preferences import covers
from daemon.model.quiet_hours import PERSONAL_DIGEST, quiet_hold
from daemon.model.recipient import Recipient
from daemon.store import Transaction

PERSONAL_REASONS = (Reason.PAUSED, Reason.DAILY_DIGEST, Reason.QUIET_HOURS)


def personal_wait(
    setup: Setup, person: Recipient, event: Event, now: float
) -> tuple[Reason, Hold] | None:
    """Return why and how long a message to this person waits, or `None` if it may go."""
    if event.immediate:
        return None
    zone = person.timezone_or(setup.config.server.timezone)
    if (person.paused_until > now or person.daily_digest) and not _is_urgent(setup, event):
        digest_at = _digest_time(setup, person, event, zone)
        until, reason = max((person.paused_until, Reason.PAUSED), (digest_at, Reason.DAILY_DIGEST))
        if until > now:
            return reason, Hold(until, until, PERSONAL_DIGEST)
    hold = quiet_hold(person, event.priority, zone, now)
    return (Reason.QUIET_HOURS, hold) if hold else None


def is_sooner_for_a_sharer(
    tx: Transaction, setup: Setup, delivery: Delivery, event: Event, hold: Hold, now: float
) -> bool:
    """Return whether the person who would take over its address could have the event earlier."""
    sharers = tx.deliveries.sharing_address(delivery, delivery.address or "")
    if not (
        person := tx.recipients.get(delivery.tenant, sharers[0].recipient) if sharers else None
    ):
        return False
    wait = personal_wait(setup, person, event, now)
    return wait is None or wait[1].release_at < hold.release_at


def next_time_of_day(clock_time: str, zone_name: str, after: float) -> float:
    """Return when the clocks there next show this time.

    If a change of the clocks repeats it, the first counts. If it is skipped, it is as much later.
    """
    zone, wanted = ZoneInfo(zone_name), time.fromisoformat(clock_time)
    today = datetime.fromtimestamp(after, zone).date()
    moments = (datetime.combine(today + timedelta(days), wanted, zone) for days in range(-1, 3))
    return next(at for moment in moments if (at := moment.timestamp()) > after)


def _is_urgent(setup: Setup, event: Event) -> bool:
    # A resolution goes only to those who have had the alarm, and may be acting on it.
    is_pressing = event.priority is Priority.CRITICAL or event.is_resolution
    return is_pressing or setup.catalog.is_mandatory(event)


def _digest_time(setup: Setup, person: Recipient, event: Event, zone: str) -> float:
    """Return the time of the event's digest, or 0 if it is in none."""
    category = setup.catalog.category_of(event)
    is_chosen = any(covers(pattern, event.type, category) for pattern in person.daily_digest)
    # Someone is waiting for their reaction.
    if not is_chosen or event.question or event.wants_acknowledgement:
        return 0
    return next_time_of_day(person.digest_time, zone, event.due_at)
