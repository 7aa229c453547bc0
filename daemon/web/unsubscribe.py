"""One-click unsubscribe (RFC 8058). The signed token is the only credential; no cookie counts."""

from typing import Literal, NamedTuple

from fastapi import APIRouter, Response

from daemon.catalog.languages import Words, translated
from daemon.catalog.signing import Purpose
from daemon.loading import Setup
from daemon.model.recipient import Preferences, Recipient
from daemon.store import Transaction
from daemon.web.page_context import GET_OR_HEAD, PageContext, WithVisit

router = APIRouter()

_PATH = "/app/unsubscribe/{token}"
Step = Literal["ask", "done", "undone"]


class UnsubscribeRequest(NamedTuple):
    token: str
    person: Recipient
    channel: str
    patterns: list[str]


@router.api_route(_PATH, methods=GET_OR_HEAD)
async def ask(token: str, context: WithVisit) -> Response:
    """Mail scanners fetch every link, so this changes nothing."""
    unsubscribe_request = await _read_wish(context, token)
    return (
        await _page(context, unsubscribe_request, "ask")
        if unsubscribe_request
        else _no_such_link(context)
    )


@router.post(_PATH)
async def unsubscribe(token: str, context: WithVisit) -> Response:
    """The body is always `List-Unsubscribe=One-Click`, in one encoding or another: it is unread."""
    if unsubscribe_request := await _read_wish(context, token):
        await _switch(context, unsubscribe_request, off=True)
        return await _page(context, unsubscribe_request, "done")
    return _no_such_link(context)


@router.post(_PATH + "/undo")
async def undo(token: str, context: WithVisit) -> Response:
    """For a slip of the finger, by someone who may have no way to sign in."""
    if unsubscribe_request := await _read_wish(context, token):
        await _switch(context, unsubscribe_request, off=False)
        return await _page(context, unsubscribe_request, "undone")
    return _no_such_link(context)


async def _read_wish(context: PageContext, token: str) -> UnsubscribeRequest | None:
    fields = context.services.current.identity.signer.verify(Purpose.UNSUBSCRIBE, token)
    if fields is None:
        return None
    tenant, name, channel, *patterns = fields
    person = await context.services.store.read(lambda tx: tx.recipients.get(tenant, name))
    return UnsubscribeRequest(token, person, channel, patterns) if person else None


async def _switch(
    context: PageContext, unsubscribe_request: UnsubscribeRequest, *, off: bool
) -> None:
    def work(tx: Transaction) -> None:
        if person := tx.recipients.get(
            unsubscribe_request.person.tenant, unsubscribe_request.person.id
        ):
            preferences = _switched(person.preferences, unsubscribe_request, off=off)
            tx.recipients.choose(person.tenant, person.id, {"preferences": preferences})

    await context.services.store.write(work)


def _switched(
    preferences: Preferences, unsubscribe_request: UnsubscribeRequest, *, off: bool
) -> Preferences:
    changed = dict(preferences)
    for pattern in unsubscribe_request.patterns:
        choice = changed.get(pattern, True)
        if choice is False:
            continue
        others = (
            {}
            if choice is True
            else {c: on for c, on in choice.items() if c != unsubscribe_request.channel}
        )
        changed[pattern] = others | ({unsubscribe_request.channel: False} if off else {})
    return {pattern: choice for pattern, choice in changed.items() if choice != {}}


async def _page(
    context: PageContext, unsubscribe_request: UnsubscribeRequest, step: Step
) -> Response:
    locale, setup = (
        await context.locale_for(unsubscribe_request.person),
        context.services.current.setup,
    )
    wanted = (
        unsubscribe_request.person.language or locale.words.language,
        setup.config.server.language,
    )

    def label(pattern: str) -> str:
        if pattern == "*":
            return locale.words.say("everything")
        declared = setup.catalog.types.get(pattern)
        return translated(declared.definition.label if declared else {}, *wanted) or pattern

    return context.page(
        "unsubscribe.html",
        locale,
        step=step,
        token=unsubscribe_request.token,
        channel=_channel_name(setup, unsubscribe_request.channel, locale.words),
        labels=[label(pattern) for pattern in unsubscribe_request.patterns],
    )


def _channel_name(setup: Setup, channel_id: str, words: Words) -> str:
    instance = setup.channels.get(channel_id)
    if instance is None:
        return channel_id
    return instance.settings.name or str(words.table.get(f"channel_{instance.type}", channel_id))


def _no_such_link(context: PageContext) -> Response:
    return context.page("no_such_link.html", context.locale_for_stranger(), 404)
