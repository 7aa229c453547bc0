"""A heartbeat's pings, with the suffixes and replies of Healthchecks."""

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from daemon.alerts.heartbeats import OUTPUT_BYTES, Ping, type_of
from daemon.api.bodies import BODY_SECONDS, declared_charset
from daemon.api.compat.call import Call, Failure, Protocol
from daemon.api.compat.text import decode_text
from daemon.config.redaction import redact
from daemon.model.access import Permission
from daemon.model.errors import Forbidden, Invalid, NotFound, Unavailable
from daemon.model.event import type_matches
from daemon.routing.key_rate import check_rate
from daemon.store import Transaction

_HEADERS = {"Cache-Control": "no-store", "Ping-Body-Limit": str(OUTPUT_BYTES)}
_LONGEST_RUN_ID = 64


def _ping_for(suffix: str | None) -> Ping:
    match suffix:
        case None:
            return Ping("success")
        case "start" | "fail" | "log":
            return Ping(suffix)
    if not (suffix.isascii() and suffix.isdecimal() and len(suffix) < 4 and int(suffix) < 256):
        raise Invalid("invalid url format: end it in /start, /fail, /log or a status up to /255")
    return Ping("fail" if int(suffix) else "success", exit_status=int(suffix))


async def _end_of_body(request: Request) -> str:
    """Return the end of the body. One that is long or slow is cut: the ping itself must count."""
    tail, size = b"", 0
    with anyio.move_on_after(BODY_SECONDS):
        try:
            async for chunk in request.stream():
                tail, size = (tail + chunk)[-OUTPUT_BYTES:], size + len(chunk)
        except ClientDisconnect:
            pass
    text = redact(decode_text(tail, declared_charset(request))).strip()
    return f"[…]\n{text}" if size > OUTPUT_BYTES else text


async def _ping(call: Call) -> Response:
    services, name = call.services, call.parts["name"]
    grant = call.grant(call.parts["token"], permission=Permission.PING)
    ping = _ping_for(call.parts["suffix"])

    def work(tx: Transaction) -> None:
        config = services.current.setup.config
        heartbeat, key = config.heartbeats.get(name), config.keys.get(grant.key.name)
        if heartbeat is None or not (heartbeat.tenant == grant.tenant or grant.sees_all_tenants):
            raise NotFound("not found")
        if key and key.types and not any(type_matches(p, type_of(name)) for p in key.types):
            raise Forbidden(f"this key may send only the types {', '.join(key.types)}")
        if key and key.rate:
            bucket = check_rate(tx, grant.key.name, key, 1, services.clock.steady())
            tx.key_rates.save(grant.key.name, bucket)
        services.heartbeats.ping(tx, name, ping, services.clock.now())

    if not services.publisher.is_open:
        raise Unavailable("the daemon is shutting down")
    run_id = call.request.query_params.get("rid", "")[:_LONGEST_RUN_ID]
    ping = ping._replace(output=await _end_of_body(call.request), run_id=run_id)
    await services.store.write(work)
    return PlainTextResponse("OK", headers=_HEADERS)


def _error(failure: Failure) -> Response:
    return PlainTextResponse(failure.detail, failure.status)


_PATH = "/v1/ping/(?P<token>[^/]+)/(?P<name>[^/]+)(/(?P<suffix>.+))?"
PROTOCOL = Protocol([("GET HEAD POST PUT", _PATH, _ping)], _error)
