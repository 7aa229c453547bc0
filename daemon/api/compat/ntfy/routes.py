"""ntfy's routes."""

from datetime import datetime
from importlib.metadata import version
from typing import Any
from zoneinfo import ZoneInfo

from starlette.responses import JSONResponse, Response

from daemon.api.authorization import Grant
from daemon.api.bodies import read_body
from daemon.api.compat import alerts
from daemon.api.compat.call import Call, Protocol
from daemon.api.compat.drafts import PLAIN_SUFFIX, publish
from daemon.api.compat.ntfy import account, templates
from daemon.api.compat.ntfy.body import take_body
from daemon.api.compat.ntfy.errors import BadRequest, Code, error_response
from daemon.api.compat.ntfy.message import check_topic, subject_of, translate
from daemon.api.compat.ntfy.parameters import Parameters, from_json, from_request, is_yes
from daemon.api.uploads import store_files
from daemon.api.views import AttachmentView, parse_id
from daemon.model.computing import compute
from daemon.model.errors import NotFound
from daemon.model.event import Event
from daemon.routing.cancellation import Cancellation, cancel, cancel_about

_RESERVED = ("app", "admin", "message")
_ALERT_TEMPLATES = ("alertmanager", "grafana")


async def _publish_json(call: Call) -> Response:
    grant = account.grant_of(call)
    body = await read_body(call.request)
    given = await compute(from_json, body, call.request, size=len(body))
    if not _names_template(given):
        return await _accept(call, grant, given)
    # As in ntfy, `message` is then the JSON to fill from, and the message's template is a header.
    document, given.message = given.message.encode(), from_request(call.request).message
    return await _publish_templated(call, grant, given, document)


async def _publish_to_topic(call: Call) -> Response:
    grant, topic = account.grant_of(call), check_topic(call.parts["topic"])
    if topic in _RESERVED:
        raise BadRequest(Code.RESERVED_TOPIC, "this path is taken; choose another", "topic")
    given = from_request(call.request)
    given.topic, given.sequence_id = topic, call.parts.get("sequence") or given.sequence_id
    if _names_template(given):
        return await _publish_templated(call, grant, given, await read_body(call.request))
    await take_body(call.request, given)
    return await _accept(call, grant, given)


def _names_template(given: Parameters) -> bool:
    return given.template.lower() not in ("", "0", "no", "false")


async def _publish_templated(call: Call, grant: Grant, given: Parameters, body: bytes) -> Response:
    if given.template in _ALERT_TEMPLATES:
        draft = await alerts.draft_of_group(body, check_topic(given.topic))
        event_id, *_ = await publish(call.services, grant, draft)
        return _reply(call, event_id, given.topic, title=draft.title, message=draft.body)
    if not is_yes(given.template):
        raise BadRequest(Code.TEMPLATE, "must be yes, alertmanager or grafana", "template")
    texts = (given.title, given.message, given.priority)
    filled = await compute(templates.fill_from, body, texts, size=len(body))
    given.title, given.message, given.priority = (text.strip() for text in filled)
    return await _accept(call, grant, given)


async def _accept(call: Call, grant: Grant, given: Parameters) -> Response:
    services = call.services
    zone = ZoneInfo(services.current.setup.config.server.timezone)
    now = datetime.fromtimestamp(services.clock.now(), zone)
    draft, echo = await compute(
        translate, given, await store_files(call.request, grant.tenant), now
    )
    [event_id] = await publish(services, grant, draft)
    if draft.files:
        echo["attachment"] = _attachment(
            call, Event(id=event_id, created_at=0, attachments=draft.files)
        )
    if draft.send_at:
        echo["time"] = int(draft.send_at.timestamp())
    return _reply(call, event_id, given.topic, **echo)


def _attachment(call: Call, event: Event) -> dict[str, Any]:
    renderer, now = call.services.current.renderer, call.services.clock.now()
    [file], expires = AttachmentView.all_of(event, renderer, now), renderer.links.files.expiry(now)
    return {
        "name": file.name,
        "type": file.content_type,
        "size": file.size,
        "expires": expires,
        "url": file.url,
    }


async def _withdraw(call: Call) -> Response:
    """Cancel what is pending of a message. One without a sequence id is named by its own id."""
    grant, topic, sequence_id = account.grant_of(call), call.parts["topic"], call.parts["sequence"]
    subjects, ids = [subject_of(topic, sequence_id)], list(filter(None, [parse_id(sequence_id)]))
    scope = grant.history._replace(tenant=grant.tenant)

    def is_in_topic(event: Event) -> bool:
        """Tell it from an unrelated event, whose id a numeric sequence id may also be."""
        return event.type in (topic, topic + PLAIN_SUFFIX) and event.subject is None

    store, clock = call.services.store, call.services.clock
    await cancel(store, clock, Cancellation(scope, ids, is_in_topic))
    await cancel_about(store, clock, scope, subjects)
    event = "message_clear" if call.parts.get("clear") else "message_delete"
    return _reply(call, sequence_id, topic, event=event, sequence_id=sequence_id)


def _reply(call: Call, message_id: int | str, topic: str, **members: Any) -> Response:
    reply = {"id": str(message_id), "time": int(call.services.clock.now()), "event": "message"}
    expires = (
        members.get("time", reply["time"]) + call.services.current.setup.config.retention.history
    )
    return JSONResponse({**reply, "expires": int(expires), "topic": topic, **members})


async def _subscribe(call: Call) -> Response:
    raise NotFound("Tidings takes ntfy's messages, but cannot be subscribed to")


async def _health(call: Call) -> Response:
    await call.require_health()
    return JSONResponse({"healthy": True})


async def _version(call: Call) -> Response:
    return JSONResponse({"version": version("tidings"), "commit": "", "date": ""})


async def _no_such_page(call: Call) -> Response:
    raise NotFound("Tidings has no accounts to manage: its keys are in its config")


_TOPIC = "/(?!v1/)(?P<topic>[^/]+)"
_SEQUENCE = f"{_TOPIC}/(?P<sequence>[^/]+)"

PROTOCOL = Protocol(
    [
        ("GET HEAD", "/v1/health", _health),
        ("GET", "/v1/account", account.show_account),
        ("POST", "/v1/account/token", account.create_token),
        ("GET POST PUT PATCH DELETE", "/v1/account(/.*)?", _no_such_page),
        ("GET", "/v1/version", _version),
        ("POST PUT", "/", _publish_json),
        ("POST PUT", _TOPIC, _publish_to_topic),
        ("GET POST PUT", f"{_TOPIC}/(publish|send|trigger)", _publish_to_topic),
        ("GET", f"{_TOPIC}/auth", account.check_login),
        ("GET", f"{_TOPIC}/(json|sse|raw|ws)", _subscribe),
        ("POST PUT", _SEQUENCE, _publish_to_topic),
        ("DELETE", _SEQUENCE, _withdraw),
        ("GET PUT", f"{_SEQUENCE}/(delete|(?P<clear>clear|read))", _withdraw),
    ],
    error_response,
)
