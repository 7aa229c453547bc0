"""The OpenAPI document has every native route, and says what each takes and gives."""

import re
import subprocess
import sys
from collections import Counter

import httpx
import pytest
from jsonschema import Draft202012Validator, ValidationError

from daemon.api.application import build_application, openapi_document
from daemon.api.problems import MEDIA_TYPE
from daemon.model.access import Role
from tests.support.openapi import check_reply, operations_in
from tests.support.scripted import scripted_push
from tests.support.site import bearer

pytestmark = pytest.mark.sqlite_only

PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
ERROR_HEADERS = {"401": ["WWW-Authenticate"], "429": ["Retry-After"], "503": ["Retry-After"]}


@pytest.fixture
def operations():
    return operations_in(openapi_document())


def schemas_of(operation):
    messages = (operation.get("requestBody", {}), *operation["responses"].values())
    contents = [each for message in messages for each in message.get("content", {}).values()]
    return [each["schema"] for each in (*contents, *operation.get("parameters", ()))]


async def test_it_has_the_routes_that_are_served_and_no_others(site):
    async with site.run() as daemon:
        documented = operations_in(await daemon.get("/openapi.json"))
        application = build_application(daemon.services, pages=())
    routes = application._inner.routes
    served = {(method, route.path_format) for route in routes for method in route.methods}
    served |= application._shortcuts.keys()
    heads = {("HEAD", path) for method, path in served if method == "GET"}
    assert served - heads - {("GET", "/openapi.json")} == documented.keys()


def test_each_operation_has_its_own_id_a_tag_and_a_summary(operations):
    ids = Counter(operation["operationId"] for operation in operations.values())
    assert [name for name in ids if ids[name] > 1] == []
    assert [name for name in ids if not re.fullmatch(r"[a-z]+(_[a-z]+)+", name)] == []
    assert [r for r, op in operations.items() if not (op.get("tags") and op["summary"])] == []


def test_each_success_has_a_body_unless_it_is_204(operations):
    for route, operation in operations.items():
        successes = {s: reply for s, reply in operation["responses"].items() if s < "300"}
        assert successes, route
        assert all(("content" in successes[s]) == (s != "204") for s in successes), route


def test_each_error_is_a_problem_document_with_its_headers(operations):
    for route, operation in operations.items():
        errors = {s: reply for s, reply in operation["responses"].items() if s >= "400"}
        assert "503" in errors, route
        for status, reply in errors.items():
            assert reply["content"] == PROBLEM, (route, status)
            assert list(reply.get("headers", ())) == ERROR_HEADERS.get(status, []), (route, status)


def test_each_schema_is_valid_and_says_something(operations):
    named = openapi_document()["components"]["schemas"]
    assert [name for name in named if not name.isalnum()] == []
    inline = [(route, each) for route in operations for each in schemas_of(operations[route])]
    for where, schema in (*named.items(), *inline):
        for each in (schema, *schema.get("properties", {}).values()):
            assert each.keys() & {"type", "$ref", "anyOf", "oneOf"}, where
    Draft202012Validator.check_schema({"anyOf": [each for _, each in inline], "$defs": named})
    referenced = re.findall(r"#/components/schemas/(\w+)", str(openapi_document()))
    assert set(referenced) == named.keys()


async def test_it_names_the_callers_that_each_route_lets_in(site, operations):
    keys = {role.value: {"token": f"token-of-{role}", "role": role.value} for role in Role}
    del keys["admin"]
    async with site.run(keys=keys, recipients={"x": {}}) as daemon:
        for (method, template), operation in operations.items():
            # Letting them in, these would end the session or never end.
            if operation["operationId"] in ("stream_inbox", "sign_out", "revoke_sessions"):
                continue
            path, refused = re.sub(r"\{\w+\}", "x", template), set()
            session = await daemon.post("/v1/recipients/x/sessions")
            for caller, key in (keys | {"session": session}).items():
                reply = await daemon.http.request(method, path, headers=bearer(key["token"]))
                await check_reply(reply)
                if reply.status_code == 403 and "this needs" in reply.text:
                    refused.add(caller)
            security = operation["security"]
            admitted = {*operation.get("x-roles", ()), *(name for s in security for name in s)}
            assert refused == ({*keys, "session"} - admitted if security else set()), template


async def test_the_replies_that_are_not_json_are_as_it_says(site):
    async with site.run(recipients={"ana": {}}) as daemon:
        daemon.http.event_hooks["response"] = [check_reply]
        session = bearer((await daemon.post("/v1/recipients/ana/sessions"))["token"])
        ticket = (await daemon.post("/v1/inbox/ticket", headers=session))["ticket"]
        replies = [await daemon.http.get(path) for path in ("/metrics", "/v1/people/export")]
        replies.append(await daemon.http.post("/v1/backup"))
        by_ticket = {"params": {"ticket": ticket}, "headers": {"Authorization": ""}}
        async with daemon.http.stream("GET", "/v1/inbox/stream", **by_ticket) as stream:
            replies.append(stream)
        replies.append(await daemon.http.delete("/v1/me/session", headers=session))
    assert [reply.status_code for reply in replies] == [200, 200, 200, 200, 204]


@pytest.mark.parametrize(
    ("status", "options", "complaint"),
    [
        (418, {"json": {}}, "does not declare"),
        (202, {"text": "7"}, "text/plain"),
        (202, {"json": {"id": 7}}, "7 is not of type 'string'"),
        (429, {"json": {}}, "without Retry-After"),
    ],
)
async def test_a_reply_that_is_not_as_it_says_is_noticed(status, options, complaint):
    request = httpx.Request("POST", "http://127.0.0.1/v1/events")
    with pytest.raises((AssertionError, ValidationError), match=complaint):
        await check_reply(httpx.Response(status, request=request, **options))


@pytest.mark.slow
def test_what_builds_it_is_not_loaded_until_it_is_asked_for():
    code = "import sys, daemon.app; print('daemon.api.openapi.document' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


async def test_a_device_channel_without_a_key_has_no_push_key(site):
    async with site.run(channels={"push": scripted_push()}) as daemon:
        assert (await daemon.http.get("/v1/push-key")).status_code == 404
