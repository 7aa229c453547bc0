"""The SMTP listener with clients that are not polite, cannot log in, or start with TLS."""

import asyncio
import smtplib
from base64 import b64encode

import pytest

from daemon.config.problems import ConfigError, Diagnostics
from daemon.loading import load_setup
from tests.compat.support import AUTH, KEYS, OTHER, TOKEN, events, free_port, latest
from tests.compat.test_mail import TLS, certify, converse, sending
from tests.support.people import reload

LOGIN = "AUTH PLAIN " + b64encode(f"\0printer\0{TOKEN}".encode()).decode()


@pytest.fixture
def port():
    return free_port()


@pytest.mark.parametrize(
    "lines",
    [
        ["HELO nas", LOGIN, "MAIL FROM:<a@example.org>"],
        ["HELO", LOGIN.replace("PLAIN", "plain"), "MAIL FROM:<a@example.org> SIZE=20"],
        ["EHLO", LOGIN, "MAIL FROM:<a@example.org> AUTH=<>"],
        ["EHLO ", LOGIN, "MAIL FROM: <a@example.org> auth=a+40b BODY=8BITMIME"],
    ],
)
async def test_dialects(run, port, lines):
    def talk(client):
        codes = [client.docmd(line)[0] for line in (*lines, "RCPT TO:<b@example.org>")]
        return [*codes, client.data("Subject: Toner low\r\n\r\n")[0]]

    async with run(smtp={"listen": f"127.0.0.1:{port}"}) as daemon:
        assert await converse(port, talk) == [250, 235, 250, 250, 250]
        assert await latest(daemon, "title", "payload") == (
            "Toner low",
            {"from": "a@example.org", "to": "b@example.org"},
        )


async def test_a_trusted_network_sends_as_its_key_and_relays_nothing(run, site, port, provider):
    def trusting(networks):
        return {"listen": f"127.0.0.1:{port}", "trusted": networks}

    async with run(smtp=trusting({"127.0.0.0/8": "other", "127.0.0.1": "nas"})) as daemon:
        assert [await converse(port, sending(token)) for token in (None, OTHER)] == [250, 250]
        await daemon.settle()
        assert [each["publisher"] for each in await events(daemon)] == ["nas", "other"]
        assert [each.address for each in provider.sent] == ["desk", "desk"]
        for networks, code in [({"127.0.0.1": "limited"}, 550), ({"10.0.0.0/8": "nas"}, 530)]:
            await reload(site, daemon, smtp=trusting(networks))
            assert await converse(port, sending(None)) == code


async def test_tls_from_the_first_byte_beside_starttls(run, site, port, monkeypatch):
    def over_tls(token):
        with smtplib.SMTP_SSL("127.0.0.1", port, "nas.test", context=trust, timeout=30) as client:
            return sending(token)(client)

    monkeypatch.setattr("daemon.api.compat.smtp.MOST_CONNECTIONS", 2)
    trust, plain = certify(site), free_port()
    table = {"tls_listen": f"127.0.0.1:{port}", "listen": f"127.0.0.1:{plain}"} | TLS
    async with run(smtp=table) as daemon:
        idle = [await asyncio.open_connection("127.0.0.1", port) for _ in range(3)]
        assert await asyncio.wait_for(idle[0][0].read(), 10) == b""
        assert [await asyncio.to_thread(over_tls, token) for token in (TOKEN, None)] == [250, 530]
        trust = certify(site)
        await daemon.post("/v1/reload")
        assert await asyncio.to_thread(over_tls, TOKEN) == 250
        assert await converse(plain, lambda client: client.ehlo()[1].count(b"AUTH")) == 0
        for _, writer in idle:
            writer.close()


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"trusted": {"10.0.0.0/8": "nass"}}, 'key "nass"'),
        ({"trusted": {"10.0.0.5/8": "nas"}}, "by its first address"),
        ({"tls_listen": "127.0.0.1:1"}, "needs cert_file"),
    ],
)
def test_a_slip_in_the_table_is_named(site, table, words):
    site.configure(keys=KEYS, smtp={"listen": "0.0.0.0:2525"} | table)
    with pytest.raises(ConfigError, match=words):
        load_setup(site.path, Diagnostics())


async def test_the_charset_labels_that_mail_programs_write(run):
    cases = [
        *((label, "cp932", "①あ") for label in ("x-sjis", "windows-31j", "Shift_JIS", "cp932")),
        *((label, "gbk", "镕") for label in ("x-gbk", "GB2312")),
        *((label, "utf-8", "Größe") for label in ("US-ASCII", "ANSI_X3.4-1968", "utf8")),
        *((label, "utf-7", "Größe") for label in ("utf-7", "unicode-1-1-utf-7")),
        *((label, label, "Größe") for label in ("latin-1", "cp850", "IBM852")),
        ("gb2312", "gb18030", "€😀"),
        ("big5", "cp950", "中€碁"),
        ("euc-jp", "euc_jis_2004", "①日本"),
        ("iso-2022-kr", "iso2022_kr", "한국"),
        ("x-mac-roman", "mac-roman", "Größe"),
        ("ks_c_5601-1987", "cp949", "똠"),
        ("ISO-8859-1", "cp1252", "“5 €”"),
        ("iso-2022-jp", "iso2022-jp", "警告"),
    ]
    async with run() as daemon:
        for label, codec, text in cases:
            word = b64encode(text.encode(codec)).decode()
            head = f"Subject: =?{label}?B?{word}?=\nContent-Type: text/plain; charset={label}\n\n"
            raw = head.encode() + text.encode(codec)
            await daemon.sender.post("/v1/inbound/mail", content=raw, headers=AUTH)
            assert await latest(daemon, "title", "body") == (text, text), label
        raw = "Subject: Größe\nContent-Type: text/plain; charset=iso-8859-1\n\n".encode("latin-1")
        await daemon.sender.post("/v1/inbound/mail", content=raw, headers=AUTH)
        assert await latest(daemon, "title") == ("Größe",)
