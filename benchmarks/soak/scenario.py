"""The installation under test: its people, its config, and the kinds of event that it gets."""

import base64
import random
import time
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from daemon.channels.email.settings import EmailSettings

Json = dict[str, Any]

PEOPLE = range(1, 129)
"""More than the hundred whose deliveries are written in the event's own commit."""
DIGEST_PEOPLE = PEOPLE[:16]
"""The few who get debounced and throttled events, so that digests form."""
QUIET_HOURS_PEOPLE = range(201, 217)
DAILY_DIGEST_PEOPLE = range(301, 317)
EVERYONE = (*PEOPLE, *QUIET_HOURS_PEOPLE, *DAILY_DIGEST_PEOPLE)
ASKED_PEOPLE = PEOPLE[16:32]
ANSWERS = ("yes", "no")
_CONCURRENCY = 4

DAY = 86400
LAST_QUIET_SECOND = 9 * 3600
"""When the last quiet hours end, in seconds from the start of a part."""
END_OF_PART = DAY + LAST_QUIET_SECOND + 3600
"""By then every daily digest is due, and nobody is in quiet hours."""
_RETENTION = "3d"
BETWEEN_PARTS = 7 * DAY
"""Past the retention, and the five days for which a resolved alert is remembered."""


class Kind(StrEnum):
    INBOX = "inbox"
    CHAT = "chat"
    MAIL = "mail"
    PUSH = "push"
    EVERYWHERE = "everywhere"
    BROADCAST = "broadcast"
    DEBOUNCED = "debounced"
    QUIET = "quiet"
    STORM = "storm"
    PAGE = "page"
    ESCALATED = "escalated"
    ACKNOWLEDGED = "acknowledged"
    DAILY = "daily"
    FILE = "file"
    QUESTION = "question"
    FIRING = "firing"
    """Once it has arrived, it fires again and is raised. Once that has, it is resolved."""
    FIRING_AGAIN = "firing-again"
    RAISED = "raised"
    RESOLVED = "resolved"
    BRIEF = "brief"
    """An alert that is resolved at once, perhaps before it has left."""


class KindSpec(NamedTuple):
    share: float
    people: range
    channels: tuple[str, ...]
    """The channels on which it must arrive."""


KIND_SPECS = {
    Kind.INBOX: KindSpec(54, PEOPLE, ("inbox",)),
    Kind.MAIL: KindSpec(30, PEOPLE, ("mail",)),
    Kind.CHAT: KindSpec(4, PEOPLE, ("tg",)),
    Kind.PUSH: KindSpec(0.8, PEOPLE, ("push",)),
    Kind.EVERYWHERE: KindSpec(0.3, PEOPLE, ("inbox", "tg", "mail", "push")),
    Kind.BROADCAST: KindSpec(0.005, PEOPLE, ("inbox", "tg")),
    Kind.DEBOUNCED: KindSpec(2.5, DIGEST_PEOPLE, ("mail",)),
    Kind.QUIET: KindSpec(1, QUIET_HOURS_PEOPLE, ("inbox", "tg")),
    Kind.STORM: KindSpec(2, DIGEST_PEOPLE[:1], ("tg",)),
    Kind.PAGE: KindSpec(1, PEOPLE, ("pager",)),
    Kind.ESCALATED: KindSpec(0.6, PEOPLE, ("tg", "mail")),
    Kind.ACKNOWLEDGED: KindSpec(0.3, PEOPLE, ("tg",)),
    Kind.DAILY: KindSpec(1.5, DAILY_DIGEST_PEOPLE, ("mail",)),
    Kind.FILE: KindSpec(0.4, PEOPLE, ("mail",)),
    Kind.QUESTION: KindSpec(0.4, ASKED_PEOPLE, ("inbox", "mail")),
    Kind.FIRING: KindSpec(0.3, PEOPLE, ("mail",)),
    Kind.BRIEF: KindSpec(0.15, PEOPLE, ("mail",)),
    # These only follow a firing.
    Kind.FIRING_AGAIN: KindSpec(0, PEOPLE, ("mail",)),
    Kind.RAISED: KindSpec(0, PEOPLE, ("mail",)),
    Kind.RESOLVED: KindSpec(0, PEOPLE, ("mail",)),
}
_ALERT_KINDS = {Kind.FIRING, Kind.BRIEF, Kind.FIRING_AGAIN, Kind.RAISED, Kind.RESOLVED}
IN_ORDER = {Kind.CHAT, Kind.EVERYWHERE, Kind.ESCALATED, Kind.ACKNOWLEDGED}
"""These are queued for Telegram as they are accepted, so they must arrive in that order."""

TYPES: Json = {
    "types": {
        Kind.DEBOUNCED.value: {"debounce": "500ms", "text": {"en": {"title": "Changed"}}},
    }
}
_ROUTES = [
    {"types": "storm", "to": "p1", "channels": "tg", "throttle": "3/1s"},
    {"types": "escalated", "to": [], "escalate": [{"after": "1s", "to": "p2", "channels": "mail"}]},
    {
        "types": "acknowledged",
        "to": [],
        # Later than the clock can jump to, but before the end of the part.
        "escalate": [{"after": "12h", "to": "p2", "channels": "mail"}],
    },
]
ON_CALL = 2


class Event(NamedTuple):
    number: int
    kind: Kind
    person: int
    subject: str = ""
    """The subject of a debounced event. A later event about it may replace this one."""
    firing: int | None = None
    """For a later report on an alert, the number of the event that opened it."""

    def submission(self) -> Json:
        body: Json = {"type": self.kind, "title": f"soak#{self.number}#"}
        if self.kind is not Kind.STORM:
            channels = KIND_SPECS[self.kind].channels
            body["to"] = "group:all" if self.kind is Kind.BROADCAST else f"p{self.person}"
            body["channels"] = channels[:1] if self.kind is Kind.ESCALATED else channels
        if self.subject:
            body["subject"] = {"type": "doc", "id": self.subject}
        elif self.kind is Kind.FILE:
            body["attachments"] = [
                {"name": f"{index}.bin", "content": base64.b64encode(content).decode()}
                for index, content in enumerate(self.files())
            ]
        elif self.kind is Kind.QUESTION:
            body["actions"] = [{"id": answer, "label": answer} for answer in ANSWERS]
        elif self.kind in _ALERT_KINDS:
            body |= self._report()
        return body

    def files(self) -> list[bytes]:
        """Return its attachments. Some share their content, and a few take several chunks."""
        if self.kind is not Kind.FILE:
            return []
        rng = random.Random(self.number)
        size = 300_000 if rng.random() < 0.02 else rng.randrange(1, 8000)
        shared = [b"shared %d" % rng.randrange(3)] if rng.random() < 0.2 else []
        return [self.number.to_bytes(8) + rng.randbytes(size), *shared]

    def _report(self) -> Json:
        first = self.number if self.firing is None else self.firing
        status = "resolved" if self.kind is Kind.RESOLVED else "firing"
        report: Json = {"type": "alert", "alert": {"key": f"alert-{first}", "status": status}}
        if self.kind is Kind.FIRING_AGAIN:
            # If it were told, that would be a repeat under a new id.
            report["title"] = f"soak#{first}#"
        elif self.kind is Kind.RAISED:
            report["priority"] = "high"
        return report

    def destinations(self) -> list[tuple[str, int]]:
        """Return the channel and person of each expected delivery."""
        if self.kind is Kind.ESCALATED:
            return [("tg", self.person), ("mail", ON_CALL)]
        if self.kind is Kind.FIRING_AGAIN:
            return []
        people = PEOPLE if self.kind is Kind.BROADCAST else [self.person]
        return [
            (channel, person) for channel in KIND_SPECS[self.kind].channels for person in people
        ]


def config(channels: Mapping[str, Json], token: str, began: float) -> Json:
    """Return the config. Its limits are out of reach, so any dead letter is a failure."""
    limits = {"concurrency": _CONCURRENCY, "timeout": "3s", "queue_limit": 1_000_000}
    tables = {name: table | limits for name, table in channels.items()}
    tables["mail"]["connect_timeout"] = "3s"
    tables["mail"]["concurrency"] = EmailSettings.model_fields["concurrency"].default
    kept = ("history", "read_inbox", "inbox_attachments", "feedback")
    tables["pager"] |= {"fallback": "mail", "fallback_after": "200ms"}
    return {
        "keys": {"soak": {"token": token, "role": "admin"}},
        "channels": tables,
        "retry": {"first": "50ms", "max": "500ms", "attempts": 10_000, "expire_after": "7d"},
        "breaker": {"threshold": 3, "cooldown": "200ms", "max_cooldown": "500ms"},
        # The shortest retention sets how often the daemon prunes: here, every second.
        "retention": dict.fromkeys(kept, _RETENTION) | {"audit_log": "10s"},
        "web": {"session_lifetime": _RETENTION},
        "recipients": {f"p{person}": _recipient(person, began) for person in EVERYONE},
        "routes": _ROUTES,
    }


def digest_moment(person: int, began: float) -> float:
    """Return when a person's first daily digest is due, in a part that began then."""
    return (began // 60 + 15 * (1 + DAILY_DIGEST_PEOPLE.index(person))) * 60


def time_of_day(moment: float) -> str:
    return time.strftime("%H:%M", time.gmtime(moment))


def _recipient(person: int, began: float) -> Json:
    table: Json = {"addresses": {"email": f"{person}@example.org", "telegram": str(person)}}
    if person in PEOPLE:
        return table | {"groups": "all"}
    if person in DAILY_DIGEST_PEOPLE:
        return table
    # An hour each, staggered: wherever the clock jumps to, two of them are in quiet hours.
    begin = began + 1800 * (QUIET_HOURS_PEOPLE.index(person) - 1)
    return table | {"quiet_hours": f"{time_of_day(begin)}-{time_of_day(begin + 3600)}"}
