"""The page behind a message's acknowledge link. The signed code is the only credential."""

from typing import NamedTuple

from fastapi import APIRouter, Response

from daemon.catalog.digest import MOST_LINES
from daemon.routing.escalation import acknowledge_from, behind_code
from daemon.store import Transaction
from daemon.web.visit import GET_OR_HEAD, Visit, Voice, WithVisit, page_words

router = APIRouter()

_PATH = "/app/ack/{code}"


class Matter(NamedTuple):
    voice: Voice
    titles: list[str]
    more: int
    is_open: bool


@router.api_route(_PATH, methods=GET_OR_HEAD)
async def ask(code: str, visit: WithVisit) -> Response:
    """Mail scanners fetch every link, so this changes nothing."""
    matter = await visit.services.store.read(lambda tx: _matter(tx, visit, code))
    return _page(visit, code, matter)


@router.post(_PATH)
async def acknowledge(code: str, visit: WithVisit) -> Response:
    services = visit.services

    def work(tx: Transaction) -> None:
        if found := behind_code(tx, services.live.identity.signer, code):
            acknowledge_from(tx, *found, services.clock.now())

    await services.store.write(work)
    return await ask(code, visit)


def _matter(tx: Transaction, visit: Visit, code: str) -> Matter | None:
    live = visit.services.live
    delivery, events = behind_code(tx, live.identity.signer, code) or (None, [])
    if delivery is None or not events:
        return None
    shown = events[:MOST_LINES]
    # Without the subjects' live data, which may have been hidden from this reader since.
    facts = tx.facts(delivery.tenant, shown)._replace(subject_data={})
    channel = live.setup.channels.get(delivery.channel)
    person = tx.recipients.get(delivery.tenant, delivery.recipient)
    language = channel.settings.language if channel else None
    reader = live.renderer.reader(person, facts.tenant, language)
    words = page_words(reader.language, live.setup.config.server.language)
    return Matter(
        Voice(live.renderer.site(facts.tenant).name, words),
        titles=[live.renderer.wording_or_label(event, facts, reader).title for event in shown],
        more=len(events) - len(shown),
        is_open=any(event.acknowledged_at is None for event in events),
    )


def _page(visit: Visit, code: str, matter: Matter | None) -> Response:
    if matter is None:
        return visit.page("no_such_link.html", visit.voice_for_stranger(), 404)
    step = "ask" if matter.is_open else "done"
    return visit.page("acknowledge.html", matter.voice, step=step, code=code, matter=matter)
