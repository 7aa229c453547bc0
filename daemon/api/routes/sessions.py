"""Routes that create and revoke sessions."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel

from daemon.api.authorization import MayAdminister, MayManagePeople, NamedRecipient
from daemon.api.lazy_route import LazyRoute
from daemon.api.services import Services, WithServices
from daemon.model.access import TokenKind
from daemon.model.clock import moment
from daemon.model.errors import Invalid
from daemon.people.sessions import sign_out
from daemon.store import Transaction

router = APIRouter(prefix="/v1", tags=["people"], route_class=LazyRoute)


class NewSession(BaseModel):
    token: str
    url: str
    expires_at: datetime


class SignInLink(BaseModel):
    url: str


def sign_in_link(
    tx: Transaction, services: Services, tenant: str, recipient: str, scope: str = ""
) -> str:
    """Return a one-time link to a recipient's pages or, without a recipient, to the console.

    For the console, `scope` is the hash of the admin key's token.
    """
    lifetime = services.current.setup.config.web.link_lifetime
    token = tx.access_tokens.issue(
        TokenKind.SIGN_IN, tenant, recipient, services.clock.now(), lifetime, scope
    )
    return f"{services.current.renderer.public_url}/{'app' if recipient else 'admin'}/login/{token}"


@router.post("/recipients/{recipient_id}/sessions", status_code=201)
async def open_session(
    grant: MayManagePeople, person: NamedRecipient, services: WithServices
) -> NewSession:
    """Create a bearer token for the person's own routes, and a one-time link to their pages."""
    if not person.active:
        raise Invalid("this recipient is not active")
    now, lifetime = services.clock.now(), services.current.setup.config.web.session_lifetime
    return await services.store.write(
        lambda tx: NewSession(
            token=tx.access_tokens.issue(
                TokenKind.SESSION, person.tenant, person.id, now, lifetime
            ),
            url=sign_in_link(tx, services, person.tenant, person.id),
            expires_at=moment(now + lifetime),
        )
    )


@router.delete("/recipients/{recipient_id}/sessions", status_code=204)
async def revoke_sessions(person: NamedRecipient, services: WithServices) -> None:
    """End all their sessions, unused links and open streams, and push to the devices of those."""
    await services.store.write(lambda tx: sign_out(tx, person.tenant, person.id))


@router.post("/console/sessions", status_code=201)
async def open_console(grant: MayAdminister, services: WithServices) -> SignInLink:
    """Create a one-time link to the console."""
    url = await services.store.write(
        lambda tx: sign_in_link(tx, services, "", "", grant.key.digest)
    )
    return SignInLink(url=url)


@router.delete("/console/sessions", status_code=204)
async def revoke_console(grant: MayAdminister, services: WithServices) -> None:
    """End every session of the console."""
    await services.store.write(lambda tx: tx.access_tokens.revoke("", ""))
