"""Reports that a real Postfix writes, delivered in the ways that docs/bounces.md describes."""

import asyncio
import math
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import anyio
import pytest

from tests.bounces.support import RETURN_PATH, blocked, tables_with, titles
from tests.support.people import got
from tests.support.postfix import Postfix
from tests.support.site import eventually

ROOT = Path(__file__).parents[2]
# Any sooner, and Postfix may find the mail still locked and put it off for a minute.
_RETRIES_SOON = {
    "queue_run_delay": "1s",
    "minimal_backoff_time": "3s",
    "maximal_backoff_time": "3s",
}
_HAND_OVER = """\
#!/bin/sh
cd {calls} && cat >$$ && mv $$ $$.in
while [ -e $$.in ]; do sleep 0.05; done
[ -e $$.out ] || exit 75
tail -n +2 $$.out
exit $(head -n 1 $$.out)
"""


@pytest.fixture
def postfix():
    with Postfix() as server:
        yield server


@pytest.fixture
async def pipe(postfix):
    """A command for an alias that stands for `tidings`, and the settings file that it reads.

    Postfix runs it as `nobody`, for whom this Python may be out of reach. So it only leaves its
    input in a folder, and ends as the real command does that is run on that.
    """
    command, settings, calls = (postfix.folder / n for n in ("tidings", "settings.toml", "calls"))
    command.write_text(_HAND_OVER.format(calls=calls))
    command.chmod(0o755)
    calls.mkdir()
    shutil.chown(calls, "nobody")
    env = {"PYTHONPATH": str(ROOT), "TIDINGS_SENDMAIL_CONFIG": str(settings)}

    async def serve():
        while True:
            given = await eventually(lambda: next(calls.glob("*.in"), None), math.inf)
            real = [sys.executable, "-m", "daemon", "bounce"]
            done = await anyio.run_process(real, input=given.read_bytes(), env=env, check=False)
            given.write_bytes(b"%d\n%b" % (done.returncode, done.stdout + done.stderr))
            given.rename(given.with_suffix(".out"))

    serving = asyncio.create_task(serve())
    yield command, settings
    serving.cancel()
    with suppress(asyncio.CancelledError):
        await serving


async def start(postfix, **settings):
    postfix.start(**settings)
    await eventually(lambda: "daemon started" in postfix.log)


async def mail_and_await_report(daemon, address, **fields):
    """The delivery, once something has been reported of it."""
    name = address.partition("@")[0]
    await daemon.put(f"/v1/recipients/{name}", {"addresses": {"email": address, "chat": name}})
    event = await daemon.mail(to=name, **fields)

    async def reported():
        [delivery] = await daemon.deliveries(event, channel="mail")
        return len(delivery["attempts"]) > 1 and delivery

    delivery = await eventually(reported, 60)
    await daemon.settle()
    return delivery


async def test_by_the_signed_return_path_to_the_listener(
    run, site, postfix, relay, port, providers
):
    relay.script("RCPT", "550 5.1.1 No such user here", address="gone@example.net")
    relay.script("RCPT", "552 5.2.2 Mailbox full", address="full@example.net")
    relay.script("END", "554 5.7.1 Refused by policy", address="strict@example.net")
    relay.script("RCPT", "450 4.2.0 Try again later", address="late@example.net")
    to_listener = f"{RETURN_PATH}=smtp:[127.0.0.1]:{port}"
    await start(
        postfix,
        recipient_delimiter="+",
        transport_maps=f"inline:{{ {to_listener}, example.net=smtp:[127.0.0.1]:{relay.port} }}",
        virtual_alias_maps="inline:{ { team@example.org = ben@example.net, gone@example.net } }",
        # As at Amazon SES, so that only the return path can tie a report to its delivery.
        header_checks="regexp:{ { /^Message-ID:/ REPLACE Message-ID: <other@example.org> } }",
        delay_warning_time="1s",
        **_RETRIES_SOON,
    )
    smtp = {"listen": f"127.0.0.1:{port}", "only_bounces": True}
    async with run({"port": postfix.port}, smtp=smtp) as daemon:
        for address, status, outcome, code in [
            ("no-such-user@example.org", "dead", "bounced", "5.1.1"),
            ("gone@example.net", "dead", "bounced", "5.1.1"),
            ("full@example.net", "dead", "bounced", "5.2.2"),
            ("strict@example.net", "dead", "bounced", "5.7.1"),
            ("team@example.org", "dead", "bounced", "5.1.1"),
            ("late@example.net", "sent", "delayed", "4.2.0"),
        ]:
            delivery = await mail_and_await_report(daemon, address)
            sent, reported = delivery["attempts"]
            assert "queued as" in sent["detail"]
            assert (delivery["status"], reported["outcome"]) == (status, outcome), address
            assert code in reported["detail"]
        assert await blocked(daemon) == ["gone@example.net", "no-such-user@example.org"]
        assert set(await titles(daemon)) == {"Hello"}
    fell_back = [address for address, _ in got(providers["chat"])]
    assert fell_back == ["no-such-user", "gone", "full", "strict", "team"]
    assert tables_with(site, "This is the mail system") == []


@pytest.mark.parametrize("is_signed", [False, True])
async def test_through_the_pipe_of_an_alias(run, postfix, pipe, providers, is_signed):
    command, settings = pipe
    await start(
        postfix,
        recipient_delimiter="+",
        alias_maps=f'inline:{{ {{ bounces = "|{command} bounce" }} }}',
        **_RETRIES_SOON,
    )
    mail = {"port": postfix.port, "sign_return_path": is_signed}
    async with run(mail, keys={"postfix": {"token": "token-of-postfix"}}) as daemon:
        settings.write_text(f'url = "{daemon.url}"\ntoken = "a-wrong-token"\n')
        await daemon.put("/v1/recipients/ben", {"addresses": {"email": "left@example.org"}})
        await daemon.mail(to="ben")
        await eventually(lambda: "needs a valid token" in postfix.log, 60)
        assert "status=deferred" in postfix.log
        settings.write_text(f'url = "{daemon.url}"\ntoken = "token-of-postfix"\n')
        delivery = await mail_and_await_report(daemon, "no-such-user@example.org")
        assert (delivery["reason"], delivery["detail"]) == (
            "bounced",
            '5.1.1 unknown user: "no-such-user"',
        )

        async def both_are_blocked():
            return await blocked(daemon) == ["left@example.org", "no-such-user@example.org"]

        await eventually(both_are_blocked, 60)
    assert got(providers["chat"]) == [("no-such-user", "Hello")]


async def test_a_tenants_from_that_it_refuses_holds_up_nobody_else(run, postfix, relay):
    await start(
        postfix,
        transport_maps=f"inline:{{ example.net=smtp:[127.0.0.1]:{relay.port} }}",
        smtpd_sender_restrictions="check_sender_access inline:{ acme.example=REJECT }",
    )
    acme, tenants = {"Tidings-Tenant": "acme"}, {"acme": {"from": "notify@acme.example"}}
    async with run({"port": postfix.port, "return_path": None}, tenants=tenants) as daemon:
        people = [{"id": f"p{n}", "addresses": {"email": f"p{n}@example.net"}} for n in range(12)]
        await daemon.put("/v1/recipients", people, headers=acme)
        refused = await daemon.mail(to="group:*", headers=acme)
        assert await daemon.fate(await daemon.mail(), channel="mail") == ("sent", "accepted")
        for delivery in await daemon.deliveries(refused, channel="mail"):
            [attempt] = delivery["attempts"]
            assert (attempt["outcome"], attempt["detail"][-9:]) == ("try_later", "(at RCPT)")
            assert "notify@acme.example" in attempt["hint"]
