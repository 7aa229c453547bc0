"""The argument of all work on the store: every table's statements, inside one transaction."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import TypeVar

from daemon.model.bus import Report
from daemon.model.event import Event
from daemon.model.recipient import RenderData
from daemon.store.access_tokens import AccessTokens
from daemon.store.activity import Activity
from daemon.store.alerts import Alerts
from daemon.store.audit_log import AuditLog
from daemon.store.blocked_addresses import BlockedAddresses
from daemon.store.channels import Addresses, ChannelStates
from daemon.store.claims import Claims
from daemon.store.config_items import ConfigItems
from daemon.store.dead_letters import DeadLetters
from daemon.store.deliveries import Deliveries
from daemon.store.devices import Devices
from daemon.store.erasure import Erasure
from daemon.store.escalations import Escalations
from daemon.store.events import Events, IdempotencyKeys
from daemon.store.expansions import Expansions
from daemon.store.fallbacks import Fallbacks
from daemon.store.feedback import FeedbackLog
from daemon.store.feedback_endpoints import FeedbackEndpoints
from daemon.store.files import FileChunks, Files
from daemon.store.groups import Groups
from daemon.store.heartbeats import Heartbeats
from daemon.store.history import History
from daemon.store.holds import Holds
from daemon.store.inbox import Inbox
from daemon.store.inbox_pages import InboxPages
from daemon.store.inbox_revisions import InboxRevisions
from daemon.store.installation import Installation
from daemon.store.isolation import Isolation
from daemon.store.key_rates import KeyRates
from daemon.store.key_uses import KeyUses
from daemon.store.lookup import Lookup
from daemon.store.moves import Moves
from daemon.store.mutes import Mutes
from daemon.store.nodes import Nodes
from daemon.store.notices import Notices
from daemon.store.pruning import Pruning
from daemon.store.questions import Questions
from daemon.store.queue import Queue
from daemon.store.queued_events import QueuedEvents
from daemon.store.recipients import Recipients
from daemon.store.route_rates import RouteRates
from daemon.store.search import SearchIndex
from daemon.store.sensitive import SensitiveContents
from daemon.store.sent_texts import SentTexts
from daemon.store.sql import Sql
from daemon.store.subjects import Subjects
from daemon.store.tenants import Tenants
from daemon.store.threads import Threads
from daemon.store.unsubscriptions import Unsubscriptions
from daemon.store.withdrawals import Withdrawals

T = TypeVar("T")
ItemT = TypeVar("ItemT")


class Transaction:
    def __init__(self, sql: Sql) -> None:
        self._sql = sql
        self.activity = Activity(sql)
        self.addresses = Addresses(sql)
        self.alerts = Alerts(sql)
        self.audit_log = AuditLog(sql)
        self.blocked_addresses = BlockedAddresses(sql)
        self.channels = ChannelStates(sql)
        self.claims = Claims(sql)
        self.config_items = ConfigItems(sql)
        self.dead_letters = DeadLetters(sql)
        self.deliveries = Deliveries(sql)
        self.devices = Devices(sql)
        self.erasure = Erasure(sql)
        self.escalations = Escalations(sql)
        self.events = Events(sql)
        self.expansions = Expansions(sql)
        self.fallbacks = Fallbacks(sql)
        self.feedback = FeedbackLog(sql)
        self.feedback_endpoints = FeedbackEndpoints(sql)
        self.file_chunks = FileChunks(sql)
        self.files = Files(sql)
        self.groups = Groups(sql)
        self.heartbeats = Heartbeats(sql)
        self.history = History(sql)
        self.holds = Holds(sql)
        self.idempotency_keys = IdempotencyKeys(sql)
        self.inbox = Inbox(sql)
        self.inbox_pages = InboxPages(sql)
        self.inbox_revisions = InboxRevisions(sql)
        self.installation = Installation(sql)
        self.key_rates = KeyRates(sql)
        self.key_uses = KeyUses(sql)
        self.lookup = Lookup(sql)
        self.moves = Moves(sql)
        self.mutes = Mutes(sql)
        self.notices = Notices(sql)
        self.nodes = Nodes(sql)
        self.access_tokens = AccessTokens(sql)
        self.queued_events = QueuedEvents(sql)
        self.pruning = Pruning(sql)
        self.questions = Questions(sql)
        self.queue = Queue(sql)
        self.recipients = Recipients(sql)
        self.route_rates = RouteRates(sql)
        self.search_index = SearchIndex(sql)
        self.sensitive = SensitiveContents(sql)
        self.sent_texts = SentTexts(sql)
        self.subjects = Subjects(sql)
        self.tenants = Tenants(sql)
        self.threads = Threads(sql)
        self.unsubscriptions = Unsubscriptions(sql)
        self.withdrawals = Withdrawals(sql)

    def new_id(self, count: int = 1) -> int:
        """Return the first of `count` new consecutive ids. Only for a transaction that writes."""
        return self._sql.ids.take(count)

    @property
    def changes(self) -> int:
        """A count that rises with each row that is changed."""
        return self._sql.changes

    def isolate(
        self,
        items: Sequence[ItemT],
        work: Callable[[Sequence[ItemT]], T],
        on_failure: Callable[[ItemT, Exception], object],
    ) -> list[T]:
        """Do `work` on all items at once or, if that fails, on all but those that cause it.

        Returns the result of each call that was kept. `work` may be called many times and undone,
        so it must change nothing but the store.
        Savepoints are set only after a failure, for which the whole transaction runs again.
        """
        return Isolation(self._sql, work, on_failure).run(items)

    def cached(self, key: Hashable, load: Callable[[], T]) -> T:
        """Do as `Sql.cached` does."""
        return self._sql.cached(key, load)

    def after_commit(self, callback: Callable[[], object]) -> None:
        """Call it on the event loop once this is committed, before any later commit starts."""
        self._sql.effects.callbacks.append(callback)

    def report(self, report: Report) -> None:
        self._sql.effects.reports.append(report)

    def render_data(self, tenant: str, events: Collection[Event]) -> RenderData:
        """Return what templates may read, as it is now, beyond these events themselves."""
        questions = self.questions.get_many({e.question for e in events if e.question})
        named = {e.actor for e in events if e.actor}
        named.update(q.answered_by for q in questions.values() if q.answered_by)
        actors = self.recipients.get_many(tenant, named)
        subjects = self.subjects.get_many(tenant, {e.subject for e in events if e.subject})
        return RenderData(
            self.tenants.get(tenant),
            {actor.id: actor.shown_name for actor in actors.values()},
            {subject: state.data or {} for subject, state in subjects.items()},
            {key: s.visible_to for key, s in subjects.items() if s.hidden or s.visible_to},
            questions,
        )
