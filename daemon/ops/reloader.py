"""Reload: build and check everything, then swap it in with one commit, or change nothing."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import NamedTuple

import anyio
import structlog

from daemon.alerts.heartbeats import sync_heartbeats
from daemon.config.problems import ConfigError, Diagnostics
from daemon.config.redaction import describe_error
from daemon.loading import ContextMaker, CurrentSetup, Setup, load_setup
from daemon.model.bus import ReloadEnded
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, Status
from daemon.model.errors import Unavailable
from daemon.ops import systemd
from daemon.ops.backlog import find_backlogs
from daemon.ops.logs import configure_logging
from daemon.ops.outline import Outline
from daemon.ops.review import Removal, removed_items, review
from daemon.ops.watching import (
    Watched,
    contents_of,
    cut_mid_line,
    is_any_truncated,
    versions_as_read,
    versions_of,
)
from daemon.people.profiles import sync_config
from daemon.queue.dispatchers import Dispatchers
from daemon.queue.recovery import after_reconnection
from daemon.routing.config_items import channel_scope, note_config
from daemon.store import Store, Transaction
from daemon.store.installation import RESTORED

log = structlog.get_logger()

NEED_A_RESTART = (
    ("server", "listen"),
    ("server", "state_dir"),
    ("server", "spool_dir"),
    ("server", "database"),
    ("server", "lease"),
    ("smtp", "listen"),
    ("smtp", "tls_listen"),
)
_LOOK_SECONDS = 0.5
# A file that has lost something may still be being written, so it must stand still for longer.
SHRUNK_SECONDS = 5.0
_SIGNS_OF_A_PARTIAL_SAVE = {"channel", "recipient", "group", "route", "heartbeat"}


class ReloadResult(NamedTuple):
    at: float
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    restart_required: tuple[str, ...] = ()
    removed: tuple[Removal, ...] = ()
    waits_for_store: bool = False
    """It failed only for want of the database."""


class _MayBeIncomplete(Exception):
    """An automatic reload would remove something, and the files have only just changed."""


class Reloader:
    def __init__(
        self,
        store: Store,
        current: CurrentSetup,
        dispatchers: Dispatchers,
        make_context: ContextMaker,
        clock: Clock,
    ) -> None:
        self.last = ReloadResult(clock.now())
        self._store = store
        self._current = current
        self._dispatchers = dispatchers
        self._make_context = make_context
        self._clock = clock
        self._started_with = current.setup.config
        self._lock = anyio.Lock()
        self._begun = self._finished = 0
        self._versions: dict[Watched, object] = {}
        self._contents: dict[Path, bytes] = {}

    async def start(self, diagnostics: Diagnostics) -> None:
        """Put the first setup into force."""
        watched: list[Watched] = [*diagnostics.files, *diagnostics.patterns]
        self._versions = versions_as_read(watched, diagnostics.began_ns)
        setup = self._current.setup
        # A plugin may well be called "gmail", so a channel that has started before is no typo.
        suspects = {channel_scope(c): b.problem for c, b in setup.broken.items() if b.may_be_a_typo}
        known = await self._store.read(lambda tx: tx.config_items.known_among(suspects))
        diagnostics.problems += (suspects[scope] for scope in suspects.keys() - known)
        diagnostics.raise_problems()
        diagnostics.warnings += (broken.problem for broken in setup.broken.values())
        await self._install(setup, diagnostics)

    async def dry_run(self) -> ReloadResult:
        """Return what a reload would say, and change nothing."""
        diagnostics = Diagnostics()
        try:
            setup = await self._load(diagnostics, None)
        except ConfigError as error:
            return ReloadResult(self._clock.now(), error.problems)
        return await self._result_of(setup, self._current.setup, diagnostics)

    async def reload(self, *, still_for: float | None = None) -> ReloadResult:
        """Load the files again. An automatic reload says for how long they have not changed."""
        asked_after = self._begun
        async with self._lock:
            if self._finished > asked_after:
                return self.last  # One that began after this request has read the files.
            self._begun += 1
            systemd.notify_reloading()
            diagnostics = Diagnostics()
            # Taken before the reading, so that a save in the middle of it is still news.
            before = versions_of(self._versions)
            try:
                await self._install(await self._load(diagnostics, still_for), diagnostics)
                log.info("reloaded")
            except ConfigError as error:
                self._fail(error.problems)
            except Unavailable as error:
                self._fail([str(error)], waits_for_store=True)
            except _MayBeIncomplete:
                raise
            except Exception as error:
                log.exception("reload failed")
                self._fail([describe_error(error)])
            finally:
                systemd.notify("READY=1")
            watched: list[Watched] = [*diagnostics.files, *diagnostics.patterns]
            watched += before if self.last.problems else ()
            as_read = versions_as_read(watched, diagnostics.began_ns)
            self._versions = {path: before.get(path, as_read[path]) for path in as_read}
            self._finished = self._begun
            self._store.bus.report(ReloadEnded(self.last.problems))
            return self.last

    async def watch(self) -> None:
        """Reload once the files have changed and then stood still for a moment.

        A reload that failed only for want of the database is made again when that is back.
        """
        seen, still_for, needed = self._versions, 0.0, _LOOK_SECONDS
        while True:
            await anyio.sleep(_LOOK_SECONDS)
            previous, seen = seen, versions_of(self._versions)
            if seen != previous:
                still_for, needed = 0.0, _LOOK_SECONDS
                continue
            still_for += _LOOK_SECONDS
            is_wanted = self._current.setup.config.server.auto_reload and not self._lock.locked()
            store_is_back = self.last.waits_for_store and not self._store.trouble
            if is_wanted and (seen != self._versions or store_is_back) and still_for >= needed:
                try:
                    await self.reload(still_for=still_for)
                except _MayBeIncomplete:
                    needed = SHRUNK_SECONDS

    async def _load(self, diagnostics: Diagnostics, still_for: float | None) -> Setup:
        running = self._current.setup
        if still_for is not None and (cut := cut_mid_line(self._contents)):
            cause = "looks half-written; if it is meant so, run `tidings reload`"
            raise ConfigError(f"{path}: {cause}" for path in cut)
        setup = await anyio.to_thread.run_sync(
            load_setup,
            running.path,
            diagnostics,
            self._make_context,
            running,
            abandon_on_cancel=True,
        )
        if setup.config.is_empty and not running.config.is_empty:
            diagnostics.problems.append(f"{setup.path}: is empty")
        for channel, broken in setup.broken.items():
            new, old = setup.channels[channel], running.channels.get(channel)
            is_no_edit = new is old or (broken.is_import and old and old.type == new.type)
            (diagnostics.warnings if is_no_edit else diagnostics.problems).append(broken.problem)
        diagnostics.raise_problems()
        is_recent = still_for is not None and still_for < SHRUNK_SECONDS
        if is_recent:
            gone = {item.kind for item in removed_items(running, Outline.of(setup, diagnostics))}
            if gone & _SIGNS_OF_A_PARTIAL_SAVE or is_any_truncated(self._contents):
                raise _MayBeIncomplete
        return setup

    async def _install(self, setup: Setup, diagnostics: Diagnostics) -> None:
        previous = self._current.setup
        # Alone, so that nothing is admitted between the store's change and the swap.
        removed_types = await self._store.write(partial(self._commit, setup), alone=True)
        self._contents = contents_of(diagnostics.files)
        if removed_types:
            in_use = await self._store.read(lambda tx: tx.events.types_in_use(removed_types))
            diagnostics.warnings += (
                f"the type {name} is no longer declared; its {count} events keep its last texts"
                for name, count in sorted(in_use.items())
            )
        added = setup.channels.keys() - previous.channels.keys()
        paused = await self._store.read(lambda tx: list(filter(tx.channels.paused_since, added)))
        diagnostics.warnings += (
            f"{name} is still paused from before it was removed" for name in paused
        )
        self.last = await self._result_of(setup, previous, diagnostics)
        for removal in self.last.removed:
            log.info(f"removed {removal.in_words}")
        backlogs = await find_backlogs(self._store, setup, self._dispatchers)
        for warning in (*self.last.warnings, *(backlog.advice for backlog in backlogs)):
            log.warning(warning)

    async def _result_of(
        self, setup: Setup, previous: Setup, diagnostics: Diagnostics
    ) -> ReloadResult:
        found = await self._store.read(
            lambda tx: review(tx, previous, Outline.of(setup, diagnostics))
        )
        restart_required = tuple(
            f"{table}.{name}"
            for table, name in NEED_A_RESTART
            if getattr(getattr(setup.config, table), name, None)
            != getattr(getattr(self._started_with, table), name, None)
        )
        warnings = found.amend(diagnostics.warnings)
        warnings += map(restart_warning, restart_required)
        now = self._clock.now()
        return ReloadResult(now, (), tuple(warnings), restart_required, tuple(found.removes))

    def _commit(self, setup: Setup, tx: Transaction) -> set[str]:
        """Bring the store in line with a setup, and return the types that it no longer has."""
        sync_config(tx, setup)
        sync_heartbeats(tx, setup.config, self._clock.now())
        tx.feedback_endpoints.add(setup.config.feedback)
        tx.moves.remember_types({name: each.type for name, each in setup.channels.items()})
        tx.nodes.check_in(setup.enabled_ids)
        tx.installation.remember_types(setup.catalog.to_remember())
        remembered = tx.installation.remembered_types()
        setup.catalog.recall(remembered)
        position, salt = tx.new_id(), self._current.identity.id
        reconnected = note_config(tx, setup, salt, position, self._clock.now())
        counts = tx.deliveries.counts_by_status()
        known = () if setup is self._current.setup else self._current.setup.channels
        for channel in setup.channels.keys() - set(known):
            if setup is not self._current.setup:
                tx.activity.forget_outcome(channel)
            if counts.get(channel, {}).get(Status.HELD):
                tx.holds.release_for_channel(channel)
        backlogs = {c for c in counts if counts[c].keys() & {Status.QUEUED, Status.HELD}} - {INBOX}
        if setup is self._current.setup and tx.installation.take(RESTORED):
            for channel in {*setup.channels, *backlogs}:
                tx.channels.pause(channel, self._clock.steady())
            log.warning("this database was restored, so every channel is paused")
        tx.after_commit(lambda: self._swap(setup, position, backlogs))
        for channel in reconnected:
            left = after_reconnection(tx, channel)
            tx.after_commit(partial(self._dispatchers.end_waits, channel, left))
        return {name for name, _ in remembered} - setup.catalog.types.keys()

    def _swap(self, setup: Setup, position: int, backlogs: Collection[str]) -> None:
        self._current.swap(setup)
        self._dispatchers.follow_setup(position, backlogs)
        configure_logging(setup.config.server)

    def _fail(self, problems: Collection[str], *, waits_for_store: bool = False) -> None:
        self.last = self.last._replace(
            at=self._clock.now(),
            problems=tuple(problems),
            removed=(),
            waits_for_store=waits_for_store,
        )


def restart_warning(key: str) -> str:
    return f"{key}: the change needs a restart"
