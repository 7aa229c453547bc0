"""What one event does to others about its subject: cancelling them, or taking their place."""

from collections.abc import Collection, Iterable, Sequence

from daemon.loading import Setup
from daemon.model.bare_address import identity, is_bare
from daemon.model.delivery import Delivery, Reason, Status
from daemon.model.escalation import StepState
from daemon.model.event import Event, UpdateKind
from daemon.queue import lifecycle
from daemon.queue.decisions import Decision, Refuse, Wait
from daemon.routing.audience import Audience
from daemon.routing.updates import only_own
from daemon.store import Transaction

_ROWS_A_PAGE = 2000


def shorten_page(tx: Transaction, setup: Setup, event: Event, audience: Audience) -> Audience:
    """Return as much of a page as `supersede` can see to at once, given what its people have."""
    if not (event.subject and (declared := setup.catalog.type_of(event))):
        return audience
    if len(audience.matches) < 2 or not (
        declared.definition.cancels or declared.definition.debounce or event.send_at
    ):
        return audience
    beyond = tx.deliveries.recipient_at(
        event.tenant, event.subject.key, audience.matches, _ROWS_A_PAGE
    )
    return audience.before(beyond) if beyond else audience


def supersede(
    tx: Transaction,
    setup: Setup,
    event: Event,
    audience: Audience,
    decisions: list[Decision],
    now: float,
) -> list[Decision]:
    """Withdraw what the event cancels or replaces, and return its own decisions after that."""
    if event.subject is None or event.update_kind is UpdateKind.CLOSED:
        return decisions
    if decisions and decisions[0].candidate.delivery.step:
        return _unless_replaced(tx, event, decisions)
    declared = setup.catalog.type_of(event)
    if declared is None:
        return decisions
    earlier = _Earlier(tx, setup, event, event.subject.key, now)
    if types := declared.definition.cancels:
        decisions = earlier.cancel(types, audience.matches, decisions)
    return earlier.replace(declared.name, decisions)


def _unless_replaced(tx: Transaction, event: Event, decisions: list[Decision]) -> list[Decision]:
    """Refuse a step's drafts to the people for whom a later event has replaced this one."""
    people = {decision.candidate.delivery.recipient for decision in decisions} - {""}
    replaced = tx.deliveries.replaced_for(event.tenant, event.id, people)
    return [
        _refused(each, Reason.REPLACED) if each.candidate.delivery.recipient in replaced else each
        for each in decisions
    ]


def _refused(decision: Decision, reason: Reason) -> Refuse:
    if isinstance(decision, Refuse):
        return decision
    return Refuse(decision.candidate, decision.address, reason)


class _Addressees:
    """Those whom an event speaks to, and so whose earlier deliveries it may replace or cancel."""

    def __init__(self, decisions: Sequence[Decision], people: Iterable[str] = ()) -> None:
        drafts = [decision.candidate.delivery for decision in decisions]
        self.recipients = {*people, *(draft.recipient for draft in drafts)}
        self._own_channels = {draft.channel for draft in drafts if not draft.recipient}

    def __contains__(self, delivery: Delivery) -> bool:
        # A person is the same on every channel. Each channel's own addresses are someone else.
        if delivery.recipient:
            return delivery.recipient in self.recipients
        return delivery.channel in self._own_channels


class _Earlier:
    """The other events about an event's subject, as far as its publisher may touch them."""

    def __init__(
        self, tx: Transaction, setup: Setup, event: Event, subject: str, now: float
    ) -> None:
        self._tx = tx
        self._event = event
        self._subject = subject
        self._now = now
        self._only_own = only_own(setup, event.publisher)

    def cancel(
        self, types: Collection[str], people: Iterable[str], decisions: list[Decision]
    ) -> list[Decision]:
        """Withdraw those of these types, and refuse the drafts of whoever never heard of them."""
        tx, tenant, addressees = self._tx, self._event.tenant, self._addressees(decisions, people)
        tx.withdrawals.add(tenant, self._subject, self._event.id)
        about = tx.deliveries.about(tenant, self._subject, addressees.recipients)
        theirs = [delivery for delivery in about if delivery in addressees]
        unsent = [d for d in theirs if d.status.is_pending or d.status.is_dead_letter]
        # Also of an event that never got through, which is when an escalation is likeliest to run.
        escalating = tx.escalations.waiting_among({delivery.event_id for delivery in theirs})
        asking = {d.event_id for d in theirs} & {*tx.questions.open_about(tenant, self._subject)}
        cancelled = self._affected({*escalating, *asking, *(d.event_id for d in unsent)}, types)
        for event_id in asking & cancelled:
            tx.questions.withdraw(event_id, self._now)
        for event_id in escalating & cancelled:
            tx.escalations.end(event_id, StepState.CANCELLED)
        withdrawn = [delivery for delivery in unsent if delivery.event_id in cancelled]
        stopped = self._withdraw(withdrawn, Reason.WITHDRAWN, addressees)
        untold = set(map(_destination, stopped)) - {
            _destination(delivery)
            for delivery in theirs
            if delivery.may_have_arrived or delivery.status in (Status.SENT, Status.SENDING)
        }
        return [
            _refused(each, Reason.SUPPRESSED)
            if _destination(each.candidate.delivery) in untold
            else each
            for each in decisions
        ]

    def replace(self, event_type: str, decisions: list[Decision]) -> list[Decision]:
        """Withdraw the debounced ones like this event, which inherits how long they may wait."""
        debounced = [d for d in decisions if isinstance(d, Wait) and d.reason is Reason.DEBOUNCE]
        if not debounced:
            return decisions
        event, addressees = self._event, self._addressees(debounced)
        held = self._tx.holds.about(event.tenant, self._subject, event_type, addressees.recipients)
        held = [(d, hold) for d, hold in held if d.reason is Reason.DEBOUNCE and d in addressees]
        replaced = self._affected({delivery.event_id for delivery, _ in held}, [event_type])
        held = [(delivery, hold) for delivery, hold in held if delivery.event_id in replaced]
        self._withdraw([delivery for delivery, _ in held], Reason.REPLACED, addressees)
        for asking in replaced & {*self._tx.questions.open_about(event.tenant, self._subject)}:
            if self._tx.questions.reaches_nobody(asking):
                self._tx.questions.withdraw(asking, self._now)
        limits = {delivery.recipient: hold.latest for delivery, hold in held}

        def limited(wait: Wait) -> Wait:
            hold = wait.hold
            inherited = limits.get(wait.candidate.delivery.recipient, hold.latest)
            latest = max(min(hold.latest, inherited), event.send_at or 0)
            hold = hold._replace(release_at=min(hold.release_at, latest), latest=latest)
            return wait._replace(hold=hold)

        return [limited(each) if isinstance(each, Wait) else each for each in decisions]

    def _addressees(self, decisions: Sequence[Decision], people: Iterable[str] = ()) -> _Addressees:
        """Return them, with the other names that their bare addresses have had."""
        addressees = _Addressees(decisions, people)
        if bare := set(map(identity, filter(is_bare, addressees.recipients))):
            tenant, subject = self._event.tenant, self._subject
            earlier = self._tx.deliveries.bare_names_about(tenant, subject, _ROWS_A_PAGE)
            addressees.recipients.update(name for name in earlier if identity(name) in bare)
        return addressees

    def _affected(self, event_ids: set[int], types: Collection[str]) -> set[int]:
        others = self._tx.events.origins(event_ids - {self._event.id})
        return {
            number
            for number, (kind, publisher) in others.items()
            if kind in types and self._only_own in (None, publisher)
        }

    def _withdraw(
        self, deliveries: list[Delivery], reason: Reason, addressees: _Addressees
    ) -> list[Delivery]:
        ids, detail = [delivery.id for delivery in deliveries], f"by event {self._event.id}"
        return lifecycle.withdraw(self._tx, ids, reason, self._now, detail, addressees.recipients)


def _destination(delivery: Delivery) -> tuple[str, str]:
    return identity(delivery.recipient), delivery.channel
