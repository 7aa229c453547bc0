"""The page with a message's text, files and buttons. The signed code is the only credential."""

from typing import NamedTuple

from fastapi import APIRouter, Response
from markupsafe import Markup

from daemon.api.lazy_route import LazyRoute
from daemon.catalog.buttons import ANSWER_PATH, AnswerCode, ButtonMaker, question_status
from daemon.catalog.links import link_or_path
from daemon.model.attachment import Button
from daemon.model.computing import compute
from daemon.model.delivery import Status
from daemon.model.event import Event
from daemon.model.question import answer_ids
from daemon.model.recipient import RenderData
from daemon.model.text import format_size
from daemon.questions.answering import Addressed, Reworded, answer, newer_wording, resolve_code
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

_PATH = ANSWER_PATH + "/{signed}"
_LATEST_DELIVERIES = 20


class PageFile(NamedTuple):
    name: str
    size: str
    url: str
    is_image: bool


class AnswerPage(NamedTuple):
    locale: PageLocale
    title: str
    body: Markup
    language: str
    files: list[PageFile]
    chosen: Button | None
    """The answer whose link was opened."""
    answers: list[Button]
    links: list[Button]
    status: str


@router.api_route(_PATH, methods=GET_OR_HEAD)
async def show(signed: str, context: WithPageContext) -> Response:
    """Show the message. It changes nothing: mail scanners fetch every link."""
    return await _page(context, AnswerCode.verify(context.services.current.identity.signer, signed))


@router.post(_PATH)
async def give_answer(signed: str, context: WithPageContext) -> Response:
    services = context.services
    code = AnswerCode.verify(services.current.identity.signer, signed)

    def work(tx: Transaction) -> bool:
        """Return whether the question has ended otherwise than with this answer."""
        if not (code and code.choice is not None and (found := resolve_code(tx, code))):
            return False
        delivery, event, person = found
        choice = answer_ids(event.actions)[code.choice]
        return (
            answer(tx, event, choice, person, delivery.channel, services.clock.now()).answer
            != choice
        )

    try:
        is_late = await services.store.write(work) if code else False
    except Reworded:
        response = await _page(context, code)
        response.status_code = 409
    else:
        response = await _page(context, code, is_late=is_late)
    response.headers.update(FROM_ANY_PAGE)
    return response


async def _page(
    context: PageContext, code: AnswerCode | None, *, is_late: bool = False
) -> Response:
    def read(tx: Transaction) -> tuple[AnswerCode, Addressed, RenderData, bool] | None:
        if not (code and (found := resolve_code(tx, code))):
            return None
        shown, newer = code, newer_wording(tx, found.event)
        if newer and (update := _update_for(tx, found, newer)):
            shown, found, newer = (
                AnswerCode(update.delivery.id, None, code.files_until),
                update,
                None,
            )
        # Without the subjects' live data, which may have been hidden from this reader since.
        data = tx.render_data(found.event.tenant, [found.event])._replace(subject_data={})
        return shown, found, data, newer is not None

    if not (code and (stored := await context.services.store.read(read))):
        return context.page("no_such_link.html", context.locale_for_anonymous(), 404)
    page = await compute(_render, context, *stored)
    name = (person := stored[1].person) and person.shown_name
    return context.page(
        "answer.html", page.locale, 409 if is_late else 200, page=page, is_late=is_late, name=name
    )


def _update_for(tx: Transaction, found: Addressed, newer: Event) -> Addressed | None:
    """Return the newer wording, if that is for this reader too."""
    for delivery in tx.threads.latest_at(newer.thread or 0, found.delivery, _LATEST_DELIVERIES):
        if delivery.event_id == newer.id and delivery.status is not Status.SKIPPED:
            return Addressed(delivery, newer, found.person)
    return None


def _render(
    context: PageContext, code: AnswerCode, found: Addressed, data: RenderData, is_reworded: bool
) -> AnswerPage:
    (delivery, event, person), current = found, context.services.current
    renderer, now = current.renderer, context.services.clock.now()
    channel = current.setup.channels.get(delivery.channel)
    locale = renderer.user_locale(
        person, data.tenant, channel.settings.language if channel else None
    )
    site, words = renderer.site(data.tenant).with_relative_links(), renderer.words(locale.language)
    text = renderer.text_or_label(event, renderer.render_context(event, data, locale, person))
    question, choices = data.question_of(event, now), answer_ids(event.actions)
    maker = ButtonMaker(current.identity.signer, code, context.prefix, site)
    status = question_status(question, text.actions, data, words)
    status = status or (words.say("question_reworded") if is_reworded else "")
    buttons = maker.buttons(text.actions, choices, is_open=bool(question and not status))
    chosen_id = None if code.choice is None else choices[code.choice]
    links = [button for button in buttons if not button.answer]
    if (url := link_or_path(text.target, site).url) and all(each.url != url for each in links):
        links.append(Button(text.button or words.say("open"), url))
    files = [
        PageFile(
            file.name,
            format_size(file.size),
            context.prefix + renderer.links.files.path(event, number, code.files_until),
            bool(file.image_type) and code.files_until > now,
        )
        for number, file in enumerate(event.attachments)
    ]
    return AnswerPage(
        PageLocale(site, page_words(locale.language, current.setup.config.server.language)),
        text.title,
        Markup("" if text.body.text == text.title else _without_styles(text.body.html)),
        text.language,
        files,
        next((each for each in buttons if each.answer and each.answer == chosen_id), None),
        [each for each in buttons if each.answer and each.answer != chosen_id],
        links,
        status,
    )


def _without_styles(html: str) -> str:
    """Replace the one style that a body has, which our pages' policy forbids."""
    return html.replace('<p style="white-space:pre-wrap">', '<p class="plain">')
