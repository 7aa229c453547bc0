"""Lets a sender wait for an answer."""

from daemon.model.bus import question_topic
from daemon.model.clock import Clock, Signal
from daemon.model.errors import NotFound
from daemon.model.question import Question
from daemon.store import Store


class AnswerWaiter:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._signals: set[Signal] = set()
        self._is_closed = False

    def close(self) -> None:
        """End every wait, so that none holds up the shutdown."""
        self._is_closed = True
        for signal in self._signals:
            signal.wake()

    async def wait(self, question_id: int, seconds: float) -> Question:
        """Return the question once it is closed, or as it is after so many seconds."""
        signal, ends_at = Signal(), self._clock.steady() + seconds
        self._signals.add(signal)
        try:
            # Subscribed before the first read, so that no answer falls in between.
            with self._store.bus.subscribe(question_topic(question_id), signal):
                while True:
                    question, left = await self._read(question_id), ends_at - self._clock.steady()
                    if not question.is_open or left <= 0 or self._is_closed:
                        return question
                    await self._clock.rest(signal, left)
        finally:
            self._signals.remove(signal)

    async def _read(self, question_id: int) -> Question:
        # As stored: an answer that was in time may not be committed yet.
        if found := await self._store.read(lambda tx: tx.questions.get_many([question_id])):
            return found[question_id]
        raise NotFound("there is no such event")
