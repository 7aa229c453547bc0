"""The installation under test: its people, its config, and the kinds of event that it gets."""

import time
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

Json = dict[str, Any]

PEOPLE = range(1, 129)
"""More than the hundred whose deliveries are written in the event's own commit."""
DIGEST_PEOPLE = PEOPLE[:16]
"""The few who get debounced and throttled events, so that digests form."""
QUIET_HOURS_PEOPLE = range(201, 217)
CONCURRENCY = 4
LAST_QUIET_SECOND = 9 * 3600
"""When the last quiet hours end, in seconds from the start of the run."""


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


class KindSpec(NamedTuple):
    share: float
    people: range
    channels: tuple[str, ...]
    """The channels on which it must arrive."""


KIND_SPECS = {
    Kind.INBOX: KindSpec(38, PEOPLE, ("inbox",)),
    Kind.CHAT: KindSpec(34, PEOPLE, ("tg",)),
    Kind.MAIL: KindSpec(5, PEOPLE, ("mail",)),
    Kind.PUSH: KindSpec(5, PEOPLE, ("push",)),
    Kind.EVERYWHERE: KindSpec(2, PEOPLE, ("inbox", "tg", "mail", "push")),
    Kind.BROADCAST: KindSpec(0.04, PEOPLE, ("inbox", "tg")),
    Kind.DEBOUNCED: KindSpec(4, DIGEST_PEOPLE, ("mail",)),
    Kind.QUIET: KindSpec(3, QUIET_HOURS_PEOPLE, ("inbox", "tg")),
    Kind.STORM: KindSpec(3, DIGEST_PEOPLE[:1], ("tg",)),
    Kind.PAGE: KindSpec(3, PEOPLE, ("pager",)),
    Kind.ESCALATED: KindSpec(2, PEOPLE, ("tg", "mail")),
    Kind.ACKNOWLEDGED: KindSpec(1, PEOPLE, ("tg",)),
}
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
        # Longer than any one jump of the clock: it is always acknowledged in time.
        "escalate": [{"after": "2h", "to": "p2", "channels": "mail"}],
    },
]
ON_CALL = 2


class Event(NamedTuple):
    number: int
    kind: Kind
    person: int
    subject: str = ""
    """The subject of a debounced event. A later event about it may replace this one."""

    def submission(self) -> Json:
        body: Json = {"type": self.kind, "title": f"soak#{self.number}#"}
        if self.kind is not Kind.STORM:
            channels = KIND_SPECS[self.kind].channels
            body["to"] = "group:all" if self.kind is Kind.BROADCAST else f"p{self.person}"
            body["channels"] = channels[:1] if self.kind is Kind.ESCALATED else channels
        return body | ({"subject": {"type": "doc", "id": self.subject}} if self.subject else {})

    def destinations(self) -> list[tuple[str, int]]:
        """Return the channel and person of each expected delivery."""
        if self.kind is Kind.ESCALATED:
            return [("tg", self.person), ("mail", ON_CALL)]
        people = PEOPLE if self.kind is Kind.BROADCAST else [self.person]
        return [
            (channel, person) for channel in KIND_SPECS[self.kind].channels for person in people
        ]


def config(channels: Mapping[str, Json], token: str) -> Json:
    """Return the config. Its limits are out of reach, so any dead letter is a failure."""
    limits = {"concurrency": CONCURRENCY, "timeout": "3s", "queue_limit": 1_000_000}
    tables = {name: table | limits for name, table in channels.items()}
    tables["mail"]["connect_timeout"] = "3s"
    tables["pager"] |= {"fallback": "mail", "fallback_after": "200ms"}
    return {
        "keys": {"soak": {"token": token, "role": "admin"}},
        "channels": tables,
        "retry": {"first": "50ms", "max": "500ms", "attempts": 10_000, "expire_after": "7d"},
        "breaker": {"threshold": 3, "cooldown": "200ms", "max_cooldown": "500ms"},
        "recipients": {
            f"p{person}": _recipient(person) for person in (*PEOPLE, *QUIET_HOURS_PEOPLE)
        },
        "routes": _ROUTES,
    }


def _recipient(person: int) -> Json:
    table: Json = {"addresses": {"email": f"{person}@example.org", "telegram": str(person)}}
    if person in PEOPLE:
        return table | {"groups": "all"}
    # An hour each, staggered: wherever the clock jumps to, two of them are in quiet hours.
    begin = time.time() + 1800 * (QUIET_HOURS_PEOPLE.index(person) - 1)
    hours = (time.strftime("%H:%M", time.gmtime(moment)) for moment in (begin, begin + 3600))
    return table | {"quiet_hours": "-".join(hours)}
