"""A message as the bytes of a mail.

The `email` package is not used to write it. A mail here has one fixed shape, which that package
takes over a millisecond to produce; it also decodes a Subject that looks encoded, line breaks and
all, and wrecks a long List-Unsubscribe.
"""

import re
from base64 import b64encode
from email.utils import format_datetime
from urllib.parse import quote

from daemon.channels import Message, Priority
from daemon.channels.email.addresses import Mailbox
from daemon.channels.email.headers import encode_mailbox, encode_subject

_LONGEST_LINE = 997  # SMTP's 998, less the dot that may be doubled
_PRINTABLE = bytes(range(0x20, 0x7F)) + b"\t\n"
_URL_PUNCTUATION = "%:/?#[]@!$&'()*+,;="
_LANGUAGE_TAG = re.compile(r"[A-Za-z0-9-]{1,64}")
# One boundary serves every mail: a text that contains it goes as base64, which cannot.
_BOUNDARY = b"=_tidings"
_MAIL = b"""\
%b
MIME-Version: 1.0
Content-Type: multipart/alternative; boundary="BOUNDARY"

--BOUNDARY
Content-Type: text/plain; charset=utf-8
Content-Transfer-Encoding: %b

%b
--BOUNDARY
Content-Type: text/html; charset=utf-8
Content-Transfer-Encoding: %b

%b
--BOUNDARY--
""".replace(b"BOUNDARY", _BOUNDARY).replace(b"\n", b"\r\n")
_PRIORITY_HEADERS = {
    Priority.LOW: ["Importance: low", "X-Priority: 5"],
    Priority.NORMAL: [],
    Priority.HIGH: ["Importance: high", "X-Priority: 2"],
    Priority.CRITICAL: ["Importance: high", "X-Priority: 1"],
}


class Composer:
    """Writes one sender's mails. The same message always gives the same bytes."""

    def __init__(self, sender: Mailbox, reply_to: Mailbox | None) -> None:
        self._domain = sender.domain
        self._own_headers = [f"From: {encode_mailbox(sender)}"]
        if reply_to:
            self._own_headers.append(f"Reply-To: {encode_mailbox(reply_to)}")

    def compose(self, message: Message, address: str) -> bytes:
        assert message.letter, "a channel that wants a letter is given one"
        to = f"To: {encode_mailbox(Mailbox(message.recipient_name, address))}"
        return _MAIL % (
            "\r\n".join([to, *self.headers(message)]).encode(),
            *_encode_part(message.letter.text),
            *_encode_part(message.letter.html),
        )

    def headers(self, message: Message) -> list[str]:
        """The headers that do not depend on the address."""
        headers = [
            *self._own_headers,
            f"Subject: {encode_subject(message.title)}",
            f"Date: {format_datetime(message.created_at)}",
            f"Message-ID: <{message.id}@{self._domain}>",
            "Auto-Submitted: auto-generated",
            *_PRIORITY_HEADERS[message.priority],
        ]
        if _LANGUAGE_TAG.fullmatch(message.language):
            headers.append(f"Content-Language: {message.language}")
        if message.unsubscribe_url:
            headers += _unsubscribe_headers(message.unsubscribe_url)
        return headers


def _unsubscribe_headers(url: str) -> list[str]:
    header = f"List-Unsubscribe: <{quote(url, safe=_URL_PUNCTUATION, errors='replace')}>"
    if len(header) > _LONGEST_LINE:  # a folded URL does not work; the footer still has the link
        return []
    return [header, "List-Unsubscribe-Post: List-Unsubscribe=One-Click"]


def _encode_part(text: str) -> tuple[bytes, bytes]:
    """The encoding's name and the content: 7-bit, so that no server has a reason to rewrite it."""
    content = text.encode(errors="replace").replace(b"\r\n", b"\n")
    canonical = content.replace(b"\n", b"\r\n")
    if _can_go_as_it_is(content):
        return b"7bit", canonical
    encoded = b64encode(canonical)
    return b"base64", b"\r\n".join([encoded[at : at + 76] for at in range(0, len(encoded), 76)])


def _can_go_as_it_is(content: bytes) -> bool:
    return (
        not content.translate(None, delete=_PRINTABLE)
        and _BOUNDARY not in content
        and max(map(len, content.split(b"\n"))) <= _LONGEST_LINE
    )
