"""The checks that every channel has to pass, as a pytest base class: see docs/plugins.md."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from inspect import iscoroutinefunction
from typing import Any, ClassVar, Protocol

import pytest
from pydantic import BaseModel, SecretStr

from daemon.channels import Channel, ChannelContext, Message, Outcome, OutcomeKind
from daemon.config.redaction import describe_error
from daemon.testing.faults import Fault
from daemon.testing.harness import make_message, open_channel

Arrived = Callable[[], Sequence[str]]

_MOST_PARTS = 100
_READABLE = "Grüße Привет 你好 مرحبا 🎉"
_AWKWARD = "a\x00b\x1b[0m \r\n.\r\nBcc: x\u2028\u202e\ufeff\U0010ffff <b>&\"'\\ *_`[ %s {{ x }}"


class Provider(Protocol):
    """What the suite needs of a stand-in. All those in `daemon.testing` have it."""

    fault: Fault | None

    async def start(self) -> None: ...

    async def stop(self) -> None: ...


class ChannelSuite:
    """The conformance tests. Subclass it, set `channel_class`, supply `provider` and `arrived`."""

    channel_class: ClassVar[type[Channel[Any]]]
    pytestmark: ClassVar = [pytest.mark.anyio]

    @pytest.fixture
    def provider(self) -> Provider:
        """A running stand-in."""
        raise NotImplementedError("supply the fixture `provider`")

    @pytest.fixture
    def settings(self, provider: Any) -> Mapping[str, Any]:
        """The channel's table, pointing at the stand-in."""
        return dict(provider.settings)

    @pytest.fixture
    def arrived(self) -> Arrived:
        """A function that lists what the stand-in has taken: title and body, a string for each."""
        raise NotImplementedError("supply the fixture `arrived`")

    @pytest.fixture
    def address(self, channel: Channel[Any]) -> str:
        assert channel.own_addresses(), "put `to` in `settings`, or supply the fixture `address`"
        return channel.own_addresses()[0]

    @pytest.fixture
    def secrets(self, channel: Channel[Any]) -> Sequence[str]:
        """What no outcome may contain."""
        return list(_secrets_in(channel.settings))

    @pytest.fixture
    def anyio_backend(self) -> object:
        return "asyncio", {"use_uvloop": True}

    @pytest.fixture
    async def channel(self, settings: Mapping[str, Any]) -> AsyncIterator[Channel[Any]]:
        async with open_channel(self.channel_class, settings) as channel:
            yield channel

    async def test_delivers_title_and_body_once(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        message = make_message("Backup finished", "All files were saved")
        _expect(await _deliver(channel, message, channel.check_address(address)), OutcomeKind.SENT)
        _expect_once(arrived, message.title, message.body.text)

    async def test_any_unicode_gets_through(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        message = make_message(f"{_AWKWARD} {_READABLE}", f"{_READABLE} {_AWKWARD}")
        _expect(await _deliver(channel, message, address), OutcomeKind.SENT)
        _expect_once(arrived, _READABLE)

    async def test_a_title_without_a_body_gets_through(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        _expect(await _deliver(channel, make_message("Door open", ""), address), OutcomeKind.SENT)
        _expect_once(arrived, "Door open")

    async def test_at_least_the_start_of_a_long_text_arrives(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        message = make_message("Long " * 200, "It begins here " + "and goes ön 🎉 " * 5000)
        _expect(await _deliver(channel, message, address), OutcomeKind.SENT)
        _expect_once(arrived, "It begins here")

    @pytest.mark.parametrize("outage", ["failing", "down"])
    async def test_an_outage_is_a_channel_fault_and_the_channel_recovers(
        self, channel: Channel[Any], address: str, arrived: Arrived, provider: Provider, outage: str
    ) -> None:
        _expect(await _deliver(channel, make_message(), address), OutcomeKind.SENT)
        if outage == "down":
            await provider.stop()
        provider.fault = Fault.FAIL
        message = make_message(body="Through the outage")
        _expect(await _deliver(channel, message, address), OutcomeKind.CHANNEL_FAULT)
        provider.fault = None
        if outage == "down":
            await provider.start()
        _expect(await _deliver(channel, message, address), OutcomeKind.SENT)
        _expect_once(arrived, "Through the outage")

    async def test_a_cancelled_send_does_not_spoil_the_next(
        self, channel: Channel[Any], address: str, arrived: Arrived, provider: Provider
    ) -> None:
        provider.fault = Fault.HANG
        with suppress(TimeoutError):
            outcome = await asyncio.wait_for(_deliver(channel, make_message(), address), 0.2)
            _expect(outcome, OutcomeKind.CHANNEL_FAULT)  # it has a shorter timeout of its own
        provider.fault = None
        _expect(await _deliver(channel, make_message(body="The next"), address), OutcomeKind.SENT)
        _expect_once(arrived, "The next")

    async def test_concurrent_sends_each_arrive_once(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        bodies = [f"Number {n} of many" for n in range(min(channel.settings.concurrency, 16))]
        sends = (_deliver(channel, make_message(body=body), address) for body in bodies)
        for outcome in await asyncio.gather(*sends):
            _expect(outcome, OutcomeKind.SENT)
        _expect_once(arrived, *bodies)

    async def test_no_secret_is_in_an_outcome_an_own_address_or_a_preview(
        self, channel: Channel[Any], address: str, provider: Provider, secrets: Sequence[str]
    ) -> None:
        shown = [*channel.own_addresses(), channel.breaker_key(address)]
        shown.append(channel.preview(make_message()))
        for fault in (None, Fault.CUT, Fault.FAIL):
            provider.fault = fault
            shown.append(repr(await _deliver(channel, make_message(), address)))
        await provider.stop()
        shown.append(repr(await _deliver(channel, make_message(), address)))
        leaks = [text for text in shown if any(secret in text for secret in secrets)]
        assert not leaks, f"a secret shows in {leaks}"

    async def test_building_needs_no_network(
        self, settings: Mapping[str, Any], monkeypatch: pytest.MonkeyPatch
    ) -> None:
        def refuse(*arguments: object, **options: object) -> None:
            pytest.fail("the settings or `__init__` used the network; do that in `start`")

        context = ChannelContext("test")
        with monkeypatch.context() as patch:
            for name in ("getaddrinfo", "gethostbyname", "gethostbyaddr"):
                patch.setattr(socket, name, refuse)
            patch.setattr(socket.socket, "connect", refuse)
            model = self.channel_class.settings_model
            channel = self.channel_class(model.model_validate(settings), context)
        await channel.close()  # as the daemon does with one that never started
        await context.close()

    async def test_the_test_method_delivers(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        inherited = type(channel).test is Channel.test
        method = (
            channel.send if inherited and not iscoroutinefunction(channel.send) else channel.test
        )
        outcome = await _attempt(channel, method, make_message(body="Only a test"), address)
        _expect(outcome, OutcomeKind.SENT)
        _expect_once(arrived, "Only a test")


async def _deliver(channel: Channel[Any], message: Message, address: str) -> Outcome:
    """Make one attempt as the daemon does, part after part, and return its last outcome."""
    for _ in range(_MOST_PARTS):
        outcome = await _attempt(channel, channel.send, message, address)
        if outcome.kind is not OutcomeKind.PARTLY_SENT:
            return outcome
        message = replace(message, progress=outcome.progress)
    pytest.fail(f"still partly sent after {_MOST_PARTS} parts")


async def _attempt(
    channel: Channel[Any], method: Callable[..., Any], message: Message, address: str
) -> Outcome:
    try:
        async with asyncio.timeout(channel.settings.timeout):
            if iscoroutinefunction(method):
                outcome = await method(message, address)
            else:
                outcome = await channel.context.run_blocking(method, message, address)
    except Exception as error:
        return Outcome.channel_fault(describe_error(error))
    assert isinstance(outcome, Outcome), f"`send` must return an Outcome, not {outcome!r}"
    return outcome


# pytest explains a failed assert only in test modules, so these say it themselves.
def _expect(outcome: Outcome, kind: OutcomeKind) -> None:
    assert outcome.kind is kind, f"expected {kind}, got {outcome}"


def _expect_once(arrived: Arrived, *phrases: str) -> None:
    texts = arrived()
    for phrase in phrases:
        times = sum(phrase in text for text in texts)
        assert times == 1, f"{phrase!r} arrived {times} times in {[text[:200] for text in texts]}"


def _secrets_in(value: object) -> Iterator[str]:
    match value:
        case SecretStr():
            yield value.get_secret_value()
        case BaseModel():
            yield from _secrets_in(dict(value))
        case dict():
            yield from _secrets_in(list(value.values()))
        case list() | tuple():
            for item in value:
                yield from _secrets_in(item)
