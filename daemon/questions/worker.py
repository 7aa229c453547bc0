"""Expires questions, and has the messages of a closed one show how it ended."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import structlog

from daemon.config.redaction import describe_error
from daemon.loading import CurrentSetup
from daemon.model.bus import QUESTIONS
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX
from daemon.model.event import UpdateKind
from daemon.model.question import Question
from daemon.queue.worker import Worker
from daemon.routing.router import Checked, RequestBudget, Router
from daemon.routing.updates import copy_of, head_of
from daemon.store import Store, Transaction

log = structlog.get_logger()

_EXPIRED_A_STEP = 100


class QuestionWorker(Worker):
    def __init__(self, store: Store, current: CurrentSetup, router: Router, clock: Clock) -> None:
        super().__init__("questions", clock, store, QUESTIONS)
        self._current = current
        self._router = router

    async def step(self) -> float:
        return await self._write(self._step)

    def _step(self, tx: Transaction) -> float:
        now = self._clock.now()
        due = [number for number, at in tx.questions.next_to_expire(_EXPIRED_A_STEP) if at <= now]
        for question in tx.questions.get_many(due).values():
            tx.questions.close(question.as_of(now))
        if closed := tx.questions.next_to_show():
            tx.isolate([closed], partial(self._show, tx, now), partial(_give_up, tx))
            return 0
        return next((at - now for _, at in tx.questions.next_to_expire(1)), math.inf)

    def _show(self, tx: Transaction, now: float, closed: Sequence[int]) -> None:
        for question_id in closed:
            self._update_messages(tx, tx.questions.get(question_id), now)
            tx.questions.note_shown(question_id)

    def _update_messages(self, tx: Transaction, question: Question, now: float) -> None:
        """Publish an update for the channels that can replace a message that they have sent."""
        [asking] = tx.events.get_many(tx.questions.latest_events(question.id, 1)).values()
        head = head_of(tx, asking.thread or 0)
        if head is None or head.question != question.id:
            return  # An update has replaced its messages.
        setup = self._current.setup
        able = {name for name, instance in setup.channels.items() if instance.replaces_messages}
        if not (able and tx.threads.has_deliveries_on(head.thread or 0, able)):
            return
        update = replace(
            copy_of(head, tx.new_id(), now),
            update_kind=UpdateKind.CLOSED,
            follows_thread=True,
            to=None,
            channels=None,
            unknown=(),
            sequence=None,
            expire_after=None,
        )
        others = {INBOX, *setup.channels} - able
        self._router.accept(tx, Checked(update), RequestBudget(), others)
        tx.events.note(update.id, f"It shows that question {question.id} is {question.state}.")


def _give_up(tx: Transaction, question_id: int, error: Exception) -> None:
    cause = describe_error(error)
    log.error("a question's copies stay as they are", event_id=question_id, cause=cause)
    tx.questions.note_shown(question_id)
