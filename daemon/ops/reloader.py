"""Reload: build and check everything, then swap it in with one commit, or change nothing."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import anyio
import structlog

from daemon.config.problems import ConfigError, Diagnostics
from daemon.config.redaction import describe_error
from daemon.loading import ContextMaker, CurrentSetup, Setup, load_setup
from daemon.model.bus import ReloadEnded
from daemon.model.clock import Clock
from daemon.model.delivery import INBOX, Status
from daemon.model.errors import Unavailable
from daemon.ops import systemd
from daemon.ops.logs import configure_logging
from daemon.ops.watching import contents_of, cut_short, marks_of
from daemon.people.profiles import sync_config
from daemon.queue.dispatchers import Dispatchers
from daemon.store import Store, Transaction

log = structlog.get_logger()

NEED_A_RESTART = (
    ("server", "listen"),
    ("server", "state_dir"),
    ("server", "database"),
    ("server", "lease"),
    ("smtp", "listen"),
)
_LOOK_SECONDS = 0.5


class ReloadResult(NamedTuple):
    at: float
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    restart_required: tuple[str, ...] = ()
    waits_for_store: bool = False
    """It failed only for want of the database."""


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
        self._marks: dict[Path, object] = {}
        self._contents: dict[Path, bytes] = {}

    async def start(self, diagnostics: Diagnostics) -> None:
        """Put the first setup into force."""
        self._marks = marks_of(diagnostics.files)
        diagnostics.warnings += self._current.setup.broken.values()
        await self._install(self._current.setup, diagnostics)

    async def reload(self, *, automatic: bool = False) -> ReloadResult:
        async with self._lock:
            systemd.notify_reloading()
            diagnostics = Diagnostics()
            # Taken before the reading, so that a save in the middle of it is still news.
            before = marks_of(self._marks)
            try:
                await self._install(await self._load(diagnostics, automatic), diagnostics)
                log.info("reloaded")
            except ConfigError as error:
                self._fail(error.problems)
            except Unavailable as error:
                self._fail([str(error)], waits_for_store=True)
            except Exception as error:
                log.exception("reload failed")
                self._fail([describe_error(error)])
            finally:
                systemd.notify("READY=1")
            watched = diagnostics.files | (before.keys() if self.last.problems else set())
            self._marks = {path: before.get(path, mark) for path, mark in marks_of(watched).items()}
            self._store.bus.report(ReloadEnded(self.last.problems))
            return self.last

    async def watch(self) -> None:
        """Reloads once the files have changed and then stood still for a moment.

        A reload that failed only for want of the database is made again when that is back.
        """
        seen = self._marks
        while True:
            await anyio.sleep(_LOOK_SECONDS)
            previous, seen = seen, marks_of(self._marks)
            is_wanted = self._current.setup.config.server.auto_reload and not self._lock.locked()
            is_due = seen != self._marks or (self.last.waits_for_store and not self._store.trouble)
            if is_wanted and is_due and seen == previous:
                await self.reload(automatic=True)

    async def _load(self, diagnostics: Diagnostics, automatic: bool) -> Setup:
        running = self._current.setup
        if automatic and (cut := cut_short(self._contents)):
            cause = "looks half-written; if it is meant so, run `tidings reload`"
            raise ConfigError(f"{path}: {cause}" for path in cut)
        setup = await anyio.to_thread.run_sync(
            load_setup, running.path, diagnostics, self._make_context, running
        )
        if setup.config.is_empty and not running.config.is_empty:
            diagnostics.problems.append(f"{setup.path}: is empty")
        for channel, cause in setup.broken.items():
            is_old_news = setup.channels[channel] is running.channels.get(channel)
            (diagnostics.warnings if is_old_news else diagnostics.problems).append(cause)
        diagnostics.raise_problems()
        return setup

    async def _install(self, setup: Setup, diagnostics: Diagnostics) -> None:
        def commit(tx: Transaction) -> set[str]:
            sync_config(tx, setup)
            tx.nodes.check_in(setup.enabled_ids)
            tx.installation.remember_types(setup.catalog.to_remember())
            remembered = tx.installation.remembered_types()
            setup.catalog.recall(remembered)
            counts_by_status = tx.deliveries.counts_by_status()
            backlogs = [
                c for c in counts_by_status if c != INBOX and counts_by_status[c].get(Status.QUEUED)
            ]
            position = tx.new_id()
            tx.after_commit(lambda: self._swap(setup, position, backlogs))
            return {name for name, _ in remembered} - setup.catalog.types.keys()

        # Alone, so that nothing is admitted between the store's change and the swap.
        removed_types = await self._store.write(commit, alone=True)
        self._contents = contents_of(diagnostics.files)
        warnings = diagnostics.warnings + await self._warn_of(removed_types)
        restart_required = tuple(
            f"{table}.{name}"
            for table, name in NEED_A_RESTART
            if getattr(getattr(setup.config, table), name, None)
            != getattr(getattr(self._started_with, table), name, None)
        )
        warnings += [f"{key}: the change needs a restart" for key in restart_required]
        for warning in warnings:
            log.warning(warning)
        self.last = ReloadResult(self._clock.now(), (), tuple(warnings), restart_required)

    def _swap(self, setup: Setup, position: int, backlogs: Collection[str]) -> None:
        self._current.swap(setup)
        self._dispatchers.follow_setup(position, backlogs)
        configure_logging(setup.config.server)

    async def _warn_of(self, removed_types: Collection[str]) -> list[str]:
        if not removed_types:
            return []
        in_use = await self._store.read(lambda tx: tx.events.types_in_use(removed_types))
        return [
            f"the type {name} is no longer declared; its {count} events keep its last texts"
            for name, count in sorted(in_use.items())
        ]

    def _fail(self, problems: Collection[str], *, waits_for_store: bool = False) -> None:
        self.last = self.last._replace(
            at=self._clock.now(), problems=tuple(problems), waits_for_store=waits_for_store
        )
