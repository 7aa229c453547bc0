"""The life of the daemon, top to bottom. This is the one place that wires its parts together."""

import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

import anyio
import structlog
from anyio.abc import TaskGroup

from daemon import web
from daemon.alerts.heartbeats import Heartbeats
from daemon.alerts.tracker import AlertTracker
from daemon.alerts.worker import DeadlineWorker
from daemon.api.application import build_application
from daemon.api.compat.mail_pickup import MailPickup
from daemon.api.fast_path import FastPathProtocol
from daemon.api.server import as_control, control_listener, listening, serving
from daemon.api.services import Services
from daemon.attachments.uploads import abandon_unfinished
from daemon.catalog.message_links import Identity
from daemon.catalog.signing import Signer
from daemon.channel_context import ContextFactory
from daemon.config.problems import Diagnostics
from daemon.config.settings import HostPort, ServerSettings
from daemon.feedback.posters import FeedbackPosters
from daemon.inbox.indexing import SearchIndexer
from daemon.inbox.live import LiveCounts
from daemon.inbox.lookup import LookupWorker
from daemon.inbox.revisions import RevisionWorker
from daemon.inbox.sent_texts import InboxTextWorker
from daemon.loading import CurrentSetup, load_setup
from daemon.model.clock import Clock
from daemon.model.errors import CannotStart, Unavailable
from daemon.ops import systemd
from daemon.ops.activity import QueueSampler
from daemon.ops.backup import Backups
from daemon.ops.channel_test import ChannelTester
from daemon.ops.damage_check import check_daily
from daemon.ops.health_ping import HealthPing
from daemon.ops.keys import KeyRegistry
from daemon.ops.logs import ReportLog, configure_logging
from daemon.ops.mail_spool import IN_STATE_DIR, SYSTEM_SPOOL, open_spool
from daemon.ops.metrics import Metrics
from daemon.ops.reloader import Reloader
from daemon.ops.retention import RetentionWorker
from daemon.ops.signals import receiving_signals
from daemon.ops.state_dir import admin_token, check_config_is_named, control_socket, own_state_dir
from daemon.ops.status import StatusReporter
from daemon.ops.storage import open_store
from daemon.ops.system_events import SystemEvents
from daemon.ops.upgrade_backup import back_up_if_outdated
from daemon.questions.waiting import AnswerWaiter
from daemon.questions.worker import QuestionWorker
from daemon.queue.admission import Admission
from daemon.queue.cluster import Cluster
from daemon.queue.dead_letters import DeadLetterQueue
from daemon.queue.dispatchers import Dispatchers
from daemon.queue.recovery import discount_downtime
from daemon.queue.wiping import Wiper
from daemon.queue.worker import Worker
from daemon.routing.config_gaps import ConfigGapWorker
from daemon.routing.escalation import Escalator
from daemon.routing.expander import Expander
from daemon.routing.fallback import FallbackWorker
from daemon.routing.publisher import Publisher
from daemon.routing.releaser import Releaser
from daemon.routing.router import Router
from daemon.store import Store, Transaction
from daemon.supervision import SupervisedLoop

log = structlog.get_logger()


async def serve(config_path: Path | None, on_ready: Callable[[Services], Awaitable[None]]) -> None:
    """Run until SIGTERM or SIGINT. Raises `ConfigError` or `CannotStart`, perhaps in a group."""
    with receiving_signals() as signals:
        async with running_daemon(config_path, Clock()) as services:
            await on_ready(services)
            systemd.notify("READY=1", f"STATUS={await services.status.line()}")
            await signals.serve(services.reloader.reload)
            systemd.notify("STOPPING=1")


@asynccontextmanager
async def running_daemon(config_path: Path | None, clock: Clock) -> AsyncIterator[Services]:
    diagnostics, contexts = Diagnostics(), ContextFactory(clock)
    setup = load_setup(config_path, diagnostics, contexts.context)
    server = setup.config.server
    configure_logging(server)

    async with AsyncExitStack() as stack:
        stack.enter_context(own_state_dir(server.state_dir))
        check_config_is_named(server.state_dir, setup.path)
        spools = _open_spools(server)
        back_up_if_outdated(server)
        store = await stack.enter_async_context(open_store(server, clock))
        listener = stack.enter_context(listening(server.listen))
        control = stack.enter_context(control_listener(control_socket(server.state_dir)))
        try:
            current = CurrentSetup(setup, await _identity(store, _local_url(listener)))
            await store.write(lambda tx: discount_downtime(tx, clock.steady(), clock.now()))
            await abandon_unfinished(store, server)
            contexts.store, contexts.current = store, current
            cluster = Cluster(store, current, clock)
            services, workers = _assemble(store, current, contexts, cluster, clock)
            cluster.others = lambda: services.status.workers
            await stack.enter_async_context(services.dispatchers.running())
            await services.reloader.start(diagnostics)
        except Unavailable as error:
            raise CannotStart(str(error)) from None

        application = build_application(services, web.ROUTERS)
        protocol = partial(FastPathProtocol, services)
        await stack.enter_async_context(serving(application, listener, protocol))
        await stack.enter_async_context(serving(as_control(application), control))
        if setup.config.smtp:
            from daemon.api.compat.smtp import receiving_mail  # Only then is aiosmtpd loaded.

            await stack.enter_async_context(receiving_mail(services, setup.config.smtp))
        # It outlasts the other workers: the last sends need their leases renewed too.
        await stack.enter_async_context(cluster.running())
        async with anyio.create_task_group() as tasks:
            _start_background(tasks, services, workers, spools)
            log.info("listening", url=current.identity.local_url, state_dir=server.state_dir)
            yield services
            services.publisher.is_open = False
            services.live_counts.close()
            services.answers.close()
            tasks.cancel_scope.cancel()

        log.info("shutting down")
        # What was being accepted is committed first, so that it can still be sent.
        await store.settled()
        await services.dispatchers.drain(current.setup.config.server.shutdown_timeout)
        await services.keys.save()
    log.info("stopped")


def _assemble(
    store: Store, current: CurrentSetup, contexts: ContextFactory, cluster: Cluster, clock: Clock
) -> tuple[Services, Sequence[Worker]]:
    state_dir = current.setup.config.server.state_dir
    dispatchers = Dispatchers(store, current, cluster, clock)
    admission = Admission(current, clock)
    router = Router(current, clock, admission)
    alerts = AlertTracker(current, router)
    heartbeats = Heartbeats(current, alerts)
    reloader = Reloader(store, current, dispatchers, contexts.context, clock)
    metrics = Metrics(clock)
    system_events = SystemEvents(store, current, router, clock)
    retention = RetentionWorker(store, current, cluster, clock)
    fallbacks = FallbackWorker(store, current, clock)
    own_token = None if current.setup.config.keys else admin_token(state_dir)
    keys = KeyRegistry(store, current, own_token, clock)
    health_ping = HealthPing(store, current, clock)
    posters = FeedbackPosters(store, current, cluster, clock)
    listeners = (metrics, system_events, retention, fallbacks, health_ping, posters)
    for listener in (ReportLog(clock), *listeners):
        store.bus.listen(listener)
    workers = (
        Expander(store, router, clock),
        Releaser(store, current, admission, clock),
        Escalator(store, clock),
        QuestionWorker(store, current, router, clock),
        fallbacks,
        ConfigGapWorker(store, current, admission, clock),
        DeadlineWorker(store, current, alerts, heartbeats, clock),
        health_ping,
        InboxTextWorker(store, current, clock),
        SearchIndexer(store, current, clock),
        LookupWorker(store, clock),
        RevisionWorker(store, clock),
        QueueSampler(store, clock),
        Wiper(store, clock),
        system_events,
        retention,
        keys,
    )
    services = Services(
        clock=clock,
        store=store,
        current=current,
        publisher=Publisher(store, current, router, alerts.accept, clock),
        alerts=alerts,
        heartbeats=heartbeats,
        dispatchers=dispatchers,
        dead_letters=DeadLetterQueue(store, current, dispatchers, clock),
        feedback_posters=posters,
        live_counts=LiveCounts(store, clock),
        answers=AnswerWaiter(store, clock),
        reloader=reloader,
        status=StatusReporter(
            store, current, dispatchers, posters, (cluster, *workers), reloader, keys, clock
        ),
        metrics=metrics,
        channel_tester=ChannelTester(store, current, dispatchers, clock),
        backups=Backups(store, state_dir),
        keys=keys,
        state_dir=state_dir,
    )
    health_ping.troubles = services.status.check
    return services, workers


def _start_background(
    tasks: TaskGroup, services: Services, workers: Sequence[Worker], spools: Sequence[Path]
) -> None:
    for worker in workers:
        tasks.start_soon(worker.run)
    services.feedback_posters.start(tasks)
    status = services.status
    loops: dict[str, Callable[[], Awaitable[None]]] = {
        "the report to systemd": partial(
            systemd.report_status, lambda: not status.has_stopped_workers(), status.line
        ),
        "the measuring of the loop's lag": services.metrics.loop_lag.measure,
        "the check for damage": partial(check_daily, services.store),
    }
    for name, spool in zip(("spooled mail", "mail left in state_dir"), spools, strict=False):
        loops[f"the taking in of {name}"] = MailPickup(services, spool).run
    if services.current.setup.path:
        loops["the watching of the config"] = services.reloader.watch
    for name, work in loops.items():
        status.loops.append(loop := SupervisedLoop(name))
        tasks.start_soon(loop.run, work)


def _open_spools(server: ServerSettings) -> list[Path]:
    """Return the spool, and the private one if it is another: mail may still be left there."""
    try:
        spool, private = (
            open_spool(server.spool_dir, server.state_dir),
            server.state_dir / IN_STATE_DIR,
        )
        return [spool, private] if private.is_dir() and not private.samefile(spool) else [spool]
    except OSError as error:
        folder = error.filename or server.spool_dir or SYSTEM_SPOOL
        raise CannotStart(f"server.spool_dir: cannot use {folder}: {error.strerror}") from None


async def _identity(store: Store, local_url: str) -> Identity:
    def load_or_create(tx: Transaction) -> Identity:
        secret = tx.installation.setdefault("signing_secret", secrets.token_urlsafe(32))
        return Identity(
            tx.installation.setdefault("id", secrets.token_hex(6)), Signer(secret), local_url
        )

    return await store.write(load_or_create)


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{HostPort('127.0.0.1' if host in ('0.0.0.0', '::') else host, port)}"
