"""Describes who may call a route, going by the dependencies that check it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from daemon.api.authentication import STREAM_PATH
from daemon.api.authorization import TENANT_HEADER, Admits, admitted_by
from daemon.api.middleware import PROTECTED_PATHS
from daemon.config.names import LONGEST_NAME
from daemon.model.access import Role

SECURITY_SCHEMES = {
    "key": {
        "type": "http",
        "scheme": "bearer",
        "description": "A key's token. An operation's `x-roles` lists the roles that may call it.",
    },
    "session": {
        "type": "http",
        "scheme": "bearer",
        "description": "A recipient's token, from `POST /v1/recipients/{recipient_id}/sessions`.",
    },
    "ticket": {
        "type": "apiKey",
        "in": "query",
        "name": "ticket",
        "description": "From `POST /v1/inbox/ticket`, for a client that cannot send a header.",
    },
}
TENANT_PARAMETER = {
    "name": TENANT_HEADER,
    "in": "header",
    "required": False,
    "description": 'The tenant to act in, for an admin key or one with `tenant = "*"`.',
    "schema": {"type": "string", "maxLength": LONGEST_NAME},
}


class Access(NamedTuple):
    """Who may call a route. With neither roles nor a session, it is open to anyone."""

    roles: list[str]
    schemes: list[str]

    @property
    def in_words(self) -> str:
        callers = [f"a key with the role {' or '.join(self.roles)}"] if self.roles else []
        callers += ["a recipient's session"] if "session" in self.schemes else []
        return f"It needs {', or '.join(callers) or 'no token'}."


def access_of(route: APIRoute) -> Access:
    if not route.path.startswith(PROTECTED_PATHS):
        return Access([], [])
    checks = list(_checks(route.dependant))
    roles = [
        role.value
        for role in Role
        if all(check.permission and role.may(check.permission) for check in checks)
    ]
    admitted = {
        "key": bool(roles),
        "session": all(check.session for check in checks),
        "ticket": route.path == STREAM_PATH,
    }
    return Access(roles, [scheme for scheme in admitted if admitted[scheme]])


def add_access(operation: dict[str, Any], access: Access) -> None:
    operation["security"] = [{scheme: []} for scheme in access.schemes]
    if access.roles:
        operation["x-roles"] = access.roles
        operation.setdefault("parameters", []).append(dict(TENANT_PARAMETER))


def _checks(dependant: Dependant) -> Iterator[Admits]:
    for inner in dependant.dependencies:
        if check := admitted_by(inner.call):
            yield check
        yield from _checks(inner)
