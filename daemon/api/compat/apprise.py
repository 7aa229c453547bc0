"""The Apprise API's `POST /notify/{key}`, where the key is the token of one of ours."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field
from starlette.responses import JSONResponse, PlainTextResponse, Response

from daemon.api.bodies import LARGEST_BULK_BODY
from daemon.api.compat.call import Call, Protocol
from daemon.api.compat.drafts import Draft, publish, type_for
from daemon.api.compat.fields import Fields, Lenient, Texts, read_fields, value_at
from daemon.api.uploads import add_base64, store_files
from daemon.config.values import AnyCase, OneOrMany
from daemon.model.clock import moment
from daemon.model.computing import compute
from daemon.model.errors import TooLarge
from daemon.model.event import Priority

_MOST_TAGS_READ = 10_000
_PRIORITIES = {"warning": Priority.HIGH, "failure": Priority.HIGH}


class _Notification(Lenient):
    body: str = ""
    title: str = ""
    type: Annotated[Literal["info", "success", "warning", "failure"], AnyCase] = "info"
    format: Annotated[Literal["text", "markdown", "html"], AnyCase] = "text"
    tags: Texts = Field((), validation_alias=AliasChoices("tag", "tags"))
    urls: Any = None
    attachments: Annotated[Any, OneOrMany] = Field(
        None, validation_alias=AliasChoices("attach", "attachment", "attachments")
    )


class _File(Lenient):
    filename: str = ""
    mimetype: str = ""
    base64: str = ""


async def _notify(call: Call) -> Response:
    request = call.request
    grant = call.grant(call.parts.get("token"), request.headers.get("x-apprise-config-id"))
    fields = await read_fields(request, LARGEST_BULK_BODY, b"base64")
    draft, files = await compute(
        _draft, fields, request.query_params, type_for(grant), size=fields.size
    )
    for number, file in enumerate(files):
        await add_base64(request, file.filename, file.mimetype, file.base64, f"attach[{number}]")
    draft.files = await store_files(request, grant.tenant)
    [event_id] = await publish(call.services, grant, draft)
    now = f"{moment(call.services.clock.now()):%F %T}"
    details = [["INFO", now, f"Accepted as event {event_id}."]]
    details += [["WARNING", now, note] for note in draft.notes]
    if _wants_json(request.headers):
        return JSONResponse({"error": None, "details": details})
    return PlainTextResponse("".join(f"{at} [{level}] {text}\n" for level, at, text in details))


def _draft(fields: Fields, query: Mapping[str, str], event_type: str) -> tuple[Draft, list[_File]]:
    given = _Notification.model_validate(_with_query(fields.values, query))
    if len(given.title) + len(given.body) + sum(map(len, given.tags)) > LARGEST_BULK_BODY:
        raise TooLarge(f"the text is longer than {LARGEST_BULK_BODY:,} characters")
    draft = Draft(
        event_type,
        title=given.title,
        body=given.body,
        is_markdown=given.format == "markdown",
        priority=_PRIORITIES.get(given.type),
        tags=re.split(r"[,\s]+", ",".join(given.tags), maxsplit=_MOST_TAGS_READ),
    )
    if given.format == "html":
        from daemon.api.compat.html import html_to_text

        draft.body = html_to_text(given.body)
    if given.urls:
        draft.leave_out("its urls, since only routes choose where an event goes")
    return draft, _attach(draft, given.attachments)


def _with_query(body: dict[str, Any], query: Mapping[str, str]) -> dict[str, Any]:
    """Return the body's fields, with gaps filled from the query.

    `?:alert.name=title` takes a field from elsewhere in the body.
    """
    values = {**query, **{name: value for name, value in body.items() if value not in (None, "")}}
    for name, target in query.items():
        if name.startswith(":") and not target:
            values.pop(name[1:], None)
        elif name.startswith(":") and target in _Notification.model_fields.keys() | {"tag"}:
            values[target] = value_at(body, re.findall(r"[^.\[\]]+", name[1:]))
        elif name.startswith(":"):
            values[name[1:]] = target
    return values


def _attach(draft: Draft, attachments: Any) -> list[_File]:
    """List those that are given by URL as links, and return those that are given whole."""
    files = []
    for each in attachments if isinstance(attachments, list) else filter(None, [attachments]):
        url = each if isinstance(each, str) else str(value_at(each, ["url"]))
        if isinstance(each, dict) and "base64" in each:
            files.append(_File.model_validate(each))
        elif url.startswith(("http://", "https://")):
            draft.list_link("Attachment", url)
        else:
            draft.leave_out("an attachment that is neither a web address nor in base64")
    return files


def _wants_json(headers: Mapping[str, str]) -> bool:
    accepted = headers.get("accept", "*/*")
    return "json" in (headers.get("content-type", "") if accepted == "*/*" else accepted)


async def _status(call: Call) -> Response:
    await call.require_health()
    return PlainTextResponse("OK")


# An unknown key gets 401. The original's 204 would look like success to curl.
PROTOCOL = Protocol(
    [("POST PUT", "/notify(/(?P<token>[^/]+))?", _notify), ("GET HEAD", "/status", _status)]
)
