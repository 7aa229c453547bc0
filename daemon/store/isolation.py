"""Finds the items on which a batch of work fails, so that it can be done without them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import structlog

from daemon.model.resources import shortage
from daemon.store.sql import ItemFailed, Sql

T = TypeVar("T")
ItemT = TypeVar("ItemT")
log = structlog.get_logger()


class Isolation(Generic[ItemT, T]):
    """One call of `Transaction.isolate`."""

    def __init__(
        self,
        sql: Sql,
        work: Callable[[Sequence[ItemT]], T],
        on_failure: Callable[[ItemT, Exception], object],
    ) -> None:
        self._sql = sql
        self._work = work
        self._on_failure = on_failure

    def run(self, items: Sequence[ItemT]) -> list[T]:
        if not items:
            return []
        results, error = self._attempt(items, keep=True)
        if error is None:
            return results
        culprits = dict(self._culprits(items, range(len(items)), error))
        if not culprits:  # They fail only together.
            return [result for item in items for result in self.run([item])]
        for index, its_error in culprits.items():
            log.error("a row cannot be handled, and is set apart", exc_info=its_error)
            self._on_failure(items[index], its_error)
        return self.run([item for index, item in enumerate(items) if index not in culprits])

    def _culprits(
        self, items: Sequence[ItemT], failing: range, error: Exception
    ) -> Iterator[tuple[int, Exception]]:
        """Halve a range that has failed, down to the items that fail alone."""
        if not (middle := len(failing) // 2):
            yield failing.start, error
            return
        for half in (failing[:middle], failing[middle:]):
            if its_error := self._attempt(items[half.start : half.stop], keep=False)[1]:
                yield from self._culprits(items, half, its_error)

    def _attempt(self, items: Sequence[ItemT], *, keep: bool) -> tuple[list[T], Exception | None]:
        sql, results, failure = self._sql, [], None
        if sql.isolates:
            effects = sql.effects.copy()
            sql.run("SAVEPOINT items")
        try:
            results.append(self._work(items))
        except Exception as error:
            if isinstance(error, ItemFailed) or sql.is_outage(error) or shortage(error):
                raise
            if not sql.isolates:
                raise ItemFailed from error
            failure = error
        if sql.isolates:
            if failure or not keep:
                sql.run("ROLLBACK TO items")
                sql.effects = effects
            sql.run("RELEASE items")
        return results, failure
