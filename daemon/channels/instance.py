"""One loaded version of a channel. It contains whatever a plugin raises or returns."""

import asyncio
import inspect
import math
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import anyio

from daemon.channels.base import Channel
from daemon.channels.registry import BrokenChannel
from daemon.config.channel import ChannelSettings, DeviceChannelSettings
from daemon.config.redaction import describe_error, redact
from daemon.config.values import format_duration
from daemon.model.attachment import upload_seconds
from daemon.model.errors import Unavailable
from daemon.model.message import Message
from daemon.model.outcome import Outcome, OutcomeKind, Scope
from daemon.model.resources import Shortage, shortage
from daemon.model.text import cut_middle
from daemon.supervision import SupervisedLoop

_LONGEST_DETAIL = 1000
_CLOSE_SECONDS = 2.0
_SIGNED_LINK = re.compile(r"(/(?:ack|answer|files|unsubscribe)\\?/)[\w.-]{20,}")


class ChannelInstance:
    def __init__(self, channel: Channel[Any], fingerprint: object, connection: bytes = b"") -> None:
        self.channel = channel
        self.fingerprint = fingerprint
        """Equal for two loads with the same settings, secrets and files."""
        self.connection = connection
        """Equal for two loads that reach the provider in the same way. It is a hash of secrets."""
        self.id = channel.context.id
        self.settings: ChannelSettings = channel.settings
        self.type = self.settings.type.lower()
        self.to_devices = isinstance(self.settings, DeviceChannelSettings)
        self.sends_mail = channel.wants_letter
        self.replaces_messages = channel.replaces_messages or channel.edits_silently
        self.is_broken = isinstance(channel, BrokenChannel)
        """Its plugin did not load, so it knows nothing of addresses and can try nothing."""
        self.own_addresses: Sequence[str] = ()
        self.background = SupervisedLoop(f"the background work of channel {self.id}")
        self._is_async: dict[Callable[..., Any], bool] = {}
        self._started = False
        self._starting = asyncio.Lock()

    def check_address(self, address: str) -> str:
        """Return the address in its usual spelling. Whatever is raised becomes a `ValueError`."""
        try:
            return str(self.channel.check_address(address))
        except ValueError as error:
            raise ValueError(redact(str(error))) from None
        except Exception as error:
            raise ValueError(describe_error(error)) from None

    def service_of(self, address: str) -> str:
        try:
            return redact(str(self.channel.breaker_key(address)))
        except Exception:
            return ""

    async def send(self, message: Message, address: str) -> Outcome:
        """Return the channel's outcome. It raises only `Shortage`."""
        updates = message.update and type(self.channel).update is not Channel.update
        method = self.channel.update if updates else self.channel.send
        return await self._outcome_of(method, message, address)

    async def test(self, message: Message, address: str) -> Outcome:
        overridden = type(self.channel).test is not Channel.test
        method = self.channel.test if overridden else self.channel.send
        return await self._outcome_of(method, message, address)

    async def ask(self, hook: Callable[..., Awaitable[Any]], *arguments: object) -> Any:
        """Call one of the channel's hooks for a caller who is waiting. Raises `Unavailable`."""
        try:
            return await self._call(hook, *arguments)
        except (RuntimeError, TimeoutError) as error:
            raise Unavailable(f"channel {self.id}: {error}") from None

    async def forget(self, address: str) -> None:
        """Have the channel forget an address. A failure is logged, and stops no deletion."""
        if type(self.channel).forget is not Channel.forget:
            try:
                await self.ask(self.channel.forget, self.check_address(address))
            except (Unavailable, ValueError):
                self.channel.context.log.warning("it may still hold a deleted person's address")

    async def _call(
        self, method: Callable[..., Awaitable[Any]], *arguments: object, more_seconds: float = 0
    ) -> Any:
        seconds = self.settings.timeout + more_seconds
        with anyio.CancelScope(deadline=asyncio.get_running_loop().time() + seconds):
            try:
                await self._start()
                return await self._run(method, *arguments)
            except BaseException as error:
                _pass_on_cancellation(error)
                raise RuntimeError(describe_error(error).removeprefix("RuntimeError: ")) from None
        raise TimeoutError(f"no answer within {format_duration(seconds)}")

    async def run_background(self) -> None:
        """Run the channel's background work, again after each failure."""
        if type(self.channel).run is Channel.run:
            # A start that fails is the provider's fault, and the next send says so.
            with suppress(RuntimeError, TimeoutError):
                await self._call(self.channel.run)
        else:
            await self.background.run(self._run_in_background)

    async def _run_in_background(self) -> None:
        try:
            with anyio.fail_after(self.settings.timeout):
                await self._start()
            await self.channel.run()
        except BaseException as error:
            _pass_on_cancellation(error)
            raise error if isinstance(error, Exception) else RuntimeError(repr(error)) from None

    async def close(self) -> None:
        for close in (self.channel.close, self.channel.context.close):
            with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
                try:
                    await self._run(close)
                except BaseException as error:
                    _pass_on_cancellation(error)
                    self.channel.context.log.warning("close failed", cause=describe_error(error))

    async def _start(self) -> None:
        if not self._started:
            async with self._starting:
                if not self._started:
                    await self._run(self.channel.start)
                    self._started = True

    async def _run(self, method: Callable[..., Any], *arguments: object) -> Any:
        if method not in self._is_async:
            self._is_async[method] = inspect.iscoroutinefunction(method)
        if self._is_async[method]:
            return await method(*arguments)
        result = await self.channel.context.run_blocking(method, *arguments)
        return await result if inspect.isawaitable(result) else result

    async def _outcome_of(
        self, method: Callable[..., Awaitable[Outcome]], message: Message, address: str
    ) -> Outcome:
        more = upload_seconds(message.attachments) if message.attachments else 0
        try:
            return _fit_to_store(await self._call(method, message, address, more_seconds=more))
        except TimeoutError as error:
            hint = f"if the provider is merely slow, raise channels.{self.id}.timeout"
            return Outcome.channel_fault(str(error), hint=hint, uncertain=True)
        except Exception as error:
            if lacking := shortage(error):
                raise Shortage(lacking) from None
            return _fit_to_store(Outcome.channel_fault(str(error)))


def _pass_on_cancellation(error: BaseException) -> None:
    """Raise our own cancellation again. One from a plugin's tasks is an error like any other."""
    cancelled = anyio.current_effective_deadline() == -math.inf
    task = asyncio.current_task()
    if isinstance(error, asyncio.CancelledError) and (cancelled or (task and task.cancelling())):
        raise error


def _fit_to_store(outcome: object) -> Outcome:
    if not isinstance(outcome, Outcome):
        raise TypeError(f"send returned {type(outcome).__name__}, not an Outcome")
    wait = None if outcome.wait is None else float(outcome.wait)
    provider_id = _storable(outcome.provider_id)
    return Outcome(
        kind=OutcomeKind(outcome.kind),
        scope=Scope(outcome.scope),
        detail=cut_middle(_without_signed_links(redact(str(outcome.detail))), _LONGEST_DETAIL),
        hint=cut_middle(redact(str(outcome.hint)), _LONGEST_DETAIL),
        wait=wait if wait is not None and 0 <= wait < math.inf else None,
        new_address=_storable(outcome.new_address),
        progress=_storable(outcome.progress),
        provider_id=provider_id and cut_middle(redact(provider_id), _LONGEST_DETAIL),
        uncertain=bool(outcome.uncertain),
        is_denial=bool(outcome.is_denial) and outcome.kind == OutcomeKind.CHANNEL_FAULT,
    )


def _without_signed_links(detail: str) -> str:
    """Mask the links that a provider echoes, with which a reader of history could act."""
    return _SIGNED_LINK.sub(r"\1…", detail) if "/" in detail else detail


def _storable(text: object) -> str | None:
    return None if text is None else str(text).encode(errors="replace").decode()
