"""A relay's limits on connections and on mails per session are learned."""

import asyncio

import pytest

from daemon.channels import OutcomeKind
from daemon.channels.email import EmailChannel
from daemon.testing.faults import Fault
from daemon.testing.harness import make_message, open_channel
from daemon.testing.smtp import SmtpStandIn
from tests.support.site import eventually

SENT, FAULT, THROTTLED = OutcomeKind.SENT, OutcomeKind.CHANNEL_FAULT, OutcomeKind.THROTTLED
TOO_MANY_CONNECTIONS = [
    ("CONNECT", "421 Too many concurrent SMTP connections; please try again later."),
    ("CONNECT", "421 4.7.0 mx.example.org Error: too many connections from 192.0.2.1"),
    ("CONNECT", "421 4.3.2 The maximum number of concurrent connections has exceeded a limit"),
    ("CONNECT", "421 4.3.2 Service not available"),
    ("CONNECT", "554 Too many connections from your IP"),
    ("EHLO", "421 Too many sessions"),
    ("MAIL", "451 4.7.1 Connection limit exceeded"),
    ("RCPT", "450 4.7.1 Too many simultaneous connections"),
    ("END", "432 4.3.2 Concurrent connections limit exceeded."),
    ("END", "432 4.3.2 STOREDRV.ClientSubmit; sender thread limit exceeded"),
]


@pytest.fixture
async def server():
    async with SmtpStandIn() as server:
        yield server


@pytest.fixture
async def channel(server):
    async with open_channel(EmailChannel, server.settings) as channel:
        yield channel


async def send(channel):
    return (await channel.send(make_message(), "ana@example.org")).kind


async def burst(channel, each=1):
    """The kinds of outcome of eight senders at once, as with the default `concurrency`."""

    async def sender():
        return [await send(channel) for _ in range(each)]

    return [kind for kinds in await asyncio.gather(*(sender() for _ in range(8))) for kind in kinds]


@pytest.mark.parametrize(("stage", "reply"), TOO_MANY_CONNECTIONS)
async def test_too_many_connections_beside_others_costs_nothing(server, channel, stage, reply):
    server.script(stage, reply, times=5)
    assert await burst(channel) == [SENT] * 8
    assert len(server.received) == 8


@pytest.mark.parametrize(("stage", "reply"), TOO_MANY_CONNECTIONS)
async def test_a_server_that_refuses_every_connection_is_at_fault(server, channel, stage, reply):
    server.script(stage, reply)
    assert await send(channel) is FAULT
    assert server.connections == 1
    assert await burst(channel) == [FAULT] * 8
    assert server.connections <= 1 + 15


async def test_after_such_an_outage_the_connections_grow_again_at_once(server, channel):
    server.max_connections = 0
    await burst(channel)
    server.max_connections = None
    await burst(channel, each=15)
    assert server.open_connections > 2


async def test_the_limit_is_kept_for_a_minute_and_then_tried_again(server, channel):
    now = [0.0]
    channel.pool.limits.clock = lambda: now[0]
    server.max_connections = 2
    assert await burst(channel, each=3) == [SENT] * 24
    assert server.connections == 8
    now[0] += 61
    assert await burst(channel, each=3) == [SENT] * 24
    assert server.connections == 9
    server.max_connections = None
    now[0] += 61
    await burst(channel, each=8)
    assert server.open_connections > 3


async def test_a_closed_connection_that_the_server_still_counts_is_no_fault(server, channel):
    server.max_mails = 1
    await send(channel)
    server.script("CONNECT", "421 Too many concurrent SMTP connections", times=2)
    assert await send(channel) is SENT


async def test_the_connection_of_an_instance_before_a_reload_counts(server, channel):
    server.max_connections = 1
    await send(channel)
    async with open_channel(EmailChannel, server.settings) as reloaded:
        assert await send(reloaded) is THROTTLED


async def test_waiting_for_a_connection_ends_as_a_throttle_before_the_timeout(server):
    server.max_connections = 1
    server.script("END", Fault.HANG, times=1)
    async with open_channel(EmailChannel, server.settings | {"timeout": "2s"}) as channel:
        slow = asyncio.create_task(send(channel))
        await server.wait_until(lambda: server.seen["END"])
        assert await asyncio.wait_for(burst(channel), 2) == [THROTTLED] * 8
        slow.cancel()
        await asyncio.wait([slow])


async def test_cancelled_sends_leave_the_line_and_free_their_connection(server, channel):
    server.max_connections = 1
    server.script("END", Fault.HANG, times=1)
    sends = asyncio.create_task(burst(channel))
    await server.wait_until(lambda: server.seen["END"] and server.open_connections == 1)
    sends.cancel()
    await asyncio.wait([sends])
    await server.wait_until(lambda: server.open_connections == 0)
    assert await burst(channel) == [SENT] * 8


@pytest.mark.parametrize("stage", ["MAIL", "RCPT", "DATA", "END"])
@pytest.mark.parametrize(
    "reply",
    [
        "452 4.4.5 Maximum number of messages per session exceeded.",
        "421 Connection closed by server. Maximum message count per session reached.",
        "421 too many messages in this connection",
        "451 Requested action aborted: Mails per session limit exceeded.",
        "554 Too many messages in one session",
    ],
)
async def test_a_limit_per_session_means_a_new_connection_and_is_remembered(
    server, channel, stage, reply
):
    assert [await send(channel) for _ in range(3)] == [SENT] * 3
    server.script(stage, reply, times=1)
    assert [await send(channel) for _ in range(6)] == [SENT] * 6
    assert (len(server.received), server.connections) == (9, 3)


async def test_a_session_that_takes_no_mail_at_all_is_not_tried_again(server, channel):
    server.max_mails = 0
    assert (await send(channel), server.connections) == (OutcomeKind.TRY_LATER, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("connections", "mails"), [(2, None), (1, None), (None, 10), (2, 10)], ids=str
)
async def test_through_the_daemon_every_mail_arrives_at_its_first_attempt(
    site, server, connections, mails
):
    """The daemon's clock stands still, so a mail that had to wait for a retry would never come."""
    server.max_connections, server.max_mails = connections, mails
    people = {f"p{n}": {"addresses": {"email": f"p{n}@example.org"}} for n in range(150)}
    async with site.run(channels={"mail": server.settings}, recipients=people) as daemon:
        event = await daemon.publish("Hello", to=list(people), channels=["mail"])
        await eventually(lambda: len(server.received) == 150, seconds=20)
        await daemon.settle()
        deliveries = await daemon.deliveries(event)
        stats = await daemon.stats("mail")
    assert len({mail.message_id for mail in server.received}) == 150
    assert {(each["status"], len(each["attempts"])) for each in deliveries} == {("sent", 1)}
    assert stats["breaker"] == "closed"
