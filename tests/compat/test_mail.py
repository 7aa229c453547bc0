"""What becomes of a mail, and the SMTP listener."""

import asyncio
import smtplib
import ssl
from email.message import EmailMessage

import pytest
import trustme

from daemon.config.problems import ConfigError, Diagnostics
from daemon.loading import load_setup
from daemon.model.errors import CannotStart
from tests.compat.support import AUTH, KEYS, LIMITED, TOKEN, events, free_port, latest

MIXED = b"Subject: s\nContent-Type: multipart/mixed; boundary=b\n\n"


async def test_what_becomes_of_odd_mails(run):
    cases = [
        (b"Subject: =?ISO-8859-1?Q?Caf=E9?=\n au lait\n\n  a\r\n  b\n", "Café au lait", "  a\n  b"),
        ("Subject: é\nContent-Type: text/plain; charset=us-ascii\n\nü".encode(), "é", "ü"),
        (b"Content-Type: text/plain; charset=iso-8859-1\n\n\xe9\x80", "", "é€"),
        (b"Content-Type: text/plain; charset=odd\n\na\xe9", "", "a\ufffd"),
        ("Content-Type: text/plain; charset=ANSI_X3.4-1968\n\nü".encode(), "", "ü"),
        ("Content-Type: text/plain; charset=x-sjis\n\n①".encode("cp932"), "", "①"),
        (b"Content-Type: text/plain; charset=iso-2022-kr\n\nplain", "", "plain"),
        (b"Subject: =?ks_c_5601-1987?B?jGM=?= =?x-gbk?Q?=E9F?= \xc3\xa9\n\n", "똠镕 é", ""),
        (b"Subject: =?utf-8?B?a?=\n\n", "=?utf-8?B?a?=", ""),
        (b"Content-Type: text/html\n\n<p>a&amp;b</p>", "", "a&b"),
        (b"From: <<\xff\nTo: ;:\nContent-Transfer-Encoding: base64\n\nSGk=", "", "Hi"),
        (b"Error: disk full\nSecond line\n", "", "Error: disk full\nSecond line"),
        (MIXED + b"No boundary", "s", "No boundary"),
        (MIXED + b"--b\nContent-Type: image/png; name=\xff\n\nx\n--b--", "s", ""),
        (b"", "A mail without text", ""),
    ]
    async with run() as daemon:
        for raw, title, body in cases:
            reply = await daemon.sender.post("/v1/inbound/mail", content=raw, headers=AUTH)
            assert reply.status_code == 200, raw
            assert await latest(daemon, "title", "body") == (title, body)


async def test_text_that_only_looks_like_headers_is_kept(run):
    report = "Host: nas\nDate: Tue Dec 29 03:00:01 2026\nError: disk full"
    texts = [
        report,
        f"{report}\n\nDetails follow",
        "Date: today\n\nAll is well",
        "From: /home\nTo: /backup",
        "From: /home\nTo: /backup\nError: disk full\n\nStopped",
        "Received: 12 files\nFailed: 3\n\nStopped",
        "From here on it fails",
    ]
    cases = [(text, "", text) for text in texts] + [
        (f"Subject: Backup\n{report}", "Backup", report),
        ("Subject: Backup\nÉtat: plein\nStopped", "Backup", "État: plein\nStopped"),
        ("Subject: Backup\nError: é\n\nStopped", "Backup", "Error: é\n\nStopped"),
    ]
    async with run() as daemon:
        for text, title, body in cases:
            await daemon.sender.post("/v1/inbound/mail", content=f"{text}\n", headers=AUTH)
            assert await latest(daemon, "title", "body") == (title, body)


async def test_the_headers_of_mail_programs_stay_out_of_the_text(run):
    blocks = [
        "From: root (Cron Daemon)\nTo: root\nSubject: S\nAuto-Submitted: auto-generated\n"
        "Precedence: bulk\nX-Cron-Env: <SHELL=/bin/sh>",
        "Date: Tue, 29 Dec 2026 03:00:01 +0000\nTo: root\nSubject: S\nUser-Agent: s-nail v14.9",
        "To: a@example.org\r\nSubject: S\r\nX-PHP-Originating-Script: 0:a.php\r\nReply-To: b@x\r",
        "From a@x Tue Dec 29 03:00:01 2026\nSubject: S\nThread-Topic: S\nMessage-ID: <1@x>",
    ]
    async with run() as daemon:
        for block in blocks:
            mail = f"{block}\n\nError: disk full\n"
            await daemon.sender.post("/v1/inbound/mail", content=mail, headers=AUTH)
            assert await latest(daemon, "title", "body") == ("S", "Error: disk full")


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def smtp(port):
    return {"listen": f"127.0.0.1:{port}"}


async def converse(port, talk):
    def in_thread():
        with smtplib.SMTP("127.0.0.1", port, "nas.test", timeout=30) as client:
            return talk(client)

    return await asyncio.to_thread(in_thread)


def certify(site):
    """Writes a new certificate, and gives a client's context that trusts only it."""
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(site.folder / "cert.pem")
    certificate.private_key_pem.write_to_path(site.folder / "key.pem")
    authority.configure_trust(context := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    return context


TLS = {"cert_file": "cert.pem", "key_file": "key.pem"}


async def test_a_mail_over_starttls_becomes_an_event_and_is_not_relayed(
    run, site, smtp, port, provider
):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "nas@example.org", "x@example.org", "Pool dégradé"
    mail["X-Priority"] = "1 (Highest)"
    mail.set_content("Disk 2\n.\nfailed")
    mail.add_alternative("<p>The same</p>", subtype="html")
    mail.add_attachment("Details", filename="smart.txt")

    def talk(client):
        with pytest.raises(smtplib.SMTPNotSupportedError):
            client.login("nas", TOKEN)
        client.starttls(context=trust)
        client.login("nas", TOKEN)
        client.send_message(mail)

    trust = certify(site)
    async with run(smtp=smtp | TLS) as daemon:
        await converse(port, talk)
        trust = certify(site)
        assert (await daemon.post("/v1/reload"))["restart_required"] == []
        await converse(port, talk)
        await daemon.settle()
        event = await latest(daemon)
    assert (event["type"], event["title"], event["priority"]) == ("nas", "Pool dégradé", "high")
    assert event["body"] == "Disk 2\n.\nfailed"
    assert event["payload"] == {"from": "nas@example.org", "to": "x@example.org"}
    assert [file["name"] for file in event["attachments"]] == ["smart.txt"]
    assert [each.address for each in provider.sent] == ["desk", "desk"]


async def test_a_client_that_distrusts_the_certificate_harms_no_other(run, site, smtp, port):
    outdated, trust = certify(site), certify(site)
    async with run(smtp=smtp | TLS):
        with pytest.raises(ssl.SSLCertVerificationError):
            await converse(port, lambda client: client.starttls(context=outdated))
        assert (await converse(port, lambda client: client.starttls(context=trust)))[0] == 220


def sending(token, mail="Subject: Hi\r\n\r\n", before=lambda: None):
    def talk(client):
        try:
            if token:
                client.login("anyone", token)
            before()
            client.sendmail("a@example.org", ["b@example.org"], mail)
        except smtplib.SMTPResponseException as refusal:
            return refusal.smtp_code
        return 250

    return talk


async def test_the_listeners_refusals(run, site, smtp, port, capfd):
    async with run(smtp=smtp) as daemon:
        loop = asyncio.get_running_loop()
        own = f"Subject: Hi\r\nMessage-ID: <1-{daemon.services.current.identity.id}@x>\r\n\r\n"
        assert await converse(port, sending(None)) == 530
        assert await converse(port, sending("wrong")) == 535
        assert await converse(port, sending(LIMITED)) == 550
        assert await converse(port, sending(TOKEN, own)) == 554
        daemon.services.publisher.is_open = False
        assert await converse(port, sending(TOKEN)) == 451
        daemon.services.publisher.is_open = True
        assert await events(daemon) == []
        assert await converse(port, sending(TOKEN, "Subject: Hi\r\n\r\n" + "x" * 5000)) == 250

        def remove_the_key():
            site.configure(keys={"other": KEYS["other"]})
            asyncio.run_coroutine_threadsafe(daemon.post("/v1/reload"), loop).result()

        assert await converse(port, sending(TOKEN, before=remove_the_key)) == 530
    [warning] = [line for line in capfd.readouterr().err.splitlines() if "warning" in line]
    assert warning.endswith("token refused way=smtp client=127.0.0.1")


async def test_a_key_that_may_not_publish_cannot_log_in(run, smtp, port):
    async with run(smtp=smtp, keys={"scraper": {"token": TOKEN, "role": "metrics"}}):
        assert await converse(port, sending(TOKEN)) == 535


async def test_the_listener_keeps_both_ends_of_a_long_log(run, smtp, port):
    log = "START\r\n" + "copied one more file\r\n" * 16_000 + "FATAL: disk full"
    async with run(smtp=smtp) as daemon:
        assert await converse(port, sending(TOKEN, f"Subject: Backup\r\n\r\n{log}")) == 250
        [body] = await latest(daemon, "body")
    assert (body[:5], body.count("[…]"), body[-16:]) == ("START", 1, "FATAL: disk full")


async def test_connections_are_bounded_and_told_of_a_shutdown(run, smtp, port, monkeypatch):
    monkeypatch.setattr("daemon.api.compat.smtp.MOST_CONNECTIONS", 1)
    async with run(smtp=smtp):
        first, first_writer = await asyncio.open_connection("127.0.0.1", port)
        assert (await first.readline()).startswith(b"220 ")
        second, second_writer = await asyncio.open_connection("127.0.0.1", port)
        assert (await second.read()).startswith(b"421 ")
    assert (await first.read()).startswith(b"421 ")
    first_writer.close()
    second_writer.close()


async def test_a_reload_names_the_change_that_needs_a_restart(run, site, smtp):
    async with run() as daemon:
        site.configure(smtp=smtp)
        assert (await daemon.post("/v1/reload"))["restart_required"] == ["smtp.listen"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({}, "smtp: set listen"),
        ({"listen": "192.0.2.1:2525"}, "allow_plain_login"),
        ({"listen": "127.0.0.1:0", "cert_file": "tidings.toml"}, "PEM certificate"),
        ({"listen": "127.0.0.1:0", "key_file": "tidings.toml"}, "needs cert_file"),
    ],
)
def test_an_unusable_table_names_the_setting(site, table, cause):
    site.configure(smtp=table)
    with pytest.raises(ConfigError, match=cause):
        load_setup(site.path, Diagnostics())


async def test_a_port_in_use_names_the_setting(run, smtp):
    with pytest.RaisesGroup(pytest.RaisesExc(CannotStart, match=r"smtp\.listen")):
        async with run(smtp=smtp, server=smtp):
            pass
