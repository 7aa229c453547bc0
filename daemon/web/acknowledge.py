"""The page behind a message's acknowledge link. The signed code is the only credential."""

from typing import NamedTuple

from fastapi import APIRouter, Response

from daemon.api.lazy_route import LazyRoute
from daemon.catalog.digest import in_reading_order
from daemon.routing.escalation import ack_state_of, acknowledge_from, resolve_ack_code
from daemon.store import Transaction
from daemon.web.page_context import (
    FROM_ANY_PAGE,
    GET_OR_HEAD,
    PageContext,
    PageLocale,
    WithPageContext,
    page_words,
)

router = APIRouter(route_class=LazyRoute)

_PATH = "/app/ack/{code}"
# A digest's page shows the first that is true of any of its events.
_STEPS = {"open": "ask", "acknowledged": "done", "resolved": "resolved", "cancelled": "cancelled"}


class AckPage(NamedTuple):
    locale: PageLocale
    titles: list[str]
    step: str
    name: str | None
    """Of the person whose link it is."""


@router.api_route(_PATH, methods=GET_OR_HEAD)
async def ask(code: str, context: WithPageContext) -> Response:
    """Show what would be acknowledged. It changes nothing: mail scanners fetch every link."""
    ack_page = await context.services.store.read(lambda tx: _read_page(tx, context, code))
    return _page(context, code, ack_page)


@router.post(_PATH)
async def acknowledge(code: str, context: WithPageContext) -> Response:
    services = context.services

    def work(tx: Transaction) -> None:
        if found := resolve_ack_code(tx, services.current.identity.signer, code):
            acknowledge_from(tx, *found, services.clock.now())

    await services.store.write(work)
    response = await ask(code, context)
    response.headers.update(FROM_ANY_PAGE)
    return response


def _read_page(tx: Transaction, context: PageContext, code: str) -> AckPage | None:
    current = context.services.current
    delivery, events = resolve_ack_code(tx, current.identity.signer, code) or (None, [])
    if delivery is None or not events:
        return None
    shown = in_reading_order(events)
    # Without the subjects' live data, which may have been hidden from this reader since.
    render_data = tx.render_data(delivery.tenant, shown)._replace(subject_data={})
    channel = current.setup.channels.get(delivery.channel)
    person = tx.recipients.of_delivery(delivery)
    language = channel.settings.language if channel else None
    user_locale = current.renderer.user_locale(person, render_data.tenant, language)
    renderer = current.renderer
    contexts = ((e, renderer.render_context(e, render_data, user_locale, person)) for e in shown)
    words = page_words(user_locale.language, current.setup.config.server.language)
    states = {ack_state_of(tx, event) for event in events}
    return AckPage(
        PageLocale(renderer.site(render_data.tenant), words),
        titles=[renderer.text_or_label(*each).title for each in contexts],
        step=next(step for state, step in _STEPS.items() if state in states),
        name=person.shown_name if person else None,
    )


def _page(context: PageContext, code: str, ack_page: AckPage | None) -> Response:
    if ack_page is None:
        return context.page("no_such_link.html", context.locale_for_anonymous(), 404)
    return context.page(
        "acknowledge.html",
        ack_page.locale,
        step=ack_page.step,
        code=code,
        ack_page=ack_page,
        name=ack_page.name,
    )
