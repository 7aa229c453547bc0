"""Alertmanager's own API, so that Prometheus can send its alerts straight here.

Prometheus gives an alert no status: it sends each again every minute, with an end that is a few
minutes ahead while it fires, and in the past once it has resolved.
"""

from datetime import datetime
from typing import Annotated

from pydantic import Field, TypeAdapter
from starlette.responses import JSONResponse, Response

from daemon.api.bodies import LARGEST_BULK_BODY, parse_json, read_body
from daemon.api.compat.alerts import MOST_FOLLOWED, LabelledAlert, draft_of
from daemon.api.compat.call import Call, Protocol
from daemon.api.compat.drafts import Draft, publish, type_for
from daemon.api.compat.fields import Items
from daemon.model.alert import AlertReport
from daemon.model.computing import compute
from daemon.routing.submission import at_most

_MOST_RULES = 20


class _PostedAlert(LabelledAlert):
    ends_at: datetime | None = Field(None, alias="endsAt")

    def report_at(self, now: float) -> AlertReport:
        # Go writes a time that is not set as the year 1.
        end = self.ends_at.timestamp() if self.ends_at and self.ends_at.year > 1970 else None
        return self.report(is_firing=end is None or end > now)._replace(ends_at=end)


_ALERTS: TypeAdapter[list[_PostedAlert]] = TypeAdapter(
    Annotated[Items[_PostedAlert], at_most(MOST_FOLLOWED)]
)


def _drafts(body: bytes, event_type: str, now: float, gather: float) -> list[Draft]:
    """Return a draft for each rule, since routes may differ by its severity."""
    by_rule: dict[str, list[AlertReport]] = {}
    for alert in _ALERTS.validate_python(parse_json(body)):
        rule = alert.name if alert.name in by_rule or len(by_rule) < _MOST_RULES else ""
        by_rule.setdefault(rule, []).append(alert.report_at(now))
    drafts = [draft_of(event_type, reports, is_stored_anyway=False) for reports in by_rule.values()]
    for draft in drafts:
        draft.gather = gather
    return drafts


async def _receive(call: Call) -> Response:
    grant, services = call.grant(), call.services
    body = await read_body(call.request, LARGEST_BULK_BODY)
    now, gather = services.clock.now(), services.current.setup.config.alerts.gather
    if drafts := await compute(_drafts, body, type_for(grant), now, gather, size=len(body)):
        await publish(services, grant, *drafts)
    return JSONResponse({})


PROTOCOL = Protocol([("POST", "/api/v2/alerts", _receive)])
