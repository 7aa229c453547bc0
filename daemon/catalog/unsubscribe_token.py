"""The signed token of an unsubscribe link. Links have been mailed, so its form may only grow."""

import json
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from daemon.catalog.signing import Purpose, Signer
from daemon.catalog.types import Catalog
from daemon.model.delivery import Delivery
from daemon.model.event import Event

ALL_TYPES = "*"
# The link must fit one header line of 998 characters.
_PATTERN_BYTES = 300
_BEFORE_DELIVERY_ID = ""  # No type has this name.


class UnsubscribeToken(NamedTuple):
    tenant: str
    recipient: str
    channel: str
    patterns: list[str]
    delivery_id: int | None
    """Set if the message had more types than `patterns`: mandatory ones, or too many to name."""


def patterns_of(events: Iterable[Event], catalog: Catalog) -> list[str]:
    """Return the preference patterns that stop these events. Only `*` stops an untyped one."""
    types = {event.type or ALL_TYPES for event in events if not catalog.is_mandatory(event)}
    return [ALL_TYPES] if ALL_TYPES in types else sorted(types)


def unsubscribe_token(
    signer: Signer, catalog: Catalog, delivery: Delivery, events: Sequence[Event]
) -> str | None:
    """Return the token for a message, or `None` if all its events are mandatory."""
    patterns = patterns_of(events, catalog)
    if not patterns:
        return None
    sizes = accumulate(len(json.dumps(pattern)) for pattern in patterns)
    fields = [p for p, size in zip(patterns, sizes, strict=True) if size <= _PATTERN_BYTES]
    if len(fields) < len(patterns) or any(map(catalog.is_mandatory, events)):
        fields += [_BEFORE_DELIVERY_ID, str(delivery.id)]
    return signer.sign(
        Purpose.UNSUBSCRIBE, delivery.tenant, delivery.recipient, delivery.channel, *fields
    )


def parse_unsubscribe_token(signer: Signer, token: str) -> UnsubscribeToken | None:
    """Return what the token says, or `None` if its signature is wrong."""
    match signer.verify(Purpose.UNSUBSCRIBE, token):
        case [tenant, recipient, channel, *patterns, mark, number] if mark == _BEFORE_DELIVERY_ID:
            return UnsubscribeToken(tenant, recipient, channel, patterns, int(number))
        case [tenant, recipient, channel, *patterns]:
            return UnsubscribeToken(tenant, recipient, channel, patterns, None)
    return None
