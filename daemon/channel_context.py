"""Builds each channel's context: its way to the store, of which it knows nothing itself."""

from collections.abc import Callable
from functools import partial

from daemon.channels import ChannelContext, ChannelSettings
from daemon.config.channel import DeviceChannelSettings
from daemon.loading import CurrentSetup
from daemon.model.access import TokenKind
from daemon.model.clock import Clock
from daemon.people.reachability import note_working
from daemon.questions.pressing import press
from daemon.routing.escalation import acknowledge_from, resolve_ack_code
from daemon.store import Store, Transaction

_ALL_DEVICES = ""  # No channel has this id.


class ContextFactory:
    """Makes contexts. It is given the store and setup later, since the config is loaded first."""

    store: Store
    current: CurrentSetup

    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def context(self, channel_id: str, settings: ChannelSettings) -> ChannelContext:
        # Subscriptions belong to no channel, so the key they are tied to must outlast a renaming.
        owner = _ALL_DEVICES if isinstance(settings, DeviceChannelSettings) else channel_id
        return ChannelContext(
            channel_id,
            threads=settings.concurrency,
            state=_StoredState(self, owner),
            connect=partial(self._connect, channel_id),
            acknowledge=self._acknowledge,
            answer=partial(self._answer, channel_id),
        )

    async def _connect(self, channel_id: str, code: str, address: str) -> str | None:
        def work(tx: Transaction) -> str | None:
            found = tx.access_tokens.redeem(TokenKind.CONNECT, code, self._clock.now())
            if found is None or found.scope != channel_id:
                return None
            addresses = tx.recipients.chosen(found.tenant, found.recipient).get("addresses", {})
            choice = {"addresses": addresses | {channel_id: address}}
            tx.recipients.choose(found.tenant, found.recipient, choice)
            tx.addresses.switch_on([(channel_id, address)])
            person = tx.recipients.get(found.tenant, found.recipient)
            if person and (instance := self.current.setup.channels.get(channel_id)):
                note_working(tx, instance, person, self._clock.now())
            return self._say(tx, found.tenant, found.recipient, "connected")

        return await self.store.write(work)

    async def _acknowledge(self, code: str) -> str | None:
        def work(tx: Transaction) -> str | None:
            found = resolve_ack_code(tx, self.current.identity.signer, code)
            if found is None:
                return None
            delivery, events = found
            acknowledge_from(tx, delivery, events, self._clock.now())
            return self._say(tx, delivery.tenant, delivery.recipient, "acknowledged")

        return await self.store.write(work)

    async def _answer(self, channel_id: str, code: str, address: str) -> str | None:
        return await press(self.store, self.current, self._clock, channel_id, code, address)

    def _say(self, tx: Transaction, tenant_id: str, recipient: str, phrase: str) -> str:
        renderer, tenant = self.current.renderer, tx.tenants.get(tenant_id)
        user_locale = renderer.user_locale(tx.recipients.get(tenant_id, recipient), tenant)
        return renderer.words(user_locale.language).say(phrase, sender=renderer.site(tenant).name)


class _StoredState:
    def __init__(self, contexts: ContextFactory, channel_id: str) -> None:
        self._contexts = contexts
        self._id = channel_id

    async def get(self, key: str) -> str | None:
        return await self._contexts.store.read(lambda tx: tx.channels.value(self._id, key))

    async def set(self, key: str, value: str) -> None:
        await self._contexts.store.write(lambda tx: tx.channels.set_value(self._id, key, value))

    async def setdefault(self, key: str, value: str) -> str:
        def work(tx: Transaction) -> str:
            if (stored := tx.channels.value(self._id, key)) is not None:
                return stored
            tx.channels.set_value(self._id, key, value)
            return value

        return await self._contexts.store.write(work)

    async def update(self, key: str, change: Callable[[str | None], str]) -> None:
        def work(tx: Transaction) -> None:
            tx.channels.set_value(self._id, key, change(tx.channels.value(self._id, key)))

        await self._contexts.store.write(work)
