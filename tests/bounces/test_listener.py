"""Bounces that come by SMTP, or through `sendmail`."""

import asyncio
import smtplib

import pytest

from daemon.config.problems import ConfigError, Diagnostics
from daemon.loading import load_setup
from tests.bounces.support import (
    ANA,
    QUOTED,
    RETURN_PATH,
    blocked,
    mail_to,
    report,
    tables_with,
    titles,
)
from tests.support.site import ADMIN_TOKEN, crash

TAKEN, FROM = "250 2.0.0 OK", "tidings@example.org"
AWAY = b"Subject: Out of office\r\nAuto-Submitted: auto-replied\r\n\r\nBack on Monday.\r\n"


@pytest.fixture
def smtp(port):
    return {"listen": f"127.0.0.1:{port}"}


async def test_a_stranger_can_send_a_report_to_the_return_path_and_nothing_else(
    run, relay, smtp, port
):
    async with run(smtp=smtp) as daemon:
        await daemon.mail()
        [mail] = relay.received
        raw = report("<replaced@relay.example.org>")
        for sender, to in [
            (ANA, mail.sender),
            ("", ANA),
            ("", FROM),
            ("", "bounces+other@example.org"),
            ("", mail.sender.replace(".org", ".com")),
            ("", "postmaster"),
        ]:
            assert (await mail_to(port, [to], raw, sender)).startswith("530 "), to
        forged = f"bounces+1.{'0' * 20}@example.org"
        for to, content in (forged, raw), (RETURN_PATH, raw), (mail.sender, AWAY):
            assert await mail_to(port, [to], content) == TAKEN
        assert await blocked(daemon) == []
        assert await mail_to(port, [mail.sender.upper()], raw) == TAKEN
        assert (await blocked(daemon), await titles(daemon)) == ([ANA], ["Hello"])


async def test_an_unsigned_return_path_relies_on_the_message_id(run, relay, smtp, port):
    async with run({"sign_return_path": False}, smtp=smtp) as daemon:
        await daemon.mail()
        [mail] = relay.received
        assert await mail_to(port, [mail.sender], report(mail.message_id)) == TAKEN
        assert (mail.sender, await blocked(daemon)) == (RETURN_PATH, [ANA])


async def test_without_a_return_path_reports_come_to_the_channels_or_a_tenants_from(
    run, relay, smtp, port
):
    tenants = {"default": {"from": "Müller <Post@müller.example>"}}
    async with run({"return_path": None}, smtp=smtp, tenants=tenants) as daemon:
        await daemon.mail()
        [mail] = relay.received
        assert await mail_to(port, [FROM], AWAY) == TAKEN
        for other in (mail.sender[1:], "post@example.org", RETURN_PATH):
            assert (await mail_to(port, [other], AWAY)).startswith("530 "), other
        assert await mail_to(port, [mail.sender], report(mail.message_id)) == TAKEN
        assert await blocked(daemon) == [ANA]
        # Devices often mail the address that they have been given for the daemon.
        await mail_to(port, [FROM], b"Subject: Toner\r\n\r\n", "printer@x", ADMIN_TOKEN)
        assert await titles(daemon) == ["Toner", "Hello"]


@pytest.mark.parametrize("way", ["trusted", "login", "sendmail"])
async def test_a_known_clients_bounce_is_no_event_either(run, site, relay, smtp, port, way):
    smtp |= {"trusted": {"127.0.0.1": "admin"}} if way == "trusted" else {}

    async def send(to, raw, sender=""):
        if way == "sendmail":
            given = {"from": sender or "<>", "to": to}
            return (await daemon.post("/v1/inbound/mail", content=raw, params=given))["id"]
        token = ADMIN_TOKEN if way == "login" else None
        reply = await mail_to(port, to, raw, sender, token)
        assert reply.startswith("250 ")
        return reply.partition("event ")[2] or None

    async with run(smtp=smtp) as daemon:
        await daemon.mail()
        [mail] = relay.received
        quoting = f"Subject: failure notice\r\n\r\n{QUOTED}\r\n".encode()
        assert await send(["ops@example.org", RETURN_PATH], quoting, "someone@x") is None
        assert await send(["ops@example.org"], quoting + mail.raw) is None
        assert await send(["ops@example.org"], report(mail.message_id), "postmaster@x") is None
        assert (await blocked(daemon), tables_with(site, QUOTED)) == ([ANA], [])
        assert await send(["ops@example.org"], report("<of-another-program@example.org>"))


async def test_a_signed_mail_that_leads_back_is_still_refused_as_a_loop(run, relay, smtp, port):
    async with run(smtp=smtp) as daemon:
        await daemon.mail()
        [mail] = relay.received
        assert "in a loop" in await mail_to(port, [ANA], mail.raw, mail.sender, ADMIN_TOKEN)


async def test_a_large_report_is_read_only_in_its_start(run, relay, smtp, port, monkeypatch):
    async with run(smtp=smtp) as daemon:
        await daemon.mail()
        monkeypatch.delattr("daemon.api.services.Services.new_upload")
        raw = report(relay.received[0].message_id)
        raw = raw.replace(QUOTED.encode(), (b"A" * 76 + b"\r\n") * 150_000)
        assert await mail_to(port, [RETURN_PATH], raw) == TAKEN
        assert await blocked(daemon) == [ANA]
        assert await daemon.post("/v1/bounces", content=raw) == {"result": "ignored"}


async def test_a_report_that_cannot_be_recorded_is_to_be_sent_again(run, relay, smtp, port):
    async with run(smtp=smtp) as daemon:
        await daemon.mail()
        crash(daemon)
        reply = await mail_to(port, [RETURN_PATH], report(relay.received[0].message_id))
        assert reply.startswith("451 ")


async def test_a_listener_only_for_bounces_allows_no_login(run, relay, smtp, port):
    def try_login():
        with smtplib.SMTP("127.0.0.1", port, local_hostname="client", timeout=30) as client:
            client.ehlo()
            return client.has_extn("auth"), client.docmd("AUTH", "LOGIN")[0]

    async with run(smtp=smtp | {"only_bounces": True}) as daemon:
        await daemon.mail()
        assert await asyncio.to_thread(try_login) == (False, 502)
        for sender, to in (ANA, RETURN_PATH), ("", ANA):
            assert (await mail_to(port, [to], AWAY, sender)).startswith("550 5.7.1 only bounces")
        assert await mail_to(port, [RETURN_PATH], report(relay.received[0].message_id)) == TAKEN
        assert await blocked(daemon) == [ANA]


@pytest.mark.sqlite_only
def test_only_such_a_listener_may_be_public_without_a_certificate(site):
    def load(**settings):
        site.configure(smtp={"listen": "0.0.0.0:25", **settings})
        return load_setup(site.path, Diagnostics()).config.smtp

    assert load(only_bounces=True).tls is None
    with pytest.raises(ConfigError, match="only_bounces = true"):
        load()
    for contrary in {"allow_plain_login": True}, {"trusted": {"127.0.0.1": "admin"}}:
        with pytest.raises(ConfigError, match="only_bounces lets nobody send"):
            load(only_bounces=True, **contrary)


@pytest.mark.sqlite_only
async def test_a_slow_bounce_gets_longer_than_a_login_but_not_for_ever(
    run, smtp, port, monkeypatch
):
    monkeypatch.setattr("daemon.api.compat.smtp.LOGIN_SECONDS", 1)
    monkeypatch.setattr("daemon.api.compat.smtp._BOUNCE_SECONDS", 1)
    async with run(smtp=smtp):
        (reader, writer), (idle, idle_writer) = [
            await asyncio.open_connection("127.0.0.1", port) for _ in range(2)
        ]
        writer.write(f"HELO a\r\nMAIL FROM:<>\r\nRCPT TO:<{RETURN_PATH}>\r\nDATA\r\n".encode())
        assert b"421 " in await idle.read()
        writer.write(AWAY + b".\r\n")
        *_, taken, last = (await reader.read()).decode().splitlines()
        assert (taken, last[:4]) == (TAKEN, "421 ")
        writer.close()
        idle_writer.close()
