"""The webhooks of Alertmanager and Grafana.

A payload is one group of alerts, and stays one message. Only where it mixes firing and resolved
alerts does it become two, so that the firing one can be withdrawn later without the resolved one.
"""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field
from starlette.responses import JSONResponse, Response

from daemon.api.bodies import LARGEST_BULK_BODY, MOST_JSON_VALUES, read_body
from daemon.api.compat.call import Call, Protocol
from daemon.api.compat.drafts import Draft, publish, type_for
from daemon.api.compat.fields import Items, Lenient, json_object
from daemon.model.computing import compute
from daemon.model.errors import Invalid
from daemon.model.event import Event, Priority, Subject
from daemon.routing.submission import at_most

_SEVERITIES = {
    **dict.fromkeys(["critical", "page", "fatal", "emergency", "disaster"], Priority.CRITICAL),
    **dict.fromkeys(["error", "high", "major", "warning", "warn"], Priority.HIGH),
    **dict.fromkeys(["info", "informational", "low", "debug", "none"], Priority.LOW),
}
MOST_ALERTS = 25_000
_PROSE = ("summary", "description", "message")
_FIRING = "firing"
"""The key of an event's payload that lists the alerts it reports as firing."""


class _Alert(Lenient):
    status: Literal["firing", "resolved"] | None = None
    labels: dict[str, str] = Field(default_factory=dict, fail_fast=True)
    annotations: dict[str, str] = Field(default_factory=dict, fail_fast=True)
    fingerprint: str = ""
    generator_url: str = Field("", alias="generatorURL")
    panel_url: str = Field("", alias="panelURL")
    dashboard_url: str = Field("", alias="dashboardURL")
    image_url: str = Field("", alias="imageURL")

    @property
    def id(self) -> str:
        return self.fingerprint or _digest(repr(sorted(self.labels.items())))

    @property
    def name(self) -> str:
        return self.labels.get("alertname", "Alert")

    @property
    def priority(self) -> Priority:
        return _SEVERITIES.get(self.labels.get("severity", "").lower(), Priority.NORMAL)

    def describe(self) -> str:
        prose = [self.annotations[name] for name in _PROSE if self.annotations.get(name)]
        others = [
            f"{name}: {text}" for name, text in self.annotations.items() if name not in _PROSE
        ]
        labels = [f"{name}={text}" for name, text in self.labels.items() if name != "alertname"]
        return "\n".join([*(prose or [self.name]), *others, ", ".join(labels)]).strip()


class _Group(Lenient):
    status: Literal["firing", "resolved"] = "firing"
    alerts: Annotated[Items[_Alert], at_most(MOST_ALERTS)] = Field(default_factory=list)
    key: str = Field("", alias="groupKey")
    truncated: int = Field(0, lt=2**63, gt=-(2**63), alias="truncatedAlerts")
    external_url: str = Field("", alias="externalURL")
    title: str = ""
    message: str = ""

    def with_status(self, status: str) -> list[_Alert]:
        return [alert for alert in self.alerts if (alert.status or self.status) == status]


async def drafts_of(body: bytes, event_type: str) -> list[Draft]:
    """Return the one or two drafts for a webhook's body. A large group is slow to describe."""
    return await compute(_parse_group, body, event_type, size=len(body))


def _parse_group(body: bytes, event_type: str) -> list[Draft]:
    group = _Group.model_validate(json_object(body, MOST_JSON_VALUES))
    firing, resolved = group.with_status("firing"), group.with_status("resolved")
    drafts = [_firing(group, firing, event_type)] if firing else []
    drafts += [_resolved(group, resolved, event_type)] if resolved else []
    if not drafts and not (group.title or group.message):
        raise Invalid("is empty, and there is no title or message either", "alerts")
    first, *others = drafts or [Draft(event_type)]
    # Grafana words the message itself, from templates that its user may have written.
    first.title = group.title or first.title
    if group.message:
        first.body, first.is_markdown = group.message, True
    for alert in group.alerts:
        first.list_link("Image", alert.image_url)
    if group.truncated:
        first.body += f"\n\nThe sender left out {group.truncated} more."
    return [first, *others]


def _firing(group: _Group, alerts: Sequence[_Alert], event_type: str) -> Draft:
    draft = _draft_for(group, alerts, "Firing", event_type)
    draft.payload = {_FIRING: [alert.id for alert in alerts]}
    return draft


def _resolved(group: _Group, alerts: Sequence[_Alert], event_type: str) -> Draft:
    ended, mentioned = {alert.id for alert in alerts}, {alert.id for alert in group.alerts}

    def is_stale(earlier: Event) -> bool:
        """Return whether it reports a resolved alert, and only alerts that this payload covers."""
        firing = earlier.payload.get(_FIRING)
        reported = set(map(str, firing)) if isinstance(firing, list) else set()
        return bool(reported & ended) and reported <= mentioned

    draft = _draft_for(group, alerts, "Resolved", event_type)
    draft.replaces = is_stale
    # A recovery must not break through quiet hours.
    draft.priority = Priority.LOW if draft.priority is Priority.LOW else Priority.NORMAL
    return draft


def _draft_for(group: _Group, alerts: Sequence[_Alert], state: str, event_type: str) -> Draft:
    names = list(dict.fromkeys(alert.name for alert in alerts))
    count = f" ({len(alerts)})" if len(alerts) > 1 else ""
    # The worst come first, so that they are kept if the text is cut.
    alerts = sorted(alerts, key=lambda alert: list(Priority).index(alert.priority), reverse=True)
    worst = alerts[0]
    return Draft(
        event_type,
        title=f"{state}{count}: {', '.join(names[:3])}{', …' if len(names) > 3 else ''}",
        body="\n\n".join(alert.describe() for alert in alerts),
        priority=worst.priority,
        url=worst.panel_url or worst.dashboard_url or worst.generator_url or group.external_url,
        tags=[state.lower()],
        subject=Subject("alerts", _digest(group.key)),
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


async def _receive(call: Call) -> Response:
    grant = call.grant(call.request.query_params.get("token"))
    body = await read_body(call.request, LARGEST_BULK_BODY)
    drafts = await drafts_of(body, type_for(grant))
    ids = await publish(call.services, grant, *drafts)
    return JSONResponse({"ids": list(map(str, ids))})


PROTOCOL = Protocol([("POST PUT", "/v1/inbound/(alertmanager|grafana)", _receive)])
