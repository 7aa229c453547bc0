"""Decides which of an event's drafts wait, and until when."""

from collections.abc import Callable, Collection, Mapping

from daemon.catalog.types import NotificationType
from daemon.loading import Setup
from daemon.model.delivery import INBOX, Delivery, Hold, Reason, Status
from daemon.model.event import Event
from daemon.model.quiet_hours import quiet_hold
from daemon.model.recipient import Recipient
from daemon.queue.lifecycle import end
from daemon.routing.audience import Addressees, AudienceMatch
from daemon.store import Transaction
from daemon.store.holds import Held

# Events of one burst settle moments apart. The first waits this share of its debounce for the rest.
_DIGEST_PATIENCE = 0.5

_Wait = tuple[Reason, Hold]


def hold_back(
    setup: Setup,
    event: Event,
    drafts: Collection[Delivery],
    people: Mapping[str, Recipient],
    matches_for: Callable[[Delivery], list[AudienceMatch]],
    now: float,
) -> list[Held]:
    """Marks the drafts that wait as `HELD`, and returns them with their holds."""
    for_all = _wait_of_event(event, setup.catalog.type_of(event), now)
    zone, held = setup.config.server.timezone, []
    for draft in drafts:
        if draft.status is not Status.QUEUED:
            continue
        wait = None if draft.step else for_all
        if draft.channel == INBOX:
            # An inbox disturbs nobody and lists its rows one by one.
            wait = wait and (wait[0], Hold(wait[1].release_at, wait[1].latest))
        elif not (wait := wait or _wait_of_storm(matches_for(draft))):
            hold = quiet_hold(people.get(draft.recipient), event.priority, zone, now)
            wait = hold and (Reason.QUIET_HOURS, hold)
        if wait:
            draft.hold(*wait)
            held.append((draft, wait[1]))
    return held


def _wait_of_event(event: Event, declared: NotificationType | None, now: float) -> _Wait | None:
    start = max(event.send_at or 0, event.created_at)
    if declared and (debounce := declared.definition.debounce):
        key, latest = f"category:{declared.category.key}", start + declared.longest_debounce
        return Reason.DEBOUNCE, Hold(start + debounce, latest, key, debounce * _DIGEST_PATIENCE)
    return (Reason.SCHEDULE, Hold(start, start)) if event.send_at and start > now else None


def _wait_of_storm(matches: list[AudienceMatch]) -> _Wait | None:
    """One way that is not throttled is enough for it to go."""
    if not matches or not all(match.target.storm for match in matches):
        return None
    soonest = min((match.target for match in matches), key=lambda target: target.storm_ends_at)
    return Reason.STORM, Hold(
        soonest.storm_ends_at, soonest.storm_ends_at, f"storm:{soonest.storm}"
    )


def replace_earlier(tx: Transaction, event: Event, held: list[Held], now: float) -> list[Held]:
    """A debounced event takes the place of those like it, and inherits how long they may wait."""
    debounced = [draft for draft, _ in held if draft.reason is Reason.DEBOUNCE]
    if not (debounced and event.subject and event.type):
        return held
    addressees = Addressees(debounced)
    earlier = [
        (delivery, hold)
        for delivery, hold in tx.holds.about(
            event.tenant, event.subject.key, event.type, addressees.recipients
        )
        if delivery.reason is Reason.DEBOUNCE
        and delivery.event_id != event.id
        and delivery in addressees
    ]
    replaced = [delivery for delivery, _ in earlier]
    end(tx, replaced, Status.CANCELLED, Reason.REPLACED, now, f"by event {event.id}")
    limits = {delivery.recipient: hold.latest for delivery, hold in earlier}

    def limited(delivery: Delivery, hold: Hold) -> Held:
        latest = max(
            min(hold.latest, limits.get(delivery.recipient, hold.latest)), event.send_at or 0
        )
        hold = hold._replace(release_at=min(hold.release_at, latest), latest=latest)
        delivery.hold(Reason.DEBOUNCE, hold)
        return delivery, hold

    return [limited(*each) for each in held]
