"""A delivery's life: makes the transitions between its statuses, with all that goes with each.

Nothing else writes a status or moves a delivery between queues and holds; erasure and pruning
only delete deliveries whole. Other modules decide what should happen and call `apply`, which does
it only if the table allows it from the stored state.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, groupby

from daemon.config.redaction import describe_error
from daemon.model.bus import DeadLettered
from daemon.model.delivery import INBOX, Delivery, Hold, Reason, Status, Tone
from daemon.model.escalation import StepState
from daemon.model.event import OWN_TYPE_PREFIX
from daemon.model.slices import slices
from daemon.model.text import cut_middle
from daemon.queue.endings import log_endings
from daemon.queue.transitions import TRANSITIONS, Attempted, Cause, Change, InboxItem, Placement
from daemon.store import Transaction
from daemon.store.deliveries import StoredState
from daemon.store.inbox import NewItems
from daemon.store.notices import Notice, NoticeKind
from daemon.store.queue import Entry

_STEP = 500
_LONGEST_DETAIL = 1000
# Python 3.11 is slow to look up an enum's member, and a broadcast would do so for each person.
_NEW, _DEAD, _ADDRESS_OFF = Status.NEW, Status.DEAD, Reason.ADDRESS_OFF
_SILENCED = {Status.CANCELLED, Status.SKIPPED}
_HAS_NOT_ENDED = {Status.HELD, Status.QUEUED, Status.SENDING, Status.MERGED}
_STARTS_FALLBACK = {
    *(Cause.OVERFLOW, Cause.DROP, Cause.GIVE_UP),
    *(Cause.FAIL, Cause.BREAK, Cause.BOUNCE),
}
_REFUSALS = {Cause.REFUSE, Cause.REFUSE_REPLAY}


def apply(tx: Transaction, changes: Sequence[Change], now: float) -> list[Change]:
    """Make the changes that the table allows, with their side effects, and return those.

    It updates each `Delivery` in place. Of several changes to one, only the first is considered.
    """
    batch = _Batch(tx, now)
    # A draft has no stored state to look up, and leaves no row behind.
    stored = [change for change in changes if change.delivery.status is not _NEW]
    states = tx.deliveries.states([change.delivery.id for change in stored]) if stored else {}
    for change in changes:
        if change.delivery.status is _NEW:
            if _NEW in TRANSITIONS[change.cause].sources:
                batch.add_draft(change)
        elif (state := states.pop(change.delivery.id, None)) and _is_allowed(change, state):
            batch.add_stored(_if_withdrawn(change, state), state)
    batch.write()
    batch.follow_up()
    return batch.changes


def claim(tx: Transaction, entries: Collection[Entry]) -> tuple[int, list[Entry]]:
    """Make the `CLAIM` transition, and return the token with the entries that it holds.

    Sending is stored as a claim on the queue row, so this touches nothing else.
    """
    token, positions = tx.claims.make([entry.position for entry in entries])
    return token, [entry for entry in entries if entry.position in positions]


def withdraw(
    tx: Transaction,
    ids: Sequence[int],
    reason: Reason,
    now: float,
    detail: str = "",
    only_for: Collection[str] | None = None,
) -> list[Delivery]:
    """Stop these deliveries from going out, and return those that were stopped in time.

    One that is being sent counts as sent if that succeeds, and otherwise ends with `reason`.
    A dead letter stays dead, but can no longer be replayed. If the message is withdrawn
    `only_for` some people, anyone else who shares their address still gets it.
    """
    cause = Cause.GIVE_UP if reason is Reason.EVICTED else Cause.CANCEL
    stopped = []
    for some in slices(ids, _STEP):
        states = tx.deliveries.states(some)
        running = [number for number in states if states[number].status is Status.SENDING]
        tx.claims.withdraw(running, reason)
        tx.deliveries.mark_members(running, reason)
        tx.dead_letters.purge([number for number in states if states[number].status.is_dead_letter])
        changes = [Change(d, cause, reason, detail) for d in tx.deliveries.get_many(states)]
        stopped += [change.delivery for change in apply(tx, changes, now)]
    if only_for is not None:
        pass_on_addresses(tx, [(each, each.address or "") for each in stopped], now, only_for)
    return stopped


def pass_on_addresses(
    tx: Transaction, freed: Iterable[tuple[Delivery, str]], now: float, but: Collection[str] = ()
) -> None:
    """Give each address that a delivery will not use to the next person who shares it."""
    for delivery, address in freed:
        sharing = tx.deliveries.sharing_address(delivery, address)
        if successor := next((each for each in sharing if each.recipient not in but), None):
            apply(tx, [_take_over(tx, successor, now)], now)


def broken(delivery: Delivery, error: Exception) -> Change:
    """Return the change that makes a dead letter of a delivery on which the daemon has failed."""
    detail = cut_middle(describe_error(error), _LONGEST_DETAIL)
    return Change(delivery, Cause.BREAK, Reason.INTERNAL_ERROR, detail)


def end_broken(tx: Transaction, delivery_id: int, error: Exception, now: float) -> None:
    """End a stored delivery on which the daemon has failed, so that it is not met again."""
    if not apply(tx, [broken(d, error) for d in tx.deliveries.get_many([delivery_id])], now):
        remove_orphans(tx, [delivery_id])


def record_unplanned(
    tx: Transaction, tenant: str, event_id: int, error: Exception, now: float
) -> None:
    """Leave a note and a dead letter for an event whose audience could not be worked out."""
    tx.events.note(event_id, "The daemon failed on it before all its audience was reached.")
    apply(tx, [broken(Delivery(0, tenant, event_id, INBOX), error)], now)


def remove_orphans(tx: Transaction, delivery_ids: Collection[int]) -> None:
    """Remove the queue and hold rows of deliveries that are missing, or have ended."""
    if delivery_ids:
        tx.queue.remove(delivery_ids)
        tx.holds.remove(delivery_ids)


def preview(change: Change) -> Delivery:
    """Return a copy of the delivery as the change would leave it, without storing anything."""
    delivery = change.delivery.copy()
    _set_fields(delivery, change, 0.0)
    return delivery


def _source(state: StoredState) -> Status | None:
    """Return the status that a transition starts from. A member can leave only an unsent digest."""
    if not state.is_member:
        return state.status
    return Status.MERGED if state.status is Status.QUEUED or state.status.is_dead_letter else None


def _is_allowed(change: Change, state: StoredState) -> bool:
    if _source(state) not in TRANSITIONS[change.cause].sources:
        return False
    # A node that comes late must not overwrite the one that has taken over its claim.
    return state.claim == (change.params.token if isinstance(change.params, Attempted) else None)


def _if_withdrawn(change: Change, state: StoredState) -> Change:
    """Turn the failure of a send that was withdrawn meanwhile into that withdrawal."""
    if state.withdrawn is None or change.cause is Cause.ACCEPT:
        return change
    cause = Cause.FAIL if state.withdrawn is Reason.EVICTED else Cause.ABORT
    return change._replace(cause=cause, reason=state.withdrawn)


def _set_fields(delivery: Delivery, change: Change, now: float) -> None:
    _, cause, delivery.reason, detail, address, params, channel = change
    delivery.status = TRANSITIONS[cause].target
    delivery.finished_at = None if delivery.status in _HAS_NOT_ENDED else now
    if detail is not None:
        delivery.detail = detail
    if channel is not None:
        first = delivery.moved_from or delivery.channel
        delivery.channel, delivery.moved_from = channel, None if channel == first else first
    if channel is not None or address not in (None, delivery.address):
        delivery.address, delivery.progress = address, None
    if isinstance(params, Hold):
        delivery.held_until = params.release_at


class _Batch:
    """Allowed changes, gathered so that each statement and side effect runs once for all."""

    def __init__(self, tx: Transaction, now: float) -> None:
        self.changes: list[Change] = []
        self._tx = tx
        self._now = now
        self._drafts: list[tuple[Delivery, bool]] = []
        self._stored: list[tuple[Delivery, bool]] = []
        """Like the drafts, each with whether its fallback is due."""
        self._from: defaultdict[Status | None, list[Change]] = defaultdict(list)
        self._digests_left: dict[int, Change] = {}
        self._freed_addresses: list[tuple[Delivery, str]] = []
        self._moved: list[tuple[Delivery, Delivery]] = []
        """Each as it was and as it is."""

    def add_draft(self, change: Change) -> None:
        _set_fields(change.delivery, change, self._now)
        self.changes.append(change)
        self._drafts.append((change.delivery, _starts_fallback(change)))

    def add_stored(self, change: Change, state: StoredState) -> None:
        delivery, cause, _, _, address, params, channel = change
        if delivery.digest_id:
            self._digests_left[delivery.digest_id] = change
            delivery.progress = None
        delivery.digest_id = params.id if isinstance(params, Delivery) else None
        if channel:
            self._moved.append((delivery.copy(), delivery))
        elif delivery.address and (cause in _REFUSALS or address not in (None, delivery.address)):
            self._freed_addresses.append((delivery, delivery.address))
        if state.withdrawn in (Reason.REPLACED, Reason.RESOLVED):
            self._tx.queue.end_waits_for_send(delivery.channel, delivery.address or "")
        if cause is Cause.REPLAY:
            delivery.time_left = None
        if isinstance(params, Attempted) and params.attempt:
            delivery.log_attempt(params.attempt)
        _set_fields(delivery, change, self._now)
        self.changes.append(change)
        self._stored.append((delivery, _starts_fallback(change)))
        self._from[_source(state)].append(change)

    def write(self) -> None:
        """Store the deliveries, and move their queue, hold and inbox rows."""
        if self._drafts:
            self._tx.deliveries.insert(self._drafts)
        if self._stored:
            if self._moved:
                self._tx.deliveries.move(delivery for _, delivery in self._moved)
            self._tx.deliveries.update(self._stored)
            self._remove_rows()
        self._add_rows()

    def follow_up(self) -> None:
        """Do what the changes mean for other deliveries, the application and the operator."""
        tx = self._tx
        log_endings(tx, self.changes, self._now)
        if any(is_due for _, is_due in chain(self._drafts, self._stored)):
            tx.fallbacks.wake()
        if dead := [c.delivery for c in self.changes if c.delivery.status is _DEAD]:
            _report_deaths(tx, dead)
        if not self._stored:
            return
        tx.sensitive.recheck({d.event_id for d, _ in self._stored if d.finished_at is not None})
        for change in self._from.get(Status.SENDING, ()):
            if change.delivery.is_digest and change.cause is not Cause.ACCEPT:
                _withdraw_marked_members(tx, change.delivery, self._now)
        for digest_id, change in self._digests_left.items():
            _after_member_left(tx, digest_id, change, self._now)
        pass_on_addresses(tx, self._freed_addresses, self._now)
        for before, after in self._moved:
            _move_sharers(tx, before, after.channel, self._now)
        silenced = {d.event_id for d, _ in self._stored if d.status in _SILENCED}
        # An event that was taken back for everybody has nothing left to escalate.
        for event_id in tx.escalations.waiting_among(silenced):
            if tx.deliveries.is_withdrawn(event_id) and not tx.expansions.is_running(event_id):
                tx.escalations.end(event_id, StepState.CANCELLED)

    def _remove_rows(self) -> None:
        tx = self._tx
        if held := self._from.get(Status.HELD):
            tx.holds.remove(change.delivery.id for change in held)
        if queued := (*self._from.get(Status.QUEUED, ()), *self._from.get(Status.SENDING, ())):
            tx.queue.remove(c.delivery.id for c in queued if c.cause is not Cause.RETRY)
        for channel in {change.delivery.channel for change in self._from.get(Status.QUEUED, ())}:
            tx.queue.wake(channel)  # What stood behind them may go now.

    def _add_rows(self) -> None:
        tx = self._tx
        holds, retries = [], []
        placed: dict[str, list[tuple[Placement, Delivery]]] = {}
        inbox: dict[InboxItem, list[Delivery]] = {}
        for delivery, cause, _, _, _, params, _ in self.changes:
            if isinstance(params, InboxItem):
                inbox.setdefault(params, []).append(delivery)
            elif isinstance(params, Placement):
                placed.setdefault(params.options.channel, []).append((params, delivery))
            elif isinstance(params, Hold):
                holds.append((delivery, params))
            elif isinstance(params, Attempted) and cause is Cause.RETRY:
                retries.append((delivery.id, params.retry))
        for entering in placed.values():
            _put_in_queue(tx, entering)
        if inbox:
            _put_in_inboxes(tx, inbox, self._now)
        if holds:
            tx.holds.add(holds)
        if retries:
            tx.claims.put_back(retries)


def _put_in_queue(tx: Transaction, entering: Sequence[tuple[Placement, Delivery]]) -> None:
    # In runs, so that a channel's deliveries keep their order.
    for options, run in groupby(entering, lambda each: each[0].options):
        tx.queue.add(options, [(delivery, place.service) for place, delivery in run])


def _put_in_inboxes(tx: Transaction, items: Mapping[InboxItem, list[Delivery]], now: float) -> None:
    new = []
    for item, stored in items.items():
        event, people = item.event, [delivery.recipient for delivery in stored]
        if event.replaces:
            is_resolution = event.is_resolution
            tones = {d.recipient: Tone.NOTICEABLE if is_resolution else d.tone for d in stored}
            people = tx.inbox.update(event, tones, now)
        new.append(NewItems(event, people, item.actionable))
    tx.inbox.add(new, now)


def _starts_fallback(change: Change) -> bool:
    is_off = change.reason is _ADDRESS_OFF and change.cause is Cause.REFUSE
    return is_off or change.cause in _STARTS_FALLBACK


def _report_deaths(tx: Transaction, dead: Collection[Delivery]) -> None:
    """Report new dead letters. System events are left out, or each report could cause the next."""
    origins = tx.events.origins({delivery.event_id for delivery in dead})
    own = {number for number, (kind, _) in origins.items() if kind.startswith(OWN_TYPE_PREFIX)}
    deaths = Counter((d.channel, d.reason) for d in dead if d.reason and d.event_id not in own)
    for (channel, reason), letters in deaths.items():
        tx.report(DeadLettered(channel, reason, letters))
        tx.notices.add(Notice(NoticeKind.DEAD_LETTERS, channel, total=letters, detail=reason.words))


def _take_over(tx: Transaction, sharer: Delivery, now: float) -> Change:
    due = max(now, tx.events.to_show([sharer.event_id])[sharer.event_id].send_at or 0)
    return Change(sharer, Cause.TAKE_OVER, Reason.SCHEDULE, "", params=Hold(due, due))


def _move_sharers(tx: Transaction, moved: Delivery, channel: str, now: float) -> None:
    """Take along those who shared a moved delivery's address: there, each may have their own."""
    if moved.status is not Status.SKIPPED and moved.address:
        sharers = tx.deliveries.sharing_address(moved, moved.address)
        apply(tx, [_take_over(tx, each, now)._replace(channel=channel) for each in sharers], now)


def _withdraw_marked_members(tx: Transaction, digest: Delivery, now: float) -> None:
    """Take out of a digest that was not sent the members that were withdrawn during the attempt."""
    members = tx.deliveries.members_of(digest.id)
    apply(tx, [Change(m, Cause.CANCEL, m.reason, "") for m in members if m.reason], now)


def _after_member_left(tx: Transaction, digest_id: int, change: Change, now: float) -> None:
    """End a digest that is empty. Any other has a new text, and so starts from its first part."""
    if tx.deliveries.has_members(digest_id):
        tx.deliveries.forget_progress(digest_id)
    else:
        withdraw(tx, [digest_id], change.reason or Reason.WITHDRAWN, now)
