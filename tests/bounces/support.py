"""Reports as Postfix writes them, and a daemon that sends real mail to a stand-in."""

import asyncio
import smtplib

ANA, BEN = "ana@example.net", "ben@example.net"
RETURN_PATH = "bounces@example.org"
QUOTED = "https://app.example.org/reset/only-in-the-report"


def report(message_id, address=ANA, status="5.1.1", action="failed", *, original=None, words=None):
    text = f"""\
From: MAILER-DAEMON@relay.example.org (Mail Delivery System)
Subject: Undelivered Mail Returned to Sender
MIME-Version: 1.0
Content-Type: multipart/report; report-type=delivery-status;
\tboundary="1A2B.17/relay.example.org"

--1A2B.17/relay.example.org
Content-Type: text/plain; charset=us-ascii

Your message could not be delivered.

--1A2B.17/relay.example.org
Content-Type: message/delivery-status

Reporting-MTA: dns; relay.example.org

Final-Recipient: rfc822; {address}
Original-Recipient: rfc822;{original or address}
Action: {action}
Status: {status}
Diagnostic-Code: smtp; {words or f"550 {status} <{address}> is refused"}

--1A2B.17/relay.example.org
Content-Type: message/rfc822

Subject: Hello
Message-ID: {message_id}

{QUOTED}

--1A2B.17/relay.example.org--
"""
    return text.replace("\n", "\r\n").encode()


async def hand_in(daemon, raw, **options):
    """The result of posting a report, once all that follows from it has happened."""
    result = (await daemon.post("/v1/bounces", content=raw, **options))["result"]
    await daemon.settle()
    return result


async def blocked(daemon, **options):
    return [each["address"] for each in (await daemon.get("/v1/bounces", **options))["items"]]


async def titles(daemon):
    """Of all events but the daemon's own."""
    events = (await daemon.get("/v1/events"))["items"]
    return [each["title"] for each in events if not (each["type"] or "").startswith("tidings.")]


def tables_with(site, text):
    return [name for name in site.tables() if text in str(site.query(f"SELECT * FROM {name}"))]


async def mail_to(port, recipients, raw, sender="", token=None):
    """The listener's first refusal, or else its reply to the final dot."""

    def converse():
        with smtplib.SMTP("127.0.0.1", port, local_hostname="client", timeout=30) as client:
            client.ehlo()
            if token:
                client.login("anyone", token)
            replies = [client.mail(sender), *map(client.rcpt, recipients)]
            return next((each for each in replies if each[0] != 250), None) or client.data(raw)

    code, words = await asyncio.to_thread(converse)
    return f"{code} {words.decode()}"
