"""People, the groups they are in, and the tenants they belong to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

from daemon.model.bare_address import person_id
from daemon.model.event import Event, Subject
from daemon.model.preferences import Preferences, allows
from daemon.model.question import Question

GROUP_PREFIX = "group:"
EVERYONE = "*"
"""The built-in group of a tenant's active people."""
MOST_DEVICES = 10_000
DEFAULT_DIGEST_TIME = "08:00"


# Like `Event`, it is not frozen: a broadcast makes thousands.
@dataclass(slots=True)
class Recipient:
    """A person, with what they chose themselves laid over what the config or the API says."""

    tenant: str
    id: str
    name: str = ""
    language: str | None = None
    timezone: str | None = None
    quiet_hours: str | None = None
    critical_breaks_quiet: bool = True
    last_quiet_hours: str | None = None
    """What they had before they turned them off."""
    daily_digest: Sequence[str] = ()
    """Patterns of the types that wait for `digest_time`."""
    digest_time: str = DEFAULT_DIGEST_TIME
    paused_until: float = 0
    tested_at: Mapping[str, float] | None = None
    """By channel, when a test has shown that an address which had been refused works."""
    active: bool = True
    addresses: Mapping[str, str] = field(default_factory=dict)
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """The application's own, for templates."""
    preferences: Preferences = field(default_factory=dict)
    tenant_timezone: str | None = None
    from_config: bool = False
    is_unreadable: bool = False
    """Their stored row cannot be read, so nothing is known of their addresses or consent."""

    @property
    def shown_name(self) -> str:
        return self.name or person_id(self.id) or "…"

    def timezone_or(self, of_server: str) -> str:
        return self.timezone or self.tenant_timezone or of_server

    def address_for(self, channel_id: str, channel_type: str) -> str | None:
        return self.addresses.get(channel_id, self.addresses.get(channel_type)) or None

    def wants(self, event_type: str | None, category: str | None, channel: Collection[str]) -> bool:
        """Return whether their preferences allow this type under all of a channel's names."""
        return allows(self.preferences, event_type, category, channel)


class Device(NamedTuple):
    id: int
    recipient: str
    subscription: str
    created_at: float
    name: str | None
    used_at: float | None
    """When its browser was last here, or its push service last took a message."""


class Tenant(NamedTuple):
    id: str
    name: str | None = None
    base_url: str | None = None
    app_scheme: str | None = None
    language: str | None = None
    timezone: str | None = None
    sender: str | None = None
    reply_to: str | None = None
    logo: str | None = None
    color: str | None = None


class Target(NamedTuple):
    """An audience and the channels to reach it on: an event's own, or a matched route's."""

    origin: str
    """In words, for `explain`."""
    to: tuple[str, ...] | None
    """`None`: the channels' own addresses."""
    channels: tuple[str, ...] | None
    """`None`: every channel that has an address, and the inbox."""
    storm: str | None = None
    """Names the route, if the event is over its throttle."""
    storm_ends_at: float = 0.0
    channels_implied: bool = False
    """Nobody named `channels`: they are only all that the publisher's key may use."""
    thread: int | None = None
    """It stands for whoever is in this thread, each on the channels on which they are."""
    is_exact: bool = False
    """Its channels are meant as they are named, and no tenant's own takes their place."""


class RenderData(NamedTuple):
    """The current state of the tenant, actors, subjects and questions that some events name."""

    tenant: Tenant
    actor_names: Mapping[str, str]
    subject_data: Mapping[Subject, Mapping[str, Any]]
    viewers: Mapping[Subject, Collection[str]] = MappingProxyType({})
    """For each hidden subject, the people who may still see it."""
    questions: Mapping[int, Question] = MappingProxyType({})
    """By their ids. Those who answered them are in `actor_names`."""

    def question_of(self, event: Event, now: float) -> Question | None:
        question = self.questions.get(event.question or 0)
        return question and question.as_of(now)

    def seen_by(self, recipient: str) -> "RenderData":
        """Return it without the current data of the subjects that are hidden from this person."""
        hidden = {subject for subject, people in self.viewers.items() if recipient not in people}
        if not hidden:
            return self
        shown = {key: data for key, data in self.subject_data.items() if key not in hidden}
        return self._replace(subject_data=shown)
