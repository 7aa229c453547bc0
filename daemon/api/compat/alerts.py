"""The webhooks of Alertmanager and Grafana. A payload is one group of alerts, told together."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field
from starlette.responses import JSONResponse, Response

from daemon.alerts.wording import listing
from daemon.api.bodies import LARGEST_BULK_BODY, MOST_JSON_VALUES, read_body
from daemon.api.compat.call import Call, Protocol
from daemon.api.compat.drafts import Draft, publish, type_for
from daemon.api.compat.fields import GoStruct, Items, Lenient, json_object
from daemon.catalog.links import is_safe_link
from daemon.config.names import LONGEST_NAME
from daemon.model.alert import AlertBatch, AlertReport
from daemon.model.computing import compute
from daemon.model.errors import Invalid
from daemon.model.event import AlertStatus, Priority, Subject
from daemon.model.text import cut_middle
from daemon.routing.submission import at_most

_SEVERITIES = {
    **dict.fromkeys(["critical", "page", "fatal", "emergency", "disaster"], Priority.CRITICAL),
    **dict.fromkeys(["error", "high", "major", "warning", "warn"], Priority.HIGH),
    **dict.fromkeys(["info", "informational", "low", "debug", "none"], Priority.LOW),
}
_MOST_ALERTS = 25_000
_GRAFANAS_TEST = {"alertname": "TestAlert", "instance": "Grafana"}
_PROSE = ("summary", "description", "message")
MOST_FOLLOWED = 2000
"""Of the firing alerts in one payload, and again of the resolved ones."""
_LONGEST_TEXT = 4000
_MANY, _LONGEST_TEXT_OF_MANY = 250, 500
_LONGEST_URL = 2000


class LabelledAlert(GoStruct):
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
        return cut_middle(self.fingerprint, LONGEST_NAME) or _digest(
            repr(sorted(self.labels.items()))
        )

    @property
    def name(self) -> str:
        return cut_middle(self.labels.get("alertname", ""), LONGEST_NAME) or "Alert"

    @property
    def priority(self) -> Priority:
        return _SEVERITIES.get(self.labels.get("severity", "").lower(), Priority.NORMAL)

    def describe(self) -> str:
        prose = [self.annotations[name] for name in _PROSE if self.annotations.get(name)]
        others = [
            f"{name}: {text}" for name, text in self.annotations.items() if name not in _PROSE
        ]
        labels = [f"{name}={text}" for name, text in self.labels.items() if name != "alertname"]
        image = [f"Image: {self.image_url}"] if self.image_url else []
        return "\n".join([*(prose or [self.name]), *others, *image, ", ".join(labels)]).strip()

    def report(self, *, is_firing: bool, other_url: str = "") -> AlertReport:
        labels = (f"{k}={text}" for k, text in sorted(self.labels.items()) if k != "alertname")
        url = self.panel_url or self.dashboard_url or self.generator_url or other_url
        return AlertReport(
            self.id,
            is_firing,
            name=cut_middle(f"{self.name}{{{','.join(labels)}}}", LONGEST_NAME),
            title=self.name,
            body=cut_middle(self.describe(), _LONGEST_TEXT),
            url=url if len(url) <= _LONGEST_URL and is_safe_link(url) else "",
            priority=self.priority,
        )


class _Group(Lenient):
    status: Literal["firing", "resolved"] = "firing"
    alerts: Annotated[Items[LabelledAlert], at_most(_MOST_ALERTS)] = Field(default_factory=list)
    key: str = Field("", alias="groupKey")
    truncated: int = Field(0, lt=2**63, gt=-(2**63), alias="truncatedAlerts")
    external_url: str = Field("", alias="externalURL")
    title: str = ""
    message: str = ""


async def draft_of_group(body: bytes, event_type: str) -> Draft:
    """Return the draft for a webhook's body. A large group is slow to describe."""
    return await compute(_parse_group, body, event_type, size=len(body))


def _parse_group(body: bytes, event_type: str) -> Draft:
    group = _Group.model_validate(json_object(body, MOST_JSON_VALUES))
    if not (group.alerts or group.title or group.message):
        raise Invalid("is empty, and there is no title or message either", "alerts")
    reports = [
        alert.report(
            is_firing=(alert.status or group.status) == "firing", other_url=group.external_url
        )
        for alert in group.alerts
    ]
    left_out = f"The sender left out {group.truncated} more." if group.truncated else ""
    draft = draft_of(event_type, reports, left_out) if reports else Draft(event_type)
    draft.subject = Subject("alerts", _digest(group.key)) if reports else None
    # Grafana words the message itself, from templates that its user may have written.
    draft.title = group.title or draft.title
    if group.message:
        draft.body, draft.is_markdown = "\n\n".join(filter(None, [group.message, left_out])), True
        for alert in group.alerts:
            draft.list_link("Image", alert.image_url)
    if draft.alerts and (group.title or group.message):
        draft.alerts = draft.alerts._replace(is_worded=True)
    # Its test has the same key each time, and never resolves.
    if len(reports) == 1 and _GRAFANAS_TEST.items() <= group.alerts[0].labels.items():
        draft.alerts = None
    return draft


def draft_of(
    event_type: str,
    reports: Sequence[AlertReport],
    footer: str = "",
    *,
    is_stored_anyway: bool = True,
) -> Draft:
    """Return a draft that lists these alerts. Whatever of them is news is listed anew."""
    worst_first = sorted(reports, key=lambda each: -(each.priority or Priority.NORMAL).rank)
    firing = [each for each in worst_first if each.is_firing]
    resolved = [each for each in worst_first if not each.is_firing]
    if len(firing) > MOST_FOLLOWED:
        footer = f"{len(firing) - MOST_FOLLOWED:,} more are firing. {footer}".strip()
    followed = {*firing[:MOST_FOLLOWED], *resolved[:MOST_FOLLOWED]}
    longest = _LONGEST_TEXT_OF_MANY if len(followed) > _MANY else _LONGEST_TEXT
    kept = [r._replace(body=cut_middle(r.body, longest)) for r in reports if r in followed]
    batch = AlertBatch(kept, False, footer, is_stored_anyway)
    shown = [each for each in batch.reports if each.is_firing == bool(firing)]
    status = AlertStatus.FIRING if firing else AlertStatus.RESOLVED
    title, body, url = listing(shown, status, footer)
    priority = firing[0].priority if firing else None
    return Draft(event_type, title, body, priority=priority, url=url, tags=[status], alerts=batch)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


async def _receive(call: Call) -> Response:
    grant = call.grant(call.request.query_params.get("token"))
    body = await read_body(call.request, LARGEST_BULK_BODY)
    ids = await publish(call.services, grant, await draft_of_group(body, type_for(grant)))
    return JSONResponse({"ids": list(map(str, ids))})


PROTOCOL = Protocol([("POST PUT", "/v1/inbound/(alertmanager|grafana)", _receive)])
