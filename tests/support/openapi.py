"""Compares the daemon's replies with its OpenAPI document.

With CHECK_REPLIES=1, every native reply that a test gets through `Api.http` is compared.
"""

import re
from functools import cache

from jsonschema import Draft202012Validator

from daemon.api.application import openapi_document

# Validating megabytes would take seconds, in tests that measure time.
_LARGEST_VALIDATED = 100_000


def operations_in(document):
    """By method, in capitals, and path."""
    return {
        (method.upper(), path): operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


@cache
def _patterns():
    found = operations_in(openapi_document())
    # `/v1/inbox/count` comes before a path that has a parameter in that place.
    ordered = sorted(found, key=lambda route: route[1].count("{"))
    return [(m, re.compile(re.sub(r"\{\w+\}", "[^/]+", p)), found[m, p]) for m, p in ordered]


def operation_for(method, raw_path):
    matches = (op for m, path, op in _patterns() if m == method and path.fullmatch(raw_path))
    return next(matches, None)


async def check_reply(reply):
    """Fail unless the document has this reply's status, headers, media type and body."""
    request = reply.request
    operation = operation_for(request.method, request.url.raw_path.decode().partition("?")[0])
    if operation is None:
        return
    what = f"{operation['operationId']} gave {reply.status_code}"
    documented = operation["responses"].get(str(reply.status_code))
    assert documented, f"{what}, which its route does not declare with `raises`"
    for name in documented.get("headers", ()):
        assert name in reply.headers, f"{what} without {name}"
    if "content" not in documented:
        assert not await reply.aread(), f"{what} with a body"
        return
    media_type = reply.headers.get("content-type", "").partition(";")[0]
    assert media_type in documented["content"], f"{what} as {media_type!r}"
    if media_type.endswith("json") and len(await reply.aread()) <= _LARGEST_VALIDATED:
        schema = documented["content"][media_type]["schema"]
        components = {"components": openapi_document()["components"]}
        Draft202012Validator(schema | components).validate(reply.json())
