"""Checks a submission against its key and its type, and makes the event of it."""

from typing import NamedTuple

from daemon.config.problems import unknown
from daemon.config.settings import KeySettings
from daemon.loading import Setup
from daemon.model.delivery import INBOX
from daemon.model.errors import Forbidden, Invalid
from daemon.model.event import OWN_TYPE_PREFIX, Event, Priority, type_matches
from daemon.routing.submission import Submission

# A program that retries after an outage sends a time that has passed, and must not lose its event.
_LATEST_SCHEDULE = 86400.0


class Origin(NamedTuple):
    tenant: str
    publisher: str
    """The key's name."""


def to_event(setup: Setup, origin: Origin, given: Submission, event_id: int, now: float) -> Event:
    """Check a submission and return its event. Raises `Forbidden` or `Invalid`."""
    if given.type and given.type.startswith(OWN_TYPE_PREFIX):
        raise Forbidden(f'types under "{OWN_TYPE_PREFIX}" are the daemon\'s own', "type")
    declared = setup.catalog.types.get(given.type or "")
    version = given.payload_version or (declared.definition.version if declared else None)
    lifetimes = (given.expire_after, declared.definition.expire_after if declared else None)
    event = Event(
        id=event_id,
        created_at=now,
        tenant=origin.tenant,
        publisher=origin.publisher,
        type=given.type,
        title=given.title or "",
        body=given.body or "",
        format=given.format or "text",
        priority=given.priority or (declared.definition.priority if declared else Priority.NORMAL),
        url=given.url or None,
        tags=given.tags or (),
        to=given.to,
        channels=given.channels,
        payload=given.payload or {},
        payload_version=version,
        declared=declared is not None,
        mandatory=declared is not None and declared.definition.mandatory,
        category=declared.category.key if declared else None,
        actor=given.actor,
        subject=given.subject.to_subject() if given.subject else None,
        send_at=given.send_at.timestamp() if given.send_at else None,
        expire_after=min(filter(None, lifetimes), default=None),
    )
    if event.send_at is not None and event.send_at < now - _LATEST_SCHEDULE:
        raise Invalid("is more than a day in the past; leave it out to send now", "send_at")
    if key := setup.config.keys.get(origin.publisher):
        _check_key_limits(key, event, given.priority)
    for channel in event.channels or ():
        if channel != INBOX and channel not in setup.channels:
            raise Invalid(
                unknown(f'channel "{channel}"', channel, [INBOX, *setup.channels]), "channels"
            )
    if declared is None:
        if not given.has_text:
            raise Invalid("this type is not declared, so the event needs a title or a body", "type")
    elif version in declared.versions:
        declared.versions[version].check_payload(event.payload)
    else:
        known = ", ".join(map(str, sorted(declared.versions)))
        raise Invalid(f"{declared.name} has only the versions {known}", "payload_version")
    return event


def _check_key_limits(key: KeySettings, event: Event, priority: Priority | None) -> None:
    if key.types is not None and not any(type_matches(p, event.type) for p in key.types):
        raise Forbidden(f"this key may send only the types {', '.join(key.types)}", "type")
    if priority and key.max_priority.is_below(priority):
        raise Forbidden(f"this key may send up to priority {key.max_priority}", "priority")
    if key.channels is not None and not set(event.channels or ()) <= set(key.channels):
        raise Forbidden(f"this key may use only the channels {', '.join(key.channels)}", "channels")
    # Naming channels and nobody would reach those channels' own addresses.
    to_own_addresses = event.to is None and event.channels and key.channels is None
    if key.to is not None and (to_own_addresses or not set(event.to or ()) <= set(key.to)):
        raise Forbidden(f"this key may send only to {', '.join(key.to)}", "to")
