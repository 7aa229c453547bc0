"""Says what a new config removes, and what only the store can tell about it."""

from collections import Counter
from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from daemon.catalog.languages import has_match
from daemon.loading import Setup
from daemon.model.delivery import Status
from daemon.model.text import counted
from daemon.ops.outline import Item, Kind, Outline, items_of
from daemon.people.profiles import is_known
from daemon.store import Transaction

_TYPES_NAMED = 10
_WORDS: dict[Kind, str] = {
    "channel": "the channel {}",
    "enabled": "the channel {} from use (enabled = false)",
    "key": "the key {}",
    "recipient": "the recipient {}, who becomes inactive",
    "address": "the address {}",
    "group": "the group {}",
    "member": "the member {}",
    "route": "the route from {}",
    "type": "the type {}",
    "heartbeat": "the heartbeat {}",
    "tenant": "the settings of the tenant {}",
}


class Removal(BaseModel):
    kind: Kind
    name: str
    in_words: str


class Review(BaseModel):
    removes: list[Removal]
    warnings: list[str]
    settled: list[str]
    """The load's warnings of unknown names that the store knows."""

    def amend(self, warnings: Iterable[str]) -> list[str]:
        """Return a load's warnings, as far as they hold, and those of this review."""
        settled = set(self.settled)
        return [*dict.fromkeys(each for each in warnings if each not in settled), *self.warnings]


def review(tx: Transaction, running: Setup, new: Outline) -> Review:
    counts = tx.deliveries.counts_by_status()
    languages = Counter(new.languages)
    if new.texts:
        languages.update(tx.recipients.languages_outside_the_config())
    return Review(
        removes=[_removal(item, counts) for item in removed_items(running, new)],
        warnings=language_warnings(new.texts, languages),
        settled=[
            warning
            for warning, (tenants, name) in new.undeclared.items()
            if any(is_known(tx, tenant, name) for tenant in tenants)
        ],
    )


def removed_items(running: Setup, new: Outline) -> list[Item]:
    kept = set(new.declares)
    gone = {item[:2]: item for item in items_of(running) if item[:2] not in kept}
    return [item for item in gone.values() if gone.keys().isdisjoint(item.part_of)]


def language_warnings(texts: Mapping[str, list[str]], people: Mapping[str, int]) -> list[str]:
    """Return a warning for each language that people have, and some type has no text in."""
    warnings = []
    for language, count in sorted(people.items()):
        if types := [name for name, own in texts.items() if not has_match(own, language)]:
            more = len(types) - _TYPES_NAMED
            named = ", ".join(types[:_TYPES_NAMED]) + (f" and {more} more" if more > 0 else "")
            warnings.append(
                f'"{language}" is the language of {counted(count, "person", "people")}, but there '
                f"is no text.{language} in {named}; they get another language"
            )
    return warnings


def _removal(item: Item, counts: Mapping[str, Mapping[str, int]]) -> Removal:
    words = _WORDS[item.kind].format(item.name)
    if item.kind in ("channel", "enabled"):
        own = counts.get(item.name, {})
        left = [f"{own[s]:,} {s}" for s in (Status.QUEUED, Status.HELD, Status.DEAD) if s in own]
        words += f", which has deliveries: {', '.join(left)}" if left else ""
    return Removal(kind=item.kind, name=item.name, in_words=words)
