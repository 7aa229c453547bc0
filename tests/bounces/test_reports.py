"""The parser, on samples written after the shapes that other servers give their reports."""

import base64
import quopri
import time

import pytest

from daemon.api.compat.mail_reports import parse_report
from daemon.model.bounce import REPORT_BYTES, RecipientStatus, Reference
from tests.bounces.support import ANA, BEN, report

SIGNATURE = "0123456789abcdef0123"
OWN, EARLIER = (f"<{number}-c0ffee.{SIGNATURE}@example.org>" for number in (77, 11))
BY_ID = [Reference(77, SIGNATURE, is_return_path=False)]
FAILED = f"Final-Recipient: rfc822; {ANA}\nAction: failed\nStatus: 5.1.1\n"
STATUS = f"Content-Type: message/delivery-status\n\nReporting-MTA: dns; mx\n\n{FAILED}"
QUOTE = f"Content-Type: message/rfc822\n\nMessage-ID: {OWN}\n\nText"


def multipart(*parts, head="", kind="report; report-type=delivery-status", boundary="b"):
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return (
        f'{head}Content-Type: multipart/{kind};\n boundary="{boundary}"\n\n{body}--{boundary}--\n'
    )


def encoded(part, encoding, encode):
    head, _, body = part.partition("\n\n")
    return f"{head}\nContent-Transfer-Encoding: {encoding}\n\n{encode(body.encode()).decode()}"


def parse(text, to=()):
    return parse_report(text.encode(), to, "c0ffee")


def recipients(fields):
    return parse(multipart(f"Content-Type: message/delivery-status\n\n{fields}")).recipients


SHAPES = {
    "postfix": report(OWN).decode().replace("\r\n", "\n"),
    "from an alias": f"From MAILER-DAEMON  Fri Jan  2 03:04:05 2026\n{multipart(STATUS, QUOTE)}",
    "gmail": multipart(
        multipart(
            multipart(
                "\nText", "Content-Type: text/html\n\n<p>", kind="alternative", boundary="b2"
            ),
            "Content-Type: image/png\nContent-Transfer-Encoding: base64\n\niVBORw0K",
            kind="related",
            boundary="b1",
        ),
        STATUS.replace("mx\n", f"mx\nX-Original-Message-ID: {OWN}\n"),
    ),
    "exchange": multipart(
        STATUS.replace("; ana", ";ana"), head=f"In-Reply-To: {OWN}\nReferences: {EARLIER} {OWN}\n"
    ),
    "exim": multipart(
        f"Content-type: message/delivery-status\n\nAction: failed\nFinal-Recipient: rfc822;{ANA}\n"
        "Status: 5.0.0\nDiagnostic-Code: smtp; 550-5.1.1 No such\n 550 5.1.1 user",
        head=f"References: {EARLIER}\n {OWN}\n",
    ),
    "headers only": multipart(STATUS, QUOTE.replace("message/rfc822", "Text/RFC822-Headers")),
    "global": multipart(
        STATUS.replace("message/", "message/global-"), QUOTE.replace("rfc822", "global-headers")
    ),
    "base64": multipart(*(encoded(p, "BASE64", base64.encodebytes) for p in (STATUS, QUOTE))),
    "quoted-printable": multipart(
        *(encoded(p, "quoted-printable", quopri.encodestring) for p in (STATUS, QUOTE))
    ).replace("c0ffee", "c0=\nff=65e"),
    "with a gateway's footer": multipart(
        multipart(STATUS, QUOTE), "\nA disclaimer", kind="mixed", boundary="outer"
    ),
    "cut short": multipart(STATUS, QUOTE + "\nmore" * REPORT_BYTES),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_shape_gives_the_delivery_the_address_and_the_code(shape, newline):
    references, [recipient] = parse(SHAPES[shape].replace("\n", newline))
    assert references == BY_ID
    assert (recipient.final_recipient, *recipient[2:4]) == (ANA, "failed", "5.1.1")


@pytest.mark.parametrize("header", ["To", "Delivered-To", "X-Original-To", "Envelope-to", None])
def test_a_signed_return_path_is_found_on_the_envelope_or_in_a_header(header):
    path = f"me+bounces+77.{SIGNATURE.upper()}@example.org"
    raw = multipart(STATUS, head=f"{header}: <{path}>\n" if header else "")
    assert parse(raw, [] if header else [path]).references == [Reference(77, SIGNATURE, True)]


def test_the_ids_of_earlier_mails_and_other_installations_are_no_references():
    quote = QUOTE.replace(f"Message-ID: {OWN}", f"Message-ID: <a@ses>\nIn-Reply-To: {EARLIER}")
    assert parse(multipart(STATUS, quote, head=f"References: {EARLIER} <a@ses>\n")).references == []
    assert parse(multipart(STATUS, QUOTE.replace("c0ffee", "decade"))).references == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        f"In-Reply-To: {OWN}\nAuto-Submitted: auto-replied\n\nI am away.\n{FAILED}",
        f"Subject: Look at this\n\n{multipart(STATUS, QUOTE)}",
        multipart(f"Content-Type: message/rfc822\n\n{multipart(STATUS, QUOTE)}", boundary="fwd"),
        multipart("Content-Type: message/disposition-notification\n\nDisposition: read", QUOTE),
    ],
)
def test_what_is_no_report(text):
    assert parse(text) is None


def test_fields_may_have_comments_brackets_and_any_case():
    fields = (
        "original-recipient: <team@example.net>\n"
        "FINAL-RECIPIENT : RFC822; <ana@Example.NET> (Ana)\n"
        "Action: Failed (for good)\nStatus: (was 4.4.1) 5.1.10 (not found)\n"
        "Diagnostic-Code: X-Postfix; one;\n\ttwo\n"
    )
    expected = RecipientStatus(ANA, "team@example.net", "failed", "5.1.10", "one; two")
    assert recipients(fields) == [expected]


@pytest.mark.parametrize("address", ["jörg@müller.example", r"j\x{F6}rg@m\x{FC}ller.example"])
def test_an_international_address_is_spelt_as_it_was_sent(address):
    [recipient] = recipients(f"Final-Recipient: utf-8; {address}\nAction: failed")
    assert recipient.final_recipient == "jörg@xn--mller-kva.example"


@pytest.mark.parametrize("between", ["\n", ""])
def test_each_recipient_has_its_own_fields(between):
    found = recipients(FAILED + between + FAILED.replace(ANA, BEN).replace("5.1.1", "5.2.2"))
    assert [(each.final_recipient, each.status) for each in found] == [
        (ANA, "5.1.1"),
        (BEN, "5.2.2"),
    ]


@pytest.mark.parametrize(
    ("status", "reply", "expected"),
    [
        ("5.7.1", "550 5.1.1 no", "5.7.1"),
        ("4.0.0", "550 5.1.1 no", "4.0.0"),
        ("5.0.0", "550 5.1.1.7 is listed", "5.0.0"),
        ("5.0.0", "550 version 5.1.1 says no", "5.0.0"),
        ("", "550 #5.1.1 no", "5.1.1"),
    ],
)
def test_only_a_vague_status_is_taken_from_the_reply(status, reply, expected):
    [recipient] = recipients(f"Action: failed\nStatus: {status}\nDiagnostic-Code: smtp; {reply}")
    assert recipient.status == expected


@pytest.mark.parametrize("run", ["\n", "\n ", "(", "a:\n", "--b\n", "\n--b ", "+1", FAILED, "\\x{"])
def test_no_long_run_takes_long(run):
    long = run * (REPORT_BYTES // len(run))
    started = time.thread_time()
    parse(f"To: {long}")
    parse(multipart(STATUS, head=f"To: {long[:200_000]}\n"))
    parse(multipart(f"{STATUS}Original-Recipient: {long}"))
    assert time.thread_time() - started < 1
