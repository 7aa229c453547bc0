"""Commands go out together where the server offers that, and each gets its own reply."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from daemon.channels import OutcomeKind
from daemon.channels.email import EmailChannel
from daemon.testing.harness import make_message, open_channel
from tests.support.postfix import Postfix
from tests.support.site import eventually

SENT, REJECTED, FAULT = OutcomeKind.SENT, OutcomeKind.REJECTED, OutcomeKind.CHANNEL_FAULT
GO_ON, QUEUED = b"250 sender\r\n250 recipient\r\n354 go on\r\n", b"250 queued\r\n"
HANG_UP = b""


def settings(port, **more):
    server = {"host": "127.0.0.1", "port": port, "tls": "none"}
    return {"type": "email", "from": "tidings@example.org", **server, **more}


@asynccontextmanager
async def talking_to(*answers, offers=b"PIPELINING", drips=False):
    """Yields a channel, and what a server has read that gives one of these to each packet.

    An answer may be a list of pieces, and `HANG_UP` among them closes the connection.
    """
    answers, packets, sessions = list(answers), [], []

    async def serve(reader, writer):
        sessions.append(asyncio.current_task())
        writer.write(b"220 here\r\n")
        await reader.readline()
        writer.write(b"250-here\r\n250 %b\r\n" % offers)
        while answers and (packet := await reader.read(100_000)):
            packets.append(packet)
            answer = answers.pop(0)
            pieces = answer if isinstance(answer, list) else [answer]
            for piece in [bytes([byte]) for byte in answer] if drips else pieces:
                writer.write(piece) if piece else writer.close()
                await asyncio.sleep(0.001 * drips)
        with suppress(ConnectionResetError):
            packets.append(await reader.read())
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        table = settings(server.sockets[0].getsockname()[1], connect_timeout="2s")
        async with open_channel(EmailChannel, table) as channel:
            yield channel, packets
        await asyncio.wait_for(asyncio.gather(*sessions), 20)


def verbs(packets):
    """The commands of each packet. A mail's text is `To:`."""
    lines = (packet.split(b"\r\n")[: 1 if packet[:3] == b"To:" else -1] for packet in packets)
    return [b" ".join(line[:4].strip() for line in each).decode() for each in lines if each]


async def send(channel, address="ana@example.org"):
    return await channel.send(make_message(), address)


@pytest.mark.parametrize("drips", [False, True])
async def test_a_mail_takes_two_round_trips_however_the_replies_are_cut(drips):
    replies = (b"250-a\r\n250 b\r\n250\r\n354 c\n", b"250-queued\r\n250 as 7\r\n")
    async with talking_to(*replies, drips=drips) as (channel, packets):
        outcome = await send(channel)
        assert (outcome.kind, outcome.detail) == (SENT, "250 queued as 7")
        assert verbs(packets) == ["MAIL RCPT DATA", "To:"]


async def test_a_server_that_does_not_offer_it_gets_one_command_at_a_time():
    answers = (*GO_ON.splitlines(keepends=True), QUEUED)
    async with talking_to(*answers, offers=b"8BITMIME") as (channel, packets):
        assert (await send(channel)).kind == SENT
        assert verbs(packets) == ["MAIL", "RCPT", "DATA", "To:"]


async def test_the_first_refusal_is_blamed_and_the_next_mail_starts_with_a_reset():
    refused = b"250 ok\r\n550 5.1.1 Who?\r\n554 5.5.1 No valid recipients\r\n"
    async with talking_to(refused, b"250 reset\r\n" + GO_ON, QUEUED) as (channel, packets):
        first, second = await send(channel), await send(channel)
        assert (first.kind, second.kind) == (REJECTED, SENT)
        assert first.detail.startswith("550 5.1.1 Who?")
        assert verbs(packets) == ["MAIL RCPT DATA", "RSET MAIL RCPT DATA", "To:"]


async def test_nothing_is_sent_to_a_server_that_takes_data_for_a_refused_recipient():
    answers = (b"250 ok\r\n550 5.1.1 Who?\r\n354 go on\r\n", GO_ON, QUEUED)
    async with talking_to(*answers) as (channel, packets):
        assert [(await send(channel)).kind for _ in range(2)] == [REJECTED, SENT]
        assert verbs(packets) == ["MAIL RCPT DATA", "MAIL RCPT DATA", "To:"]


@pytest.mark.parametrize("then", [[HANG_UP], []], ids=["hangs up", "says no more"])
async def test_a_refusal_counts_though_the_other_replies_never_come(then):
    async with talking_to([b"250 ok\r\n550 5.1.1 Who?\r\n", *then], GO_ON, QUEUED) as (channel, _):
        assert [(await send(channel)).kind for _ in range(2)] == [REJECTED, SENT]


@pytest.mark.parametrize(
    ("answer", "stage"),
    [(b"", "MAIL"), (b"250 ok\r\n", "RCPT"), (b"250 ok\r\n250 ok\r\n35", "DATA")],
)
async def test_a_hang_up_is_put_down_to_the_first_command_without_a_reply(answer, stage):
    async with talking_to([answer, HANG_UP]) as (channel, _):
        outcome = await send(channel)
    assert (outcome.kind, outcome.uncertain) == (FAULT, False)
    assert outcome.detail.endswith(f"(at {stage})")


async def test_a_reply_too_many_is_not_taken_for_that_to_the_next_mail():
    refused = b"250 ok\r\n550 5.1.1 Who?\r\n554 No\r\n"
    async with talking_to(GO_ON, QUEUED + QUEUED, refused) as (channel, _):
        first, second = await send(channel), await send(channel)
    assert (first.kind, second.kind) == (SENT, REJECTED)
    assert second.detail.endswith("RCPT)")


@pytest.mark.parametrize("answer", [b"HTTP/1.1 400\r\n", b"250-more\r\n" * 9000, b"2" * 40_000])
async def test_what_is_no_reply_or_has_no_end_is_a_fault(answer):
    async with talking_to(answer) as (channel, _):
        outcome = await send(channel)
    assert outcome.kind == FAULT
    assert "no answer" not in outcome.detail
    assert len(outcome.detail) < 600


@pytest.fixture
def postfix():
    with Postfix() as server:
        yield server


@pytest.mark.parametrize("hidden", ["", "pipelining"], ids=["offered", "not offered"])
async def test_postfix_gets_each_good_mail_once_among_refused_ones(postfix, hidden):
    (postfix.folder / "known").write_text("/^good/ OK\n/./ 550 5.1.1 User unknown\n")
    postfix.start(
        local_transport="discard",
        smtpd_discard_ehlo_keywords=hidden,
        smtpd_data_restrictions="reject_unauth_pipelining",
        smtpd_recipient_restrictions=f"check_recipient_access regexp:{postfix.folder}/known",
    )
    await eventually(lambda: "daemon started" in postfix.log)
    addresses = [f"{'bad' if n % 3 == 0 or n > 20 else 'good'}{n}@example.org" for n in range(36)]
    async with open_channel(EmailChannel, settings(postfix.port)) as channel:
        outcomes = {address: await send(channel, address) for address in addresses}
    good = [address for address in addresses if address.startswith("good")]
    assert [address for address in addresses if outcomes[address].kind == SENT] == good
    for address in outcomes.keys() - good:
        assert (outcomes[address].kind, address in outcomes[address].detail) == (REJECTED, True)
    await eventually(lambda: postfix.log.count("status=sent") == len(good))
    for address in good:
        assert f"{outcomes[address].detail.split()[-1]}: to=<{address}>" in postfix.log
    assert "improper command pipelining" not in postfix.log
