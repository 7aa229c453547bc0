"""One-click unsubscribe (RFC 8058). The signed token is the only credential; no cookie counts."""

from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response

from daemon.catalog.languages import Words, translated
from daemon.catalog.unsubscribe_token import ALL_TYPES, parse_unsubscribe_token, patterns_of
from daemon.loading import Setup
from daemon.model.event import Event
from daemon.model.recipient import Preferences, Recipient
from daemon.store import Transaction
from daemon.web.page_context import GET_OR_HEAD, PageContext, WithPageContext

router = APIRouter()

_PATH = "/app/unsubscribe/{token}"
_EMAIL = "email"
Step = Literal["ask", "done", "undone"]
Switch = tuple[str, str]
"""A type pattern, and a channel's id or type."""


class UnsubscribeRequest(NamedTuple):
    token: str
    person: Recipient
    channel: str
    patterns: list[str]
    mandatory: list[str]
    """The types that it cannot stop."""
    is_partial: bool
    """The message had types that the token does not name, and it has left history."""

    def switches(self, channel_names: Collection[str]) -> list[Switch]:
        return [(pattern, name) for pattern in self.patterns for name in channel_names]


@router.api_route(_PATH, methods=GET_OR_HEAD)
async def ask(token: str, context: WithPageContext) -> Response:
    """Show what the link would stop. It changes nothing, since mail scanners fetch every link."""
    return await _page(context, await _read_request(context, token), "ask")


@router.post(_PATH)
async def unsubscribe(token: str, context: WithPageContext) -> Response:
    """Switch the types off. The body, always `List-Unsubscribe=One-Click`, is not read."""
    request, keep = await _read_request(context, token), []
    if request:
        names = _channel_names(context.services.current.setup, request.channel)
        before = await _save(context, request.person, request.switches(names), off=True)
        # If this changed nothing, as after the mail program's own click, Undo is to undo that.
        if not all(_is_off(before, switch) for switch in request.switches(names)):
            undoable = _undoable(context, request)
            keep = [number for number, switch in enumerate(undoable) if _is_off(before, switch)]
    return await _page(context, request, "done", keep)


@router.post(_PATH + "/undo")
async def undo(
    token: str, context: WithPageContext, keep: Annotated[tuple[int, ...], Query()] = ()
) -> Response:
    """Switch the types on again, without a sign-in. `keep` numbers those that were off before."""
    if request := await _read_request(context, token):
        switches = [s for number, s in enumerate(_undoable(context, request)) if number not in keep]
        await _save(context, request.person, switches, off=False)
    return await _page(context, request, "undone")


def _channel_names(setup: Setup, channel_id: str) -> list[str]:
    """Return the names under which the link switches channels off: for mail, every mail type."""
    mail_types = {each.type for each in setup.channels.values() if each.channel.wants_letter}
    instance = setup.channels.get(channel_id)
    if instance is None:
        # Removed or renamed. Of the built-in channels, only mail shows the link.
        return sorted({channel_id, _EMAIL, *mail_types})
    return sorted({_EMAIL, *mail_types}) if instance.type in mail_types else [instance.type]


def _undoable(context: PageContext, request: UnsubscribeRequest) -> list[Switch]:
    names = _channel_names(context.services.current.setup, request.channel)
    return request.switches(sorted({request.channel, *names}))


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


async def _save(
    context: PageContext, person: Recipient, switches: list[Switch], *, off: bool
) -> Preferences:
    """Set or clear the switches, and return the preferences as they were."""

    def work(tx: Transaction) -> Preferences:
        before = (tx.recipients.get(person.tenant, person.id) or person).preferences
        choice = {"preferences": _switched(before, switches, off=off)}
        tx.recipients.choose(person.tenant, person.id, choice)
        return before

    return await context.services.store.write(work)


def _is_off(preferences: Preferences, switch: Switch) -> bool:
    pattern, name = switch
    choice = preferences.get(pattern, True)
    return not (choice if isinstance(choice, bool) else choice.get(name, True))


def _switched(preferences: Preferences, switches: list[Switch], *, off: bool) -> Preferences:
    changed = dict(preferences)
    for pattern, name in switches:
        choice = changed.get(pattern, True)
        if choice is not False:
            others = {} if choice is True else {c: on for c, on in choice.items() if c != name}
            changed[pattern] = others | ({name: False} if off else {})
    return {pattern: choice for pattern, choice in changed.items() if choice != {}}


async def _page(
    context: PageContext,
    request: UnsubscribeRequest | None,
    step: Step,
    keep: Collection[int] = (),
) -> Response:
    if request is None:
        return context.page("no_such_link.html", context.locale_for_anonymous(), 404)
    locale, setup = await context.locale_for(request.person), context.services.current.setup
    wanted = (request.person.language or locale.words.language, setup.config.server.language)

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
        undo_query=f"?{urlencode({'keep': keep}, doseq=True)}" if keep else "",
        channel=_channel_label(setup, request.channel, locale.words),
        labels=[label(pattern) for pattern in request.patterns if pattern not in request.mandatory],
        mandatory=list(map(label, request.mandatory)),
        is_partial=request.is_partial,
    )


def _channel_label(setup: Setup, channel_id: str, words: Words) -> str:
    """Return what the page calls the channels that the link covers."""
    names = _channel_names(setup, channel_id)
    if _EMAIL in names:
        return words.say("channel_email")
    covered = (each for each in setup.channels.values() if each.type in names)
    return ", ".join(each.settings.name or each.id for each in covered)
