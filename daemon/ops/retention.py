"""Prunes what is past its retention, in steps too small to hold up a publisher."""

import math
from collections.abc import Sequence
from functools import partial

from anyio.to_thread import run_sync

from daemon.attachments.deletion import delete_unused
from daemon.config.channel import DEFAULT_LIFETIME
from daemon.config.values import format_duration
from daemon.loading import CurrentSetup
from daemon.model.bus import ReloadEnded, Report
from daemon.model.clock import Clock
from daemon.model.slices import slices
from daemon.ops.activity import SLOTS
from daemon.ops.upgrade_backup import delete_old_backup
from daemon.queue.cluster import PRUNING, Cluster
from daemon.queue.worker import Worker
from daemon.routing.idempotency import IDEMPOTENCY_SECONDS
from daemon.store import Store, Transaction
from daemon.store.activity import slot_at
from daemon.store.ids import id_at
from daemon.store.installation import FEEDBACK_POLLED
from daemon.store.notices import Notice, NoticeKind

_STEP = 250
_WARNED_A_STEP = 2000
_WARNED_A_ROUND = 200_000
_LONGEST_PAUSE = 600.0
_LONGEST_WARNING = 2 * 86400.0
# A throttle's strikes are forgotten this long after its wait has ended.
_STRIKE_SECONDS = 3600.0


class RetentionWorker(Worker):
    def __init__(self, store: Store, current: CurrentSetup, cluster: Cluster, clock: Clock) -> None:
        super().__init__("retention", clock, store)
        self._current = current
        self._cluster = cluster
        self._round_at = 0.0
        self._last_event = 0

    def __call__(self, report: Report) -> None:
        if isinstance(report, ReloadEnded):
            self._round_at = 0.0
            self.signal.wake()

    async def step(self) -> float:
        if not self._cluster.is_leader(PRUNING):
            return math.inf
        if (rest := self._round_at - self._clock.steady()) > 0:
            return rest
        if await self._prune_dead_letters() or await self._write(self._prune_the_rest):
            return 0
        if await self._prune_history():
            return 0
        if await delete_unused(self._store, self._clock.steady()):
            self._note_progress()
            return 0
        await run_sync(delete_old_backup, self._current.setup.config.server)
        shortest = min(seconds for _, seconds in self._current.setup.config.retention)
        self._round_at = self._clock.steady() + min(max(shortest / 10, 1), _LONGEST_PAUSE)
        return 0

    async def _prune_dead_letters(self) -> bool:
        """Purge old dead letters, once the operator has had time to act on a warning of that.

        Like the two methods below, it returns whether there may be more.
        """
        if self._last_event:
            return False
        now, kept = self._clock.now(), self._current.setup.config.retention.dead_letters
        warning = min(kept / 4, _LONGEST_WARNING)
        if await self._store.read(lambda tx: tx.dead_letters.unwarned(now - kept + warning, 1)):
            # Twice as far ahead, so that letters which died one by one are told of together.
            soon = now - kept + 2 * warning
            ids = await self._store.read(lambda tx: tx.dead_letters.unwarned(soon, _WARNED_A_ROUND))
            for some in slices(ids, _WARNED_A_STEP):
                await self._write(partial(_warn_of_pruning, some, warning, now))
            return True
        ids = await self._store.read(
            lambda tx: tx.dead_letters.prunable(now - kept, now - warning, _STEP)
        )
        await self._write(lambda tx: tx.dead_letters.purge(ids))
        return len(ids) == _STEP

    def _prune_feedback(self, tx: Transaction) -> int:
        config = self._current.setup.config
        seconds, is_set = config.retention.feedback, "feedback" in config.retention.model_fields_set
        # Whoever shortens history, and has no use for feedback, expects the addresses to go too.
        if not (is_set or config.feedback or tx.installation.has(FEEDBACK_POLLED)):
            seconds = min(seconds, config.retention.history)
        old = tx.feedback.prunable(id_at(self._clock.steady() - seconds), config.feedback, _STEP)
        tx.feedback.prune(old)
        return len(old)

    def _prune_the_rest(self, tx: Transaction) -> bool:
        now, kept = self._clock.now(), self._current.setup.config.retention
        oldest_with_files = id_at(self._clock.steady() - kept.inbox_attachments)
        tx.activity.prune(slot_at(now) - SLOTS)
        return _STEP in (
            self._prune_feedback(tx),
            tx.pruning.audit_log(id_at(self._clock.steady() - kept.audit_log), _STEP),
            tx.pruning.read_inbox_rows(now - kept.read_inbox, _STEP),
            tx.pruning.archived_inbox_rows(id_at(self._clock.steady() - kept.read_inbox), _STEP),
            tx.files.detach_from_archived(oldest_with_files, _STEP),
            tx.pruning.idempotency_keys(now - IDEMPOTENCY_SECONDS, _STEP),
            tx.pruning.access_tokens(now, _STEP),
            tx.withdrawals.prune(id_at(self._clock.steady() - 2 * DEFAULT_LIFETIME), _STEP),
            tx.pruning.waits(self._clock.steady() - _STRIKE_SECONDS, _STEP),
        )

    async def _prune_history(self) -> bool:
        cutoff = self._clock.now() - self._current.setup.config.retention.history
        # Looked for by a reader, which may have to pass many events that are kept for an inbox.
        ids = await self._store.read(
            lambda tx: tx.pruning.old_events(cutoff, self._last_event, _STEP)
        )
        if not ids:
            self._last_event = 0
            return False
        if done := await self._write(partial(_prune_events, ids, cutoff)):
            self._last_event = ids[done - 1]
            self._note_progress()
        return True


def _warn_of_pruning(ids: Sequence[int], seconds_left: float, now: float, tx: Transaction) -> None:
    for channel, total in tx.dead_letters.mark_warned(ids, now).items():
        left = format_duration(seconds_left)
        tx.notices.add(Notice(NoticeKind.DEAD_LETTERS_EXPIRING, channel, total=total, detail=left))


def _prune_events(ids: list[int], cutoff: float, tx: Transaction) -> int:
    return tx.pruning.events(ids, cutoff, 2 * _STEP)
