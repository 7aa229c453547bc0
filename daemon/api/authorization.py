"""Who may do what, as dependencies that a route asks for."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Path, Request

from daemon.api.authentication import Callers, Key, Person, header_text
from daemon.api.problems import Unauthorized
from daemon.api.services import WithServices
from daemon.config.names import LONGEST_NAME
from daemon.model.access import ANY_TENANT, Role
from daemon.model.errors import Forbidden, Invalid, NotFound
from daemon.model.event import DEFAULT_TENANT
from daemon.model.recipient import Recipient
from daemon.routing.validation import Origin
from daemon.store.events import EventFilter

TENANT_HEADER = "Tidings-Tenant"
CALLERS = "tidings.callers"
"""The key of a request's scope under which the middleware stores its `Callers`."""


class Grant(NamedTuple):
    """A key, and the tenant in which this request uses it."""

    key: Key
    tenant: str
    sees_all_tenants: bool = False
    """True for an admin key that has picked no tenant."""

    @property
    def origin(self) -> Origin:
        return Origin(self.tenant, self.key.name)

    @property
    def sees_content(self) -> bool:
        """Whether it may read events' text and people's addresses.

        A `publish` key may not: its token is often readable by every user of a machine.
        """
        return self.key.role.includes(Role.APP)

    @property
    def history(self) -> EventFilter:
        """The filter for the events that it may see."""
        publisher = self.key.name if self.key.role is Role.PUBLISH else None
        return EventFilter(None if self.sees_all_tenants else self.tenant, publisher)


def grant_for(key: Key, request: Request) -> Grant:
    """Return the key's grant for the tenant that the request picks, or for its own."""
    picked = header_text(request.headers.get(TENANT_HEADER, ""))
    if not picked:
        home = DEFAULT_TENANT if key.tenant == ANY_TENANT else key.tenant
        return Grant(key, home, sees_all_tenants=key.role is Role.ADMIN)
    if picked != key.tenant and key.tenant != ANY_TENANT and key.role is not Role.ADMIN:
        raise Forbidden("this key belongs to another tenant", TENANT_HEADER)
    if picked == ANY_TENANT or len(picked) > LONGEST_NAME or not picked.isprintable():
        raise Invalid("is not a tenant's id", TENANT_HEADER)
    return Grant(key, picked)


def callers_of(request: Request) -> Callers:
    callers: Callers = request.scope[CALLERS]
    return callers


def require(request: Request, role: Role) -> Grant:
    """Return the caller's grant. Raises `Forbidden` unless its key has at least this role."""
    key = callers_of(request).key
    if key is None or not key.role.includes(role):
        raise Forbidden(f"this needs a key with the role {role}")
    return grant_for(key, request)


class _RequireRole:
    def __init__(self, role: Role) -> None:
        self._role = role

    async def __call__(self, request: Request) -> Grant:
        return require(request, self._role)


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
    tenant = require(request, Role.APP).tenant
    if found := await services.store.read(lambda tx: tx.recipients.get(tenant, recipient_id)):
        return found
    raise NotFound("there is no such recipient")


AnyKey = Annotated[Grant, Depends(_RequireRole(Role.PUBLISH))]
AppKey = Annotated[Grant, Depends(_RequireRole(Role.APP))]
AdminKey = Annotated[Grant, Depends(_RequireRole(Role.ADMIN))]
SignedIn = Annotated[Person, Depends(signed_in)]
NamedRecipient = Annotated[Recipient, Depends(_named_recipient)]
"""The recipient in the path, for themselves or for an app key of their tenant."""
