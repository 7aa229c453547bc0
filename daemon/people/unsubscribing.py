"""Switches off what an unsubscribe link names, and undoes exactly that."""

from collections.abc import Sequence
from typing import NamedTuple

from daemon.catalog.unsubscribe_token import ALL_TYPES
from daemon.model.preferences import ANY_CHANNEL, ON, Choice, Preferences, by_channel
from daemon.model.recipient import Recipient
from daemon.people.preferences import change_preferences
from daemon.store import Transaction
from daemon.store.hashing import hashed_key

_Switch = tuple[str, str, Choice | None]
"""A type pattern, a channel's id or type, and what is said of them, if anything."""


class Unsubscription(NamedTuple):
    person: Recipient
    patterns: Sequence[str]
    channel_types: Sequence[str]
    channel_ids: Sequence[str]
    """The other names of the channels that it covers."""

    @property
    def key(self) -> tuple[str, str, str]:
        link = hashed_key(len(self.patterns), *self.patterns, *self.channel_types)
        return self.person.tenant, self.person.id, link


def is_done(tx: Transaction, wanted: Unsubscription) -> bool:
    """Return whether such a link has changed something, and is still in force."""
    is_used = bool(tx.unsubscriptions.get(*wanted.key))
    return is_used and not _still_on(_preferences(tx, wanted), wanted)


def unsubscribe(tx: Transaction, wanted: Unsubscription, now: float) -> None:
    before = _still_on(_preferences(tx, wanted), wanted)
    # After the mail program's own click this changes nothing, and Undo is to undo that click.
    if before or tx.unsubscriptions.get(*wanted.key) is None:
        tx.unsubscriptions.save(*wanted.key, before, now)
        _save(tx, wanted, [(pattern, name, False) for pattern, name, _ in before], now)


def undo(tx: Transaction, wanted: Unsubscription, now: float) -> None:
    """Restore what the link has changed. Where that is not known, clear all that it names."""
    before = tx.unsubscriptions.get(*wanted.key)
    if before is None:
        names = {*wanted.channel_types, *wanted.channel_ids}
        before = [(pattern, name, None) for pattern in wanted.patterns for name in names]
    preferences = _preferences(tx, wanted)
    _save(tx, wanted, [each for each in before if _said(preferences, *each[:2]) is False], now)
    tx.unsubscriptions.save(*wanted.key, [], now)


def _still_on(preferences: Preferences, wanted: Unsubscription) -> list[_Switch]:
    """Return the switches that are not yet off."""
    patterns = list(wanted.patterns)
    if ALL_TYPES in patterns:
        # An exception would go on overruling it.
        names = (ANY_CHANNEL, *wanted.channel_types, *wanted.channel_ids)
        patterns += [p for p in preferences if any(_said(preferences, p, n) == ON for n in names)]
    return [
        (pattern, name, said)
        for pattern in dict.fromkeys(patterns)
        for name in wanted.channel_types
        if (said := _said(preferences, pattern, name)) is not False
        and preferences.get(pattern) is not False
    ]


def _said(preferences: Preferences, pattern: str, name: str) -> Choice | None:
    return by_channel(preferences.get(pattern, {})).get(name)


def _preferences(tx: Transaction, wanted: Unsubscription) -> Preferences:
    person = wanted.person
    return (tx.recipients.get(person.tenant, person.id) or person).preferences


def _save(tx: Transaction, wanted: Unsubscription, switches: Sequence[_Switch], now: float) -> None:
    changed = dict(_preferences(tx, wanted))
    for pattern, name, choice in switches:
        entry = changed.get(pattern, True)
        others = {} if entry is True else by_channel(entry)
        others.pop(name, None)
        changed[pattern] = others | ({} if choice is None else {name: choice})
    kept = {pattern: entry for pattern, entry in changed.items() if entry != {}}
    change_preferences(tx, wanted.person, kept, now)
