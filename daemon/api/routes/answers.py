"""Routes for answering an event's question, and for reading or awaiting the answer."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from daemon.api.authorization import PublisherOrPerson, SignedIn, require
from daemon.api.bodies import JsonRoute
from daemon.api.openapi.declarations import raises
from daemon.api.services import WithServices
from daemon.api.views import AnswerView, parse_id
from daemon.config.durations import parse_duration
from daemon.config.names import AnswerId
from daemon.model.access import Permission
from daemon.model.delivery import INBOX
from daemon.model.errors import Conflict, Invalid, NotFound
from daemon.model.event import Event, UpdateKind
from daemon.model.question import Question, QuestionState
from daemon.model.recipient import Recipient
from daemon.questions.answering import answer, was_asked
from daemon.routing import submission
from daemon.routing.updates import head_of
from daemon.store import Transaction

router = APIRouter(prefix="/v1/events", tags=["events"], route_class=JsonRoute)

LONGEST_WAIT = 300.0
_NO_SUCH_EVENT = "there is no such event"


class GivenAnswer(submission.Request):
    answer: AnswerId


@router.post("/{event_id}/answer", responses=raises(Conflict))
async def give_answer(
    event_id: str, given: GivenAnswer, person: SignedIn, services: WithServices
) -> AnswerView:
    """Answer as one of the event's recipients. The first answer wins; any other gets 409."""
    reader = person.recipient

    def work(tx: Transaction) -> Question:
        if (event := _sent_to(tx, reader, parse_id(event_id) or 0)) is None:
            raise NotFound(_NO_SUCH_EVENT)
        return answer(tx, _asking(event), given.answer, reader, INBOX, services.clock.now())

    question = await services.store.write(work)
    if question.state is not QuestionState.ANSWERED:
        raise Conflict(f"this question is {question.state}")
    # The same person's same answer is a repeat of their request.
    if (question.answered_by, question.answer) != (reader.id, given.answer):
        by = question.answered_by or "someone"
        raise Conflict(f'{by} has already answered "{question.answer}"')
    return AnswerView.of(question)


@router.get("/{event_id}/answer", responses=raises(Invalid))
async def read_answer(
    event_id: str,
    callers: PublisherOrPerson,
    request: Request,
    services: WithServices,
    wait: Annotated[str, Query(description='Seconds, or a duration such as "30s".')] = "0",
) -> AnswerView:
    """Read the answer. While the question is open, wait for it up to `wait`, 5 minutes at most."""
    number, seconds = parse_id(event_id) or 0, _seconds_of(wait)

    def find(tx: Transaction) -> int:
        key, person = callers
        event = _sent_to(tx, person.recipient, number) if person else None
        if event is None and key:
            noted = tx.events.in_history(number, require(request, Permission.PUBLISH).history)
            event = noted and noted.event
        if event is None:
            raise NotFound(_NO_SUCH_EVENT)
        return _asking(_of_its_alert(tx, event)).question or 0

    question_id = await services.store.read(find)
    return AnswerView.of(await services.answers.wait(question_id, min(seconds, LONGEST_WAIT)))


def _sent_to(tx: Transaction, person: Recipient, event_id: int) -> Event | None:
    event = tx.events.get_many([event_id]).get(event_id)
    return (
        event if event and event.tenant == person.tenant and was_asked(tx, person, event) else None
    )


def _of_its_alert(tx: Transaction, event: Event) -> Event:
    """Return the event or, for a report that was no news, the one that asked for it."""
    if event.update_kind is UpdateKind.IGNORED and event.alert and event.actions:
        for alert in tx.alerts.with_keys(event.tenant, [event.alert.alerts[0].key]):
            if (head := head_of(tx, alert.thread)) and head.publisher == event.publisher:
                return head
    return event


def _asking(event: Event) -> Event:
    if not event.question:
        raise NotFound("this event asks no question")
    return event


def _seconds_of(wait: str) -> float:
    try:
        return parse_duration(f"{wait}s" if wait[-1:].isdigit() else wait)
    except ValueError as error:
        raise Invalid(str(error), "wait") from None
