"""One-click unsubscribe (RFC 8058). The signed token is the only credential; no cookie counts."""

from typing import Literal, NamedTuple

from fastapi import APIRouter, Response

from daemon.catalog.languages import Words, translated
from daemon.catalog.signing import Purpose
from daemon.loading import Setup
from daemon.model.recipient import Preferences, Recipient
from daemon.store import Transaction
from daemon.web.visit import GET_OR_HEAD, Visit, WithVisit

router = APIRouter()

_PATH = "/app/unsubscribe/{token}"
Step = Literal["ask", "done", "undone"]


class Wish(NamedTuple):
    token: str
    person: Recipient
    channel: str
    patterns: list[str]


@router.api_route(_PATH, methods=GET_OR_HEAD)
async def ask(token: str, visit: WithVisit) -> Response:
    """Mail scanners fetch every link, so this changes nothing."""
    wish = await _read_wish(visit, token)
    return await _page(visit, wish, "ask") if wish else _no_such_link(visit)


@router.post(_PATH)
async def unsubscribe(token: str, visit: WithVisit) -> Response:
    """The body is always `List-Unsubscribe=One-Click`, in one encoding or another: it is unread."""
    if wish := await _read_wish(visit, token):
        await _switch(visit, wish, off=True)
        return await _page(visit, wish, "done")
    return _no_such_link(visit)


@router.post(_PATH + "/undo")
async def undo(token: str, visit: WithVisit) -> Response:
    """For a slip of the finger, by someone who may have no way to sign in."""
    if wish := await _read_wish(visit, token):
        await _switch(visit, wish, off=False)
        return await _page(visit, wish, "undone")
    return _no_such_link(visit)


async def _read_wish(visit: Visit, token: str) -> Wish | None:
    fields = visit.services.live.identity.signer.verify(Purpose.UNSUBSCRIBE, token)
    if fields is None:
        return None
    tenant, name, channel, *patterns = fields
    person = await visit.services.store.read(lambda tx: tx.recipients.get(tenant, name))
    return Wish(token, person, channel, patterns) if person else None


async def _switch(visit: Visit, wish: Wish, *, off: bool) -> None:
    def work(tx: Transaction) -> None:
        if person := tx.recipients.get(wish.person.tenant, wish.person.id):
            preferences = _switched(person.preferences, wish, off=off)
            tx.recipients.choose(person.tenant, person.id, {"preferences": preferences})

    await visit.services.store.write(work)


def _switched(preferences: Preferences, wish: Wish, *, off: bool) -> Preferences:
    changed = dict(preferences)
    for pattern in wish.patterns:
        choice = changed.get(pattern, True)
        if choice is False:
            continue
        others = {} if choice is True else {c: on for c, on in choice.items() if c != wish.channel}
        changed[pattern] = others | ({wish.channel: False} if off else {})
    return {pattern: choice for pattern, choice in changed.items() if choice != {}}


async def _page(visit: Visit, wish: Wish, step: Step) -> Response:
    voice, setup = await visit.voice_for(wish.person), visit.services.live.setup
    wanted = (wish.person.language or voice.words.language, setup.config.server.language)

    def label(pattern: str) -> str:
        if pattern == "*":
            return voice.words.say("everything")
        declared = setup.catalog.types.get(pattern)
        return translated(declared.definition.label if declared else {}, *wanted) or pattern

    return visit.page(
        "unsubscribe.html",
        voice,
        step=step,
        token=wish.token,
        channel=_channel_name(setup, wish.channel, voice.words),
        labels=[label(pattern) for pattern in wish.patterns],
    )


def _channel_name(setup: Setup, channel_id: str, words: Words) -> str:
    instance = setup.channels.get(channel_id)
    if instance is None:
        return channel_id
    return instance.settings.name or str(words.table.get(f"channel_{instance.type}", channel_id))


def _no_such_link(visit: Visit) -> Response:
    return visit.page("no_such_link.html", visit.voice_for_stranger(), 404)
