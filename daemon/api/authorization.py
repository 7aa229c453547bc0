"""Checks a key's permission for every way in, and offers that as dependencies of routes."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Path, Request

from daemon.api.authentication import Callers, Person, header_text
from daemon.api.problems import Unauthorized
from daemon.api.services import WithServices
from daemon.config.names import LONGEST_NAME
from daemon.model.access import ANY_TENANT, Key, Permission, Role
from daemon.model.errors import Forbidden, Invalid, NotFound
from daemon.model.event import DEFAULT_TENANT
from daemon.model.recipient import Recipient
from daemon.routing.validation import Origin
from daemon.store.history import EventFilter

TENANT_HEADER = "Tidings-Tenant"
CALLERS = "tidings.callers"
"""The key of a request's scope under which the middleware stores its `Callers`."""
GRANTS = "tidings.grants"
"""Likewise for a list, if the request is audited, of the grants that its route has used."""


class Grant(NamedTuple):
    """A key, and the tenant in which this request uses it."""

    key: Key
    tenant: str
    sees_all_tenants: bool = False
    """True for an admin key that has picked no tenant."""
    serves_all_tenants: bool = False
    """Likewise, and also for a key with `tenant = "*"`."""

    @property
    def origin(self) -> Origin:
        return Origin(self.tenant, self.key.name)

    def may(self, permission: Permission) -> bool:
        return self.key.role.may(permission)

    @property
    def sees_content(self) -> bool:
        """Whether it may read events' text and people's addresses.

        A `publish` key may not: its token is often readable by every user of a machine.
        """
        return self.may(Permission.READ_HISTORY)

    @property
    def history(self) -> EventFilter:
        """The filter for the events that it may see."""
        publisher = None if self.may(Permission.STEER_EVENTS) else self.key.name
        return EventFilter(None if self.sees_all_tenants else self.tenant, publisher)


def authorize(key: Key | None, permission: Permission, picked: str = "") -> Grant:
    """Return the key's grant for the tenant that the caller has picked, or for its own.

    Raises `Forbidden` unless the key has this permission there.
    """
    if key is None or not key.role.may(permission):
        roles = " or ".join(role for role in Role if role.may(permission))
        cause = f"; a {key.role} key may not {permission}" if key else ""
        raise Forbidden(f"this needs a key with the role {roles}{cause}")
    is_admin = key.role.may(Permission.ADMINISTER)
    if not picked:
        home = DEFAULT_TENANT if key.tenant == ANY_TENANT else key.tenant
        return Grant(key, home, is_admin, is_admin or key.tenant == ANY_TENANT)
    if picked != key.tenant and key.tenant != ANY_TENANT and not is_admin:
        raise Forbidden("this key belongs to another tenant", TENANT_HEADER)
    if picked == ANY_TENANT or len(picked) > LONGEST_NAME or not picked.isprintable():
        raise Invalid("is not a tenant's id", TENANT_HEADER)
    return Grant(key, picked)


def callers_of(request: Request) -> Callers:
    callers: Callers = request.scope[CALLERS]
    return callers


def require(request: Request, permission: Permission) -> Grant:
    """Authorize the key behind a request."""
    picked = header_text(request.headers.get(TENANT_HEADER, ""))
    grant = authorize(callers_of(request).key, permission, picked)
    request.scope.get(GRANTS, []).append(grant)
    return grant


class _Require:
    def __init__(self, permission: Permission) -> None:
        self.permission = permission

    async def __call__(self, request: Request) -> Grant:
        return require(request, self.permission)


async def _publisher_or_person(request: Request) -> Callers:
    callers = callers_of(request)
    if not callers.person:
        require(request, Permission.PUBLISH)
    return callers


async def signed_in(request: Request) -> Person:
    if person := callers_of(request).person:
        return person
    if "authorization" not in request.headers:
        raise Unauthorized("this needs a recipient's session")
    raise Forbidden("this needs a recipient's session; a key uses /v1/recipients/{id}/…")


async def _named_recipient(
    recipient_id: Annotated[str, Path()], request: Request, services: WithServices
) -> Recipient:
    person = callers_of(request).person
    if person and person.recipient.id == recipient_id:
        return person.recipient
    tenant = require(request, Permission.MANAGE_PEOPLE).tenant
    if found := await services.store.read(lambda tx: tx.recipients.get(tenant, recipient_id)):
        return found
    raise NotFound("there is no such recipient")


class Admits(NamedTuple):
    """Whom a dependency lets in: keys with this permission, if any, and perhaps a session."""

    permission: Permission | None
    session: bool


_ADMITTED: dict[object, Admits] = {
    _publisher_or_person: Admits(Permission.PUBLISH, session=True),
    _named_recipient: Admits(Permission.MANAGE_PEOPLE, session=True),
    signed_in: Admits(None, session=True),
}


def admitted_by(dependency: object) -> Admits | None:
    """Return whom a route's dependency lets in, or `None` if it is no check of the caller."""
    if isinstance(dependency, _Require):
        return Admits(dependency.permission, session=False)
    return _ADMITTED.get(dependency)


MayPublish = Annotated[Grant, Depends(_Require(Permission.PUBLISH))]
MayReadHistory = Annotated[Grant, Depends(_Require(Permission.READ_HISTORY))]
MaySteerEvents = Annotated[Grant, Depends(_Require(Permission.STEER_EVENTS))]
MayManagePeople = Annotated[Grant, Depends(_Require(Permission.MANAGE_PEOPLE))]
MayReadMetrics = Annotated[Grant, Depends(_Require(Permission.READ_METRICS))]
MayAdminister = Annotated[Grant, Depends(_Require(Permission.ADMINISTER))]
PublisherOrPerson = Annotated[Callers, Depends(_publisher_or_person)]
SignedIn = Annotated[Person, Depends(signed_in)]
NamedRecipient = Annotated[Recipient, Depends(_named_recipient)]
"""The recipient in the path, for themselves or for an app key of their tenant."""
