"""Connections: made late, reused, replaced and closed."""

import asyncio

import pytest

from daemon.channels import OutcomeKind
from daemon.channels.email import EmailChannel
from daemon.testing.faults import Fault
from daemon.testing.harness import make_message, open_channel
from daemon.testing.smtp import SmtpStandIn

SENT, FAULT = OutcomeKind.SENT, OutcomeKind.CHANNEL_FAULT


@pytest.fixture(params=[True, False], ids=["pipelined", "one by one"])
async def server(request):
    async with SmtpStandIn(pipelining=request.param) as server:
        yield server


@pytest.fixture
async def channel(server):
    async with open_channel(EmailChannel, server.settings) as channel:
        yield channel


async def send(channel, address="ana@example.org"):
    return (await channel.send(make_message(), address)).kind


async def test_one_connection_is_made_at_the_first_mail_and_then_reused(server, channel):
    assert server.connections == 0
    assert [await send(channel) for _ in range(5)] == [SENT] * 5
    assert (server.connections, server.seen["RSET"]) == (1, 0)


async def test_sends_at_the_same_time_each_have_their_own_connection(server, channel):
    async def send_some(address):
        for _ in range(5):
            await channel.send(make_message(address), address)

    await asyncio.gather(*(send_some(f"{number}@example.org") for number in range(8)))
    assert (len(server.received), server.connections) == (40, 8)
    assert all(mail.recipients == [mail.subject] for mail in server.received)


async def test_a_connection_is_replaced_after_so_many_mails(server):
    async with open_channel(EmailChannel, server.settings | {"mails_per_connection": 2}) as channel:
        assert [await send(channel) for _ in range(5)] == [SENT] * 5
    assert server.connections == 3


async def test_idle_connections_are_closed_each_time_without_run(server):
    async with open_channel(EmailChannel, server.settings | {"idle_timeout": "20ms"}) as channel:
        for _ in range(2):
            assert await asyncio.gather(send(channel), send(channel)) == [SENT, SENT]
            await server.wait_until(lambda: server.open_connections == 0)
    assert server.seen["QUIT"] == server.connections


@pytest.mark.parametrize("reply", [Fault.HANG, Fault.CUT, "554 No"])
async def test_what_becomes_of_quit_changes_nothing(server, reply):
    server.script("QUIT", reply)
    async with open_channel(EmailChannel, server.settings | {"mails_per_connection": 1}) as channel:
        assert await send(channel) is SENT
    await server.wait_until(lambda: server.seen["QUIT"] and not server.open_connections)


async def test_closing_the_channel_closes_its_connections(server):
    async with open_channel(EmailChannel, server.settings | {"idle_timeout": "1h"}) as channel:
        await send(channel)
    await server.wait_until(lambda: server.open_connections == 0)
    assert server.seen["QUIT"] == 1


@pytest.mark.parametrize("last_words", ["", "421 4.4.2 Idle for too long"])
async def test_a_connection_that_the_server_closed_costs_no_attempt(server, channel, last_words):
    await send(channel)
    await server.hang_up(last_words)
    assert await send(channel) is SENT
    assert (len(server.received), server.connections) == (2, 2)


@pytest.mark.parametrize(
    ("stage", "reply"),
    [
        ("MAIL", "421 Too many messages in this connection"),
        ("MAIL", "452 Too many messages in this session"),
        ("RCPT", Fault.CUT),
        ("DATA", Fault.CUT),
    ],
)
async def test_a_reused_connection_that_fails_early_is_replaced(server, channel, stage, reply):
    await send(channel)
    server.script(stage, reply, times=1)
    assert await send(channel) is SENT
    assert (len(server.received), server.connections) == (2, 2)


async def test_it_is_replaced_only_once(server, channel):
    await asyncio.gather(send(channel), send(channel))
    server.script("MAIL", "421 4.3.2 Closing")
    assert await send(channel) is FAULT
    assert server.connections == 3


async def test_a_mail_that_may_have_arrived_is_not_sent_again(server, channel):
    await send(channel)
    server.fault = Fault.CUT
    outcome = await channel.send(make_message(), "ana@example.org")
    assert (outcome.kind, outcome.uncertain, len(server.received)) == (FAULT, True, 2)


async def test_a_421_at_the_end_of_data_ends_the_connection(server, channel):
    server.script("END", "421 Closing", times=1)
    assert [await send(channel), await send(channel)] == [FAULT, SENT]
    assert (server.connections, server.seen["RSET"]) == (2, 0)


async def test_a_refused_recipient_leaves_the_connection_usable(server, channel):
    server.script("RCPT", "550 5.1.1 Who?", address="gone@example.org")
    assert [await send(channel, "gone@example.org"), await send(channel)] == [
        OutcomeKind.REJECTED,
        SENT,
    ]
    assert ([mail.recipients for mail in server.received], server.connections) == (
        [["ana@example.org"]],
        1,
    )


async def test_a_connection_is_replaced_before_its_errors_make_postfix_slow(server, channel):
    server.script("RCPT", "550 5.1.1 Who?")
    assert {await send(channel) for _ in range(10)} == {OutcomeKind.REJECTED}
    assert server.connections == (3 if server.pipelining else 2)  # There DATA is refused too.


async def test_a_hanging_reset_neither_hides_the_refusal_nor_fails_the_next_mail(server):
    server.script("RCPT", "550 5.1.1 Who?", times=1)
    server.script("RSET", Fault.HANG)
    async with open_channel(
        EmailChannel, server.settings | {"connect_timeout": "500ms"}
    ) as channel:
        assert [await send(channel), await send(channel)] == [OutcomeKind.REJECTED, SENT]


@pytest.mark.parametrize("stage", ["CONNECT", "EHLO", "RCPT", "END"])
async def test_a_cancelled_send_takes_its_connection_with_it(server, channel, stage):
    server.script(stage, Fault.HANG, times=1)
    sending = asyncio.create_task(send(channel))
    await server.wait_until(lambda: server.seen[stage])
    sending.cancel()
    with pytest.raises(asyncio.CancelledError):
        await sending
    await server.wait_until(lambda: server.open_connections == 0)
    assert await send(channel) is SENT


async def test_the_wait_after_the_final_dot_is_not_cut_short_by_connect_timeout(server):
    server.script("END", Fault.HANG)
    async with open_channel(
        EmailChannel, server.settings | {"connect_timeout": "300ms"}
    ) as channel:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(send(channel), 0.5)


async def test_sending_resumes_after_an_outage(server, channel):
    await send(channel)
    await server.stop()
    outcome = await channel.send(make_message(), "ana@example.org")
    assert (outcome.kind, outcome.uncertain) == (FAULT, False)
    assert "`host`" in outcome.hint
    await server.start()
    assert await send(channel) is SENT


@pytest.mark.parametrize(
    ("settings", "name"),
    [({}, "example.org"), ({"helo_name": "box.example.org"}, "box.example.org")],
)
async def test_the_greeting_gives_a_full_name(server, settings, name):
    async with open_channel(EmailChannel, server.settings | settings) as channel:
        await send(channel)
    assert server.received[0].helo_name == name
