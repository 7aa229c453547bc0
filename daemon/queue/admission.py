"""Lets deliveries into their channel's queue, within its limit."""

from collections.abc import Callable, Collection, Mapping

from daemon.channels.instance import ChannelInstance
from daemon.loading import CurrentSetup
from daemon.model.bus import PushDropped
from daemon.model.clock import Clock
from daemon.model.delivery import DEVICE_PREFIX, Delivery, Reason, Status
from daemon.model.event import Event
from daemon.queue.lifecycle import report_deaths, withdraw
from daemon.store import Transaction
from daemon.store.installation import WEB_PUSH_DROPPED
from daemon.store.queue import INTAKE, EnqueueOptions
from daemon.store.queued_events import QueuedEvent


class Admission:
    """It runs inside the store's one writing transaction, which is what serializes it."""

    def __init__(
        self, current: CurrentSetup, clock: Clock, has_worker: Callable[[str], bool]
    ) -> None:
        self._current = current
        self._clock = clock
        self._has_worker = has_worker

    def admit(
        self,
        tx: Transaction,
        event: Event,
        deliveries: Collection[Delivery],
        *,
        bulk: bool = False,
        refusals: Mapping[str, Reason] | None = None,
    ) -> None:
        """Save one event's deliveries, and queue those that are `QUEUED` or say why not.

        `refusals` are the channels that have already turned this event out.
        """
        by_channel: dict[str, list[Delivery]] = {}
        for delivery in deliveries:
            if delivery.status is Status.QUEUED:
                by_channel.setdefault(delivery.channel, []).append(delivery)
        admitted = []
        for channel, queued in by_channel.items():
            instance = self._current.setup.channels[channel]
            reason = (refusals or {}).get(channel) or self._make_room(tx, instance, event)
            if reason is None:
                admitted.append((instance, queued))
                continue
            status = Status.DEAD if reason is Reason.EVICTED else Status.DROPPED
            for delivery in queued:
                delivery.end(status, reason, self._clock.now())
            report_deaths(tx, queued)
        tx.deliveries.save(deliveries)
        for instance, queued in admitted:
            self.enqueue(tx, instance, queued, bulk=bulk)

    def has_room(
        self, tx: Transaction, instance: ChannelInstance, queued_event: QueuedEvent
    ) -> bool:
        taken = tx.queued_events.count(queued_event.channel, queued_event.pool)
        return taken < instance.settings.queue_limit or tx.queued_events.is_taken(queued_event)

    def enqueue(
        self,
        tx: Transaction,
        instance: ChannelInstance,
        deliveries: Collection[Delivery],
        *,
        bulk: bool,
    ) -> None:
        settings, now = instance.settings, self._clock.steady()
        lifetime = settings.retry.expire_after
        options = EnqueueOptions(
            instance.id, entry_pool(instance), settings.ordered, bulk, now, lifetime
        )
        addresses = push_subscriptions(tx, deliveries) if instance.to_devices else {}
        services = (instance.service_of(addresses.get(d.id) or d.address or "") for d in deliveries)
        tx.queue.add(options, list(zip(deliveries, services, strict=True)))

    def _make_room(self, tx: Transaction, instance: ChannelInstance, event: Event) -> Reason | None:
        """Returns why there is none."""
        queued_event = QueuedEvent(instance.id, entry_pool(instance), event.tenant, event.id)
        if instance.to_devices and not self._has_worker(instance.id):
            reason = Reason.WORKER_GONE
        elif self.has_room(tx, instance, queued_event):
            return None
        elif instance.to_devices:
            reason = Reason.QUEUE_FULL
        elif instance.settings.queue_limit == 0 or event.is_own:
            reason = Reason.EVICTED
        else:
            evict_oldest(tx, queued_event.channel, queued_event.pool, self._clock.now())
            return None
        tx.expansions.refuse(event.id, instance.id, reason)
        if instance.to_devices:
            tx.installation.count(WEB_PUSH_DROPPED)
            tx.report(PushDropped(instance.id, reason))
        return reason


def entry_pool(instance: ChannelInstance) -> str:
    return INTAKE if instance.to_devices else ""


def evict_oldest(tx: Transaction, channel: str, pool: str, now: float) -> None:
    queued_event = tx.queued_events.oldest_of_largest_tenant(channel, pool)
    withdraw(tx, tx.queued_events.deliveries(queued_event), Reason.EVICTED, now)
    tx.expansions.refuse(queued_event.event_id, channel, Reason.EVICTED)


def device_id(address: str | None) -> int | None:
    number = (address or "").removeprefix(DEVICE_PREFIX)
    return int(number) if number != address and number.isdecimal() and len(number) < 18 else None


def push_subscriptions(tx: Transaction, deliveries: Collection[Delivery]) -> dict[int, str]:
    """By delivery id: the subscription behind its `device:` address, if that still exists."""
    devices = {d.id: device for d in deliveries if (device := device_id(d.address))}
    found = tx.devices.subscriptions(set(devices.values())) if devices else {}
    return {delivery: found[device] for delivery, device in devices.items() if device in found}
