"""Uptime Kuma's notification type Webhook, the only one that says which monitor it is about."""

from starlette.responses import JSONResponse, Response

from daemon.api.compat.call import Call, Protocol
from daemon.api.compat.drafts import Draft, publish, type_for
from daemon.api.compat.fields import Lenient, json_object, read_fields
from daemon.config.names import LONGEST_NAME
from daemon.model.alert import AlertBatch, AlertReport
from daemon.model.computing import compute
from daemon.model.event import Priority
from daemon.model.text import cut_middle

_DOWN, _UP = 0, 1


class _Heartbeat(Lenient):
    status: int
    msg: str = ""


class _Monitor(Lenient):
    id: int
    name: str = ""
    url: str = ""


class _Notification(Lenient):
    """A test, and a warning that a certificate or domain expires, have only `msg`."""

    heartbeat: _Heartbeat | None = None
    monitor: _Monitor | None = None
    msg: str = ""


def _draft(given: _Notification, sender: str, gather: float) -> Draft:
    beat, monitor = given.heartbeat, given.monitor
    if not (beat and monitor and beat.status in (_DOWN, _UP)):
        return Draft(sender, body=given.msg)
    name = cut_middle(monitor.name or f"Monitor {monitor.id}", LONGEST_NAME)
    is_down = beat.status == _DOWN
    # A monitor's id is unique only within its installation, and each of those has its key.
    report = AlertReport(cut_middle(f"{sender}/{monitor.id}", LONGEST_NAME), is_down, name)
    return Draft(
        sender,
        title=f"{name} is {'down' if is_down else 'up again'}",
        body=beat.msg or given.msg,
        priority=Priority.HIGH if is_down else Priority.NORMAL,
        # Monitors of other kinds have the bare "https://", and any may hold a password.
        url=monitor.url if monitor.url.partition("://")[2] and "@" not in monitor.url else "",
        alerts=AlertBatch([report]),
        gather=gather or None,
    )


async def _receive(call: Call) -> Response:
    grant = call.grant(call.request.query_params.get("token"))
    values = (await read_fields(call.request)).values
    if isinstance(data := values.get("data"), str):
        values = await compute(json_object, data.encode(), size=len(data))
    gather = call.services.current.setup.config.alerts.gather
    draft = _draft(_Notification.model_validate(values), type_for(grant), gather)
    return JSONResponse({"ids": list(map(str, await publish(call.services, grant, draft)))})


PROTOCOL = Protocol([("POST PUT", "/v1/inbound/(uptime-?kuma|kuma)", _receive)])
