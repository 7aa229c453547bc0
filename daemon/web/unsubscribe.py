"""One-click unsubscribe (RFC 8058). The signed token is the only credential; no cookie counts."""

from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from fastapi import APIRouter, Response

from daemon.api.lazy_route import LazyRoute
from daemon.catalog.languages import Words, translated
from daemon.catalog.unsubscribe_token import ALL_TYPES, parse_unsubscribe_token, patterns_of
from daemon.loading import Setup
from daemon.loading.tenant_channels import channels_of_tenant
from daemon.model.event import Event
from daemon.model.recipient import Recipient
from daemon.people import unsubscribing
from daemon.people.unsubscribing import Unsubscription
from daemon.store import Transaction
from daemon.web.page_context import GET_OR_HEAD, PageContext, WithPageContext

router = APIRouter(route_class=LazyRoute)

_PATH = "/app/unsubscribe/{token}"
_EMAIL = "email"
Step = Literal["ask", "done", "undone"]


class UnsubscribeRequest(NamedTuple):
    token: str
    person: Recipient
    channel: str
    patterns: list[str]
    mandatory: list[str]
    """The types that it cannot stop."""
    is_partial: bool
    """The message had types that the token does not name, and it has left history."""

    def unsubscription(self, setup: Setup) -> Unsubscription:
        types = _channel_names(setup, self.channel)
        ids = {self.channel, *(each.id for each in setup.channels.values() if each.type in types)}
        return Unsubscription(self.person, self.patterns, types, sorted(ids))


@router.api_route(_PATH, methods=GET_OR_HEAD)
async def ask(token: str, context: WithPageContext) -> Response:
    """Show what the link would stop, or has. It changes nothing: mail scanners fetch every link."""
    request, services = await _read_request(context, token), context.services
    is_done = False
    if request:
        wanted = request.unsubscription(services.current.setup)
        is_done = await services.store.read(lambda tx: unsubscribing.is_done(tx, wanted))
    return await _page(context, request, "done" if is_done else "ask")


@router.post(_PATH)
async def unsubscribe(token: str, context: WithPageContext) -> Response:
    """Switch the types off. The body, always `List-Unsubscribe=One-Click`, is not read."""
    return await _change(context, token, unsubscribing.unsubscribe, "done")


@router.post(_PATH + "/undo")
async def undo(token: str, context: WithPageContext) -> Response:
    """Switch on again what the link has switched off, without a sign-in."""
    return await _change(context, token, unsubscribing.undo, "undone")


@router.api_route(_PATH + "/undo", methods=GET_OR_HEAD)
async def reopen(token: str, context: WithPageContext) -> Response:
    """Show the link's page, for whoever comes back to the address that Undo has left."""
    return await ask(token, context)


async def _change(
    context: PageContext,
    token: str,
    change: Callable[[Transaction, Unsubscription, float], None],
    step: Step,
) -> Response:
    if request := await _read_request(context, token):
        services = context.services
        wanted, now = request.unsubscription(services.current.setup), services.clock.now()
        await services.store.write(lambda tx: change(tx, wanted, now))
    return await _page(context, request, step)


def _channel_names(setup: Setup, channel_id: str) -> list[str]:
    """Return the names under which the link switches channels off: for mail, every mail type."""
    mail_types = {each.type for each in setup.channels.values() if each.channel.wants_letter}
    instance = setup.channels.get(channel_id)
    if instance is None:
        # Removed or renamed. Of the built-in channels, only mail shows the link.
        return sorted({channel_id, _EMAIL, *mail_types})
    return sorted({_EMAIL, *mail_types}) if instance.type in mail_types else [instance.type]


async def _read_request(context: PageContext, token: str) -> UnsubscribeRequest | None:
    current = context.services.current
    signed = parse_unsubscribe_token(current.identity.signer, token)
    if signed is None:
        return None

    def read(tx: Transaction) -> UnsubscribeRequest | None:
        person, catalog = tx.recipients.get(signed.tenant, signed.recipient), current.setup.catalog
        if person is None:
            return None
        events = _events_of(tx, signed.delivery_id) if signed.delivery_id else []
        patterns = sorted({*signed.patterns, *patterns_of(events, catalog)})
        named = {*patterns, *(event.type for event in events)}
        mandatory = [
            name
            for name, declared in catalog.types.items()
            if declared.definition.mandatory and (name in named or ALL_TYPES in named)
        ]
        is_partial = bool(signed.delivery_id) and not events and ALL_TYPES not in patterns
        return UnsubscribeRequest(token, person, signed.channel, patterns, mandatory, is_partial)

    return await context.services.store.read(read)


def _events_of(tx: Transaction, delivery_id: int) -> list[Event]:
    parts = tx.deliveries.members_of(delivery_id) or tx.deliveries.get_many([delivery_id])
    return list(tx.events.get_many({part.event_id for part in parts}).values())


async def _page(context: PageContext, request: UnsubscribeRequest | None, step: Step) -> Response:
    if request is None:
        return context.page("no_such_link.html", context.locale_for_anonymous(), 404)
    locale, setup = await context.locale_for(request.person), context.services.current.setup
    wanted = (request.person.language or locale.words.language, setup.config.server.language)

    tenant = request.person.tenant
    serving = await context.services.store.read(lambda tx: channels_of_tenant(tx, setup, tenant))

    def label(pattern: str) -> str:
        if pattern == ALL_TYPES:
            return locale.words.say("everything")
        declared = setup.catalog.types.get(pattern)
        return translated(declared.definition.label if declared else {}, *wanted) or pattern

    return context.page(
        "unsubscribe.html",
        locale,
        step=step,
        token=request.token,
        name=request.person.shown_name,
        channel=_channel_label(setup, request.channel, serving.unused, locale.words),
        labels=[label(pattern) for pattern in request.patterns if pattern not in request.mandatory],
        mandatory=list(map(label, request.mandatory)),
        is_partial=request.is_partial,
    )


def _channel_label(setup: Setup, channel_id: str, unused: Collection[str], words: Words) -> str:
    """Return what the page calls the channels that the link covers."""
    names = _channel_names(setup, channel_id)
    if _EMAIL in names:
        return words.say("channel_email")
    covered = (c for c in setup.channels.values() if c.type in names and c.id not in unused)
    return ", ".join(each.settings.name or each.id for each in covered)
