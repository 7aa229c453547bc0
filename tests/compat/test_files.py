"""Every other way in keeps its files."""

import base64
import quopri
import shutil
import smtplib
import sys
from email.message import EmailMessage

import pytest

from tests.compat.support import AUTH, TOKEN, events, free_port, latest
from tests.compat.test_mail import converse
from tests.support.files import PNG, files_of, noise, until_stored

BINARY = b"\xff" + noise(1_200_000)


async def latest_files(daemon):
    return await files_of(daemon, (await latest(daemon))["id"])


async def test_ntfy_tells_a_file_from_a_message(run):
    async def chunked():
        yield BINARY

    cases = [
        ({"Filename": "cam.png", "Message": "Look"}, PNG, "Look", {"cam.png": PNG}),
        ({}, PNG, "", {"attachment.png": PNG}),
        ({"Filename": "a.bin"}, chunked(), "", {"a.bin": BINARY}),
        ({"Filename": "job.log"}, b"Failed\n", "Failed", {"job.log": b"Failed\n"}),
        ({"Filename": "a.csv"}, b"a,b\n", "", {"a.csv": b"a,b\n"}),
        (
            {"Filename": "a.jpg", "Attach": "https://example.org/a"},
            b"Hi",
            "Hi\n\na.jpg: https://example.org/a",
            {},
        ),
    ]
    async with run() as daemon:
        for headers, content, body, files in cases:
            reply = await daemon.sender.put("/cam", content=content, headers=AUTH | headers)
            assert (await latest(daemon, "body"), await latest_files(daemon)) == ((body,), files)
            if files:
                echo = reply.json()["attachment"]
                assert {echo["name"]: (await daemon.sender.get(echo["url"])).content} == files


async def test_each_protocol_names_the_limit(run, site):
    mail = EmailMessage()
    mail.set_content("Text")
    mail.add_attachment(BINARY, "application", "pdf", filename="a.pdf")
    encoded = {
        "body": "T",
        "attach": {"filename": "a", "base64": base64.b64encode(BINARY).decode()},
    }
    port = free_port()

    def talk(client):
        client.login("nas", TOKEN)
        refusals = [client.mail("a@b", ["SIZE=99000000"])]
        for content in (mail.as_bytes(), b"x" * 12_000_000):
            client.mail("a@b")
            client.rcpt("c@d")
            refusals.append(
                client.data(content.replace(b"\n", b"\r\n").replace(b"xxxx", b"xx\r\n"))
            )
        assert client.noop()[0] == 250
        assert all(
            code == 552 and b"attachments.max_file_size" in words for code, words in refusals
        )

    limits = {"max_file_size": "1MB", "max_event_size": "2MB"}
    async with run(attachments=limits, smtp={"listen": f"127.0.0.1:{port}"}) as daemon:
        for path, request in [
            ("/cam", {"content": BINARY}),
            ("/notify", {"json": encoded}),
            ("/notify", {"data": {"body": "T"}, "files": {"file01": ("a", BINARY)}}),
            ("/v1/inbound/mail", {"content": mail.as_bytes()}),
        ]:
            reply = await daemon.sender.post(path, headers=AUTH, **request)
            assert (reply.status_code, "1 MB (attachments.max_file_size)" in reply.text) == (
                413,
                True,
            )
        await converse(port, talk)
        assert await events(daemon) == []
        await until_stored(site, 0)


async def test_forms_of_apprise_and_gotify(run):
    async with run() as daemon:
        for path, field in (("/notify", "body"), ("/message", "message")):
            await daemon.sender.post(
                path, data={field: "Hi"}, files={"f": ("a.png", PNG)}, headers=AUTH
            )
            assert (await latest(daemon, "body"), await latest_files(daemon)) == (
                ("Hi",),
                {"a.png": PNG},
            )


def part(content, kind="text/plain", encoding="8bit"):
    return (
        f"Content-Type: {kind}\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n".encode() + content
    )


def multipart(kind, *parts):
    boundary = b"--" + kind.encode()
    content = b"".join(b"%b\r\n%b\r\n" % (boundary, each) for each in parts) + boundary + b"--"
    return part(content, f"multipart/{kind}; boundary={kind}")


async def test_the_parts_of_a_mail_arrive_byte_for_byte(run):
    log = b"".join(b"%bline %d\r\n" % (b"--- " * (n % 9000 == 0), n) for n in range(30_000))
    latin = ("é" * 20 + "\r\n").encode("latin-1") * 4000
    attached = b"Subject: Inner\r\n" + multipart("parallel", part(b"In"))
    html = multipart(
        "related",
        part(b'<img src="cid:1">', "text/html"),
        part(base64.b64encode(PNG), "image/png", "base64"),
    )
    mail = b"Subject: s\r\n" + multipart(
        "mixed",
        multipart("alternative", part(b"Text\r\n" * 20_000 + b"The end"), html),
        b"Content-Disposition: attachment; filename*=utf-8''%C3%A9.log\r\n" + part(log),
        part(
            base64.encodebytes(BINARY), 'application/pdf; name="=?utf-8?q?=C3=BC.pdf?="', "BASE64"
        ),
        part(quopri.encodestring(latin), "text/csv; name=a.csv", "quoted-printable"),
        part(attached, "message/rfc822"),
    )
    async with run() as daemon:
        await daemon.sender.post("/v1/inbound/mail", content=mail, headers=AUTH)
        assert await latest(daemon, "body", "note") == ("Text\n" * 20_000 + "The end", None)
        assert await latest_files(daemon) == {
            "attachment.png": PNG,
            "é.log": log,
            "ü.pdf": BINARY,
            "a.csv": latin,
            "attachment.eml": attached,
        }


@pytest.mark.slow
async def test_the_largest_file_by_smtp_and_by_sendmail(run, site, execute):
    content, mail, port = noise(15 * 2**20), EmailMessage(), free_port()
    mail["Subject"], mail["From"], mail["To"] = "Scan", "printer@example.org", "x@example.org"
    mail.set_content("See the scan")
    mail.add_attachment(content, "application", "pdf", filename="scan.pdf")

    def talk(client: smtplib.SMTP):
        client.login("nas", TOKEN)
        client.send_message(mail)

    async with run(smtp={"listen": f"127.0.0.1:{port}"}) as daemon:
        await converse(port, talk)
        command = (sys.executable, "-m", "daemon", "sendmail", "--config", site.path)
        assert await execute(*command, stdin=mail.as_bytes()) == (0, "")
        assert [
            await files_of(daemon, event["id"]) == {"scan.pdf": content}
            for event in await events(daemon)
        ] == [True] * 2


def mail_with(*parts):
    """A mail of a short text and these parts, each given as its headers and its body."""
    pieces = [b"Subject: s\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nText"]
    for number, (headers, body) in enumerate(parts):
        name = b"Content-Disposition: attachment; filename=%d" % number
        pieces.append(b"--b\r\n%b\r\n%b\r\n%b" % (name, headers and headers + b"\r\n", body))
    return b"\r\n".join([*pieces, b"--b--\r\n"])


async def test_a_mails_files_are_kept_whatever_their_lines_and_encoding(run):
    dump, large = b"-- comment\n--bogus\nx\n" * 450_000, noise(7_000_000)
    encoded = b"Content-Transfer-Encoding: "
    cases = [
        ([(b"", dump), (encoded + b"base64", base64.b64encode(PNG))], [dump, PNG]),
        ([(encoded + b"base64", base64.b64encode(large))], [large]),
        ([(encoded + b"base64;", b"YQ==\r\nYmM=")], [b"abc"]),
        ([(encoded + b"x-uuencode", b"begin 644 a\r\n#86)C\r\n`\r\nend")], [b"abc"]),
    ]
    async with run() as daemon:
        for parts, files in cases:
            await daemon.sender.post("/v1/inbound/mail", content=mail_with(*parts), headers=AUTH)
            assert list((await latest_files(daemon)).values()) == files
            assert await latest(daemon, "body", "note") == ("Text", None)


async def test_a_nearly_full_disk_still_takes_a_long_mail_without_files(run, site, monkeypatch):
    port = free_port()

    def talk(client):
        client.login("nas", TOKEN)
        return client.sendmail("a@b", "c@d", b"Subject: Log\r\n\r\n" + b"A line\r\n" * 30_000)

    async with run(smtp={"listen": f"127.0.0.1:{port}"}) as daemon:
        usage = shutil.disk_usage(site.state_dir)._replace(free=30 * 2**20)
        monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
        await converse(port, talk)
        assert await latest(daemon, "title") == ("Log",)


async def test_a_form_may_name_its_file_only_in_the_extended_way(run):
    disposition = "Content-Disposition: form-data; name=f; filename*=UTF-8''gr%C3%BC%C3%9Fe.txt"
    form = f"--b\r\n{disposition}\r\nContent-Type: multipart/mixed\r\n\r\nHi\r\n--b--\r\n"
    headers = AUTH | {"Content-Type": "multipart/form-data; boundary=b"}
    async with run() as daemon:
        await daemon.sender.post("/v1/events", content=form, headers=headers)
        [[file]] = await latest(daemon, "attachments")
        assert (file["name"], file["content_type"]) == ("grüße.txt", "text/plain")


@pytest.mark.parametrize("bulk", ['"x":"{}"', '"content":"🎉{}"', r'"content":"\ud83c\udf89{}"'])
async def test_large_json_that_is_not_files_is_refused_unparsed(run, bulk):
    body = '{"attachments":[],"payload":{' + bulk.replace("{}", "a" * 2_000_000) + "} not JSON"
    async with run() as daemon:
        reply = await daemon.sender.post("/v1/events", content=body, headers=AUTH)
    assert (reply.status_code, "without its attachments" in reply.text) == (413, True)
