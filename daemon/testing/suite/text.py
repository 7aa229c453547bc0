"""The checks of plain messages, outages and secrets."""

import asyncio
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from inspect import iscoroutinefunction
from typing import Any

import pytest

from daemon.channels import Channel, ChannelContext, OutcomeKind
from daemon.testing.faults import Fault
from daemon.testing.harness import make_message
from daemon.testing.suite.arrivals import Arrived, expect_once
from daemon.testing.suite.calls import call, deliver, expect
from daemon.testing.suite.fixtures import Fixtures, Provider

_READABLE = "Grüße Привет 你好 مرحبا 🎉"
_AWKWARD = "a\x00b\x1b[0m \r\n.\r\nBcc: x\u2028\u202e\ufeff\U0010ffff <b>&\"'\\ *_`[ %s {{ x }}"


class TextChecks(Fixtures):
    async def test_delivers_title_and_body_once(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        message = make_message("Backup finished", "All files were saved")
        expect(await deliver(channel, message, channel.check_address(address)), OutcomeKind.SENT)
        expect_once(arrived, message.title, message.body.text)

    async def test_any_unicode_gets_through(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        message = make_message(f"{_AWKWARD} {_READABLE}", f"{_READABLE} {_AWKWARD}")
        expect(await deliver(channel, message, address), OutcomeKind.SENT)
        expect_once(arrived, _READABLE)

    async def test_a_title_without_a_body_gets_through(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        expect(await deliver(channel, make_message("Door open", ""), address), OutcomeKind.SENT)
        expect_once(arrived, "Door open")

    async def test_at_least_the_start_of_a_long_text_arrives(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        message = make_message("Long " * 200, "It begins here " + "and goes ön 🎉 " * 5000)
        expect(await deliver(channel, message, address), OutcomeKind.SENT)
        expect_once(arrived, "It begins here")

    @pytest.mark.parametrize("outage", ["failing", "down"])
    async def test_an_outage_is_a_channel_fault_and_the_channel_recovers(
        self, channel: Channel[Any], address: str, arrived: Arrived, provider: Provider, outage: str
    ) -> None:
        expect(await deliver(channel, make_message(), address), OutcomeKind.SENT)
        if outage == "down":
            await provider.stop()
        provider.fault = Fault.FAIL
        message = make_message(body="Through the outage")
        expect(await deliver(channel, message, address), OutcomeKind.CHANNEL_FAULT)
        provider.fault = None
        if outage == "down":
            await provider.start()
        expect(await deliver(channel, message, address), OutcomeKind.SENT)
        expect_once(arrived, "Through the outage")

    async def test_a_cancelled_send_does_not_spoil_the_next(
        self, channel: Channel[Any], address: str, arrived: Arrived, provider: Provider
    ) -> None:
        provider.fault = Fault.HANG
        with suppress(TimeoutError):
            outcome = await asyncio.wait_for(deliver(channel, make_message(), address), 0.2)
            expect(outcome, OutcomeKind.CHANNEL_FAULT)  # it has a shorter timeout of its own
        provider.fault = None
        expect(await deliver(channel, make_message(body="The next"), address), OutcomeKind.SENT)
        expect_once(arrived, "The next")

    async def test_concurrent_sends_each_arrive_once(
        self, channel: Channel[Any], address: str, arrived: Arrived
    ) -> None:
        bodies = [f"Number {n} of many" for n in range(min(channel.settings.concurrency, 16))]
        sends = (deliver(channel, make_message(body=body), address) for body in bodies)
        for outcome in await asyncio.gather(*sends):
            expect(outcome, OutcomeKind.SENT)
        expect_once(arrived, *bodies)

    async def test_no_secret_is_in_an_outcome_an_own_address_or_a_preview(
        self, channel: Channel[Any], address: str, provider: Provider, secrets: Sequence[str]
    ) -> None:
        shown = [*channel.own_addresses(), channel.breaker_key(address)]
        shown.append(channel.preview(make_message()))
        for fault in (None, Fault.CUT, Fault.FAIL):
            provider.fault = fault
            shown.append(repr(await deliver(channel, make_message(), address)))
        await provider.stop()
        shown.append(repr(await deliver(channel, make_message(), address)))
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
        outcome = await call(channel, method, make_message(body="Only a test"), address)
        expect(outcome, OutcomeKind.SENT)
        expect_once(arrived, "Only a test")
