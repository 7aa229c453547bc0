"""Writes a message as the bytes of a mail.

`MIMEMultipart` writes the structure once for each pair of transfer encodings, and each mail fills
it in. Building every mail with it is much slower.
"""

import re
from datetime import UTC, datetime
from email import base64mime
from email.mime.multipart import MIMEMultipart
from email.mime.nonmultipart import MIMENonMultipart
from email.policy import compat32
from email.utils import format_datetime
from functools import cache, lru_cache
from urllib.parse import quote

from daemon.channels import Mailbox, Message, Priority
from daemon.channels.email.files import MIXED_BOUNDARY, MIXED_START
from daemon.channels.email.headers import encode_mailbox, encode_subject

_LONGEST_LINE = 997  # SMTP's 998, less the dot that may be doubled
_PRINTABLE = bytes(range(0x20, 0x7F)) + b"\t\n"
_URL_PUNCTUATION = "%:/?#[]@!$&'()*+,;="
_LANGUAGE_TAG = re.compile(r"[A-Za-z0-9-]{1,64}")
_MESSAGE_ID = re.compile("<[!-~]+>")
# The same boundaries serve every mail: a text that contains one goes as base64, which cannot.
_BOUNDARY = "=_tidings"
_PRIORITY_HEADERS = {
    Priority.LOW: ["Importance: low", "X-Priority: 5"],
    Priority.NORMAL: [],
    Priority.HIGH: ["Importance: high", "X-Priority: 2"],
    Priority.CRITICAL: ["Importance: high", "X-Priority: 1"],
}


class Composer:
    """Writes one channel's mails. The same message always gives the same bytes."""

    def __init__(
        self, sender: Mailbox, reply_to: Mailbox | None, *, keeps_subject: bool = False
    ) -> None:
        self._keeps_subject = keeps_subject
        self._domain = sender.domain
        self._sender = sender
        self._reply_to = reply_to

    def compose(self, message: Message, address: str) -> bytes:
        """Return the mail or, if it has attachments, all that comes before their parts."""
        assert message.letter, "a channel that wants a letter is given one"
        to = f"To: {encode_mailbox(Mailbox(message.recipient_name, address))}"
        headers = "\r\n".join([to, *self.headers(message), ""]).encode()
        # The plain part leaves the title to the subject.
        title = "" if self._subject(message) == message.title else f"{message.title}\n\n"
        text_encoding, text = _encode_part(title + message.letter.text)
        html_encoding, html = _encode_part(message.letter.html)
        texts = _structure(text_encoding, html_encoding) % (text, html)
        if message.attachments:
            return headers + MIXED_START + texts.replace(b"MIME-Version: 1.0\r\n", b"", 1)
        return headers + texts

    def message_id(self, message: Message) -> str:
        signature = f".{message.signature}" if message.signature else ""
        return f"<{message.id}{signature}@{self._domain}>"

    def _subject(self, message: Message) -> str:
        first = self._keeps_subject and message.update and message.update.first_title
        return f"Re: {first}" if first else message.title

    def _thread_headers(self, message: Message) -> list[str]:
        """Return `References`, whose first id survives a relay that replaces `Message-ID`."""
        if message.thread is None:
            return []
        thread = f"References: <thread-{message.thread}@{self._domain}>"
        if (update := message.update) is None:
            return [thread]
        first = update.first_provider_id or ""
        if not _MESSAGE_ID.fullmatch(first):
            first = f"<{update.first_id}@{self._domain}>"
        return [f"In-Reply-To: {first}", f"{thread}\r\n {first}"]

    def headers(self, message: Message) -> list[str]:
        """Return the headers that do not depend on the address."""
        # Replies to a tenant's own sender must not go to the channel's help desk.
        reply_to = message.reply_to or (None if message.sender else self._reply_to)
        headers = [
            *_sender_headers(message.sender or self._sender, reply_to),
            f"Subject: {encode_subject(self._subject(message))}",
            f"Date: {_date(int(message.created_at.timestamp()))}",
            f"Message-ID: {self.message_id(message)}",
            *self._thread_headers(message),
            "Auto-Submitted: auto-generated",
            *_PRIORITY_HEADERS[message.priority],
        ]
        if _LANGUAGE_TAG.fullmatch(message.language):
            headers.append(f"Content-Language: {message.language}")
        if message.unsubscribe_url:
            headers += _unsubscribe_headers(message.unsubscribe_url)
        return headers


@lru_cache(maxsize=1024)
def _sender_headers(sender: Mailbox, reply_to: Mailbox | None) -> tuple[str, ...]:
    named = (("From", sender), ("Reply-To", reply_to))
    return tuple(f"{name}: {encode_mailbox(mailbox)}" for name, mailbox in named if mailbox)


@lru_cache(maxsize=16)
def _date(seconds: int) -> str:
    return format_datetime(datetime.fromtimestamp(seconds, UTC))


@cache
def _structure(text_encoding: str, html_encoding: str) -> bytes:
    """Return the MIME headers and the two parts, with `%b` in place of each part's content."""
    mail = MIMEMultipart("alternative", boundary=_BOUNDARY, policy=compat32.clone(linesep="\r\n"))
    for subtype, encoding in ("plain", text_encoding), ("html", html_encoding):
        part = MIMENonMultipart("text", subtype, charset="utf-8")
        del part["MIME-Version"]
        part["Content-Transfer-Encoding"] = encoding
        part.set_payload("%b")
        mail.attach(part)
    return mail.as_bytes()


def _unsubscribe_headers(url: str) -> list[str]:
    header = f"List-Unsubscribe: <{quote(url, safe=_URL_PUNCTUATION, errors='replace')}>"
    if len(header) > _LONGEST_LINE:  # a folded URL does not work; the footer still has the link
        return []
    return [header, "List-Unsubscribe-Post: List-Unsubscribe=One-Click"]


def _encode_part(text: str) -> tuple[str, bytes]:
    """Return a transfer encoding and the content in it: 7-bit, so that no server rewrites it."""
    content = text.encode(errors="replace").replace(b"\r\n", b"\n")
    canonical = content.replace(b"\n", b"\r\n")
    if _is_7bit(content):
        return "7bit", canonical
    return "base64", base64mime.body_encode(canonical, eol="\r\n").encode()


def _is_7bit(content: bytes) -> bool:
    if content.translate(None, delete=_PRINTABLE):
        return False
    if _BOUNDARY.encode() in content or MIXED_BOUNDARY in content:
        return False
    # From each line to the last that begins within reach, so that short ones are skipped.
    start = 0
    while len(content) - start > _LONGEST_LINE:
        if not (start := content.rfind(b"\n", start, start + _LONGEST_LINE + 1) + 1):
            return False
    return True
