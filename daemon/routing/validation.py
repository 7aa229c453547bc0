"""Checks a submission against its key and its type, and makes the event of it."""

from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

from daemon.catalog.types import NotificationType
from daemon.config.problems import unknown
from daemon.config.settings import KeySettings
from daemon.loading import Setup
from daemon.model.bare_address import ADDRESS_KIND, is_bare
from daemon.model.delivery import INBOX
from daemon.model.errors import Forbidden, Invalid
from daemon.model.event import (
    OWN_TYPE_PREFIX,
    AlertInfo,
    AlertName,
    AlertStatus,
    Event,
    Priority,
    type_matches,
)
from daemon.model.question import LONGEST_ANSWER_TIME, Action, answer_ids
from daemon.model.withholding import without_content
from daemon.routing.submission import Submission, Translated

# A program that retries after an outage sends a time that has passed, and must not lose its event.
_LATEST_SCHEDULE = 86400.0
_NO_TIME = 1e-9  # Zero would mean no limit.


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
        immediate=declared is not None and declared.definition.immediate,
        sensitive=declared is not None and declared.definition.sensitive,
        category=declared.category.key if declared else None,
        actor=given.actor,
        subject=given.subject.to_subject() if given.subject else None,
        send_at=given.send_at.timestamp() if given.send_at else None,
        expire_after=min(filter(None, lifetimes), default=None),
        attachments=given.stored_files,
    )
    if event.send_at is not None and event.send_at < now - _LATEST_SCHEDULE:
        raise Invalid("is more than a day in the past; leave it out to send now", "send_at")
    _add_thread(event, given)
    if given.actions or given.answer_within or declared:
        _add_actions(event, given, declared)
    if event.sensitive:
        _check_sensitive(event)
        if event.expire_after and isinstance(given, Translated):
            event.expire_after = max(event.expire_after - given.age, _NO_TIME)
    if given.resolves and not given.payload:
        # It goes where its alert has gone, so it needs no type, text or audience.
        return replace(event, declared=False, to=None, channels=None)
    # An update without a type is checked once it has its original's.
    check_key_limits(setup, event, given.priority, any_type=bool(given.replaces and not given.type))
    _check_channels(setup, event)
    if declared:
        _check_payload(declared, event)
    elif not given.has_content:
        raise Invalid("this type is not declared, so the event needs a title or a body", "type")
    return event


def _check_channels(setup: Setup, event: Event) -> None:
    for channel in event.channels or ():
        if channel != INBOX and channel not in setup.channels:
            raise Invalid(
                unknown(f'channel "{channel}"', channel, [INBOX, *setup.channels]), "channels"
            )
    if ADDRESS_KIND not in setup.config.address_kinds and any(map(is_bare, event.to or ())):
        raise Invalid("names an email address, but there is no email channel", "to")


def _check_payload(declared: NotificationType, event: Event) -> None:
    if (version := declared.versions.get(event.payload_version or 0)) is None:
        known = ", ".join(map(str, sorted(declared.versions)))
        raise Invalid(f"{declared.name} has only the versions {known}", "payload_version")
    try:
        version.check_payload(event.payload)
    except Invalid as invalid:
        raise Invalid(without_content(str(invalid), event), invalid.field) from None


def _check_sensitive(event: Event) -> None:
    """Refuse what would have to be kept, or shown on a page, after the event has been wiped."""
    for field, value, what in (
        ("attachments", event.attachments, "have files"),
        ("actions", answer_ids(event.actions), "ask a question"),
        ("alert", event.alert, "be an alert"),
        ("replaces", event.replaces or event.sequence, "update another"),
    ):
        if value:
            raise Invalid(f"{event.type} is sensitive, so its events cannot {what}", field)


def _add_actions(event: Event, given: Submission, declared: NotificationType | None) -> None:
    version = declared and declared.versions.get(event.payload_version or 1)
    if given.actions is not None:
        event.actions = tuple(Action(a.label or a.id or "", a.url, a.id) for a in given.actions)
    elif version and version.definition.actions:
        # The answers are kept with the event, so that editing the type changes no open question.
        event.actions, event.has_type_actions = version.answers, True
    if answer_ids(event.actions):
        of_type = declared.definition.answer_within if declared else None
        if (given.answer_within or 0) > LONGEST_ANSWER_TIME:
            raise Invalid("must be at most ten years; leave it out for no limit", "answer_within")
        seconds = given.answer_within or of_type or event.expire_after
        event.answer_within = seconds and min(seconds, LONGEST_ANSWER_TIME)
    elif given.answer_within:
        raise Invalid("needs an action with an id, or there is nothing to answer", "answer_within")


def _add_thread(event: Event, given: Submission) -> None:
    event.replaces = int(given.replaces) if given.replaces else None
    event.keeps_priority = bool(given.replaces and not given.priority)
    if given.replaces and given.attachments is None and not given.stored_files:
        event.keeps_attachments = True
    if isinstance(given, Translated):
        event.gather, event.sequence = given.gather, given.sequence
        event.shows_tags = given.shows_tags and bool(event.tags)
    if batch := given.alert_batch:
        is_firing = any(report.is_firing for report in batch.reports)
        status = AlertStatus.FIRING if is_firing else AlertStatus.RESOLVED
        event.alert = AlertInfo(status, tuple(AlertName(r.key, r.name) for r in batch.reports))


def check_key_limits(
    setup: Setup, event: Event, priority: Priority | None, *, any_type: bool = False
) -> None:
    """Raise a `Refusal` if the event, with the priority that it names, is beyond its key."""
    if (key := setup.config.keys.get(event.publisher)) is None:
        return
    if (
        key.types is not None
        and not any_type
        and not any(type_matches(p, event.type) for p in key.types)
    ):
        raise Forbidden(f"this key may send only the types {', '.join(key.types)}", "type")
    if priority and key.max_priority.is_below(priority):
        raise Forbidden(f"this key may send up to priority {key.max_priority}", "priority")
    if key.channels is not None and not set(event.channels or ()) <= set(key.channels):
        raise Forbidden(f"this key may use only the channels {', '.join(key.channels)}", "channels")
    _check_audience(key, event)
    if key.strict and not any_type and event.type not in setup.catalog.types:
        if event.type is None:
            raise Invalid("is required, since this key is strict", "type")
        cause = unknown(f'type "{event.type}"', event.type, setup.catalog.types)
        raise Invalid(f"{cause} (this key is strict)", "type")


def _check_audience(key: KeySettings, event: Event) -> None:
    if not key.may_name_addresses and any(map(is_bare, event.to or ())):
        raise Forbidden("this key may not send to bare addresses (its bare_addresses)", "to")
    if key.to is None:
        return
    # Naming channels and nobody would reach those channels' own addresses.
    to_own_addresses = event.to is None and event.channels and key.channels is None
    if to_own_addresses or not set(filterfalse(is_bare, event.to or ())) <= set(key.to):
        raise Forbidden(f"this key may send only to {', '.join(key.to)}", "to")
