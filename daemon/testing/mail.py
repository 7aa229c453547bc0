"""A mail as the SMTP stand-in receives and checks it."""

import email.policy
from dataclasses import dataclass
from email.message import EmailMessage
from functools import cached_property
from typing import cast

from aiosmtpd.smtp import Envelope


@dataclass(frozen=True)
class ReceivedMail:
    """An accepted mail: its envelope, its bytes, and its parts decoded."""

    sender: str
    recipients: list[str]
    raw: bytes
    helo_name: str

    @cached_property
    def message(self) -> EmailMessage:
        return email.message_from_string(
            self.raw.decode(errors="surrogateescape"), policy=email.policy.default
        )

    @property
    def subject(self) -> str:
        return str(self.message["Subject"])

    @property
    def message_id(self) -> str:
        return str(self.message["Message-ID"])

    @property
    def text(self) -> str:
        """The plain part, with `\\n` line endings."""
        return self._content("plain")

    @property
    def html(self) -> str:
        return self._content("html")

    @property
    def attachments(self) -> dict[str, bytes]:
        """The content of each, by its name."""
        message = email.message_from_bytes(self.raw, policy=email.policy.default)
        parts = message.iter_attachments()
        return {part.get_filename(""): cast(bytes, part.get_payload(decode=True)) for part in parts}

    def _content(self, subtype: str) -> str:
        part = email.message_from_bytes(self.raw, policy=email.policy.default).get_body([subtype])
        return str(part.get_content()).replace("\r\n", "\n") if part else ""


def format_error(raw: bytes, envelope: Envelope) -> str | None:
    """Return why a strict server would refuse the mail, if it would."""
    head = b"\r\n" + raw.partition(b"\r\n\r\n")[0].lower()
    if b"\0" in raw or not raw.count(b"\r\n") == raw.count(b"\n") == raw.count(b"\r"):
        return "NUL, bare CR or bare LF"
    if max(map(len, raw.split(b"\r\n"))) > 998:
        return "Line too long"
    if not raw.isascii() and "BODY=8BITMIME" not in envelope.mail_options:
        return "8-bit data without BODY=8BITMIME"
    addresses = f"{envelope.mail_from}{envelope.rcpt_tos}"
    if not (envelope.smtp_utf8 or (head.isascii() and addresses.isascii())):
        return "8-bit header or address without SMTPUTF8"
    if head.count(b"\r\ndate:") != 1 or head.count(b"\r\nfrom:") != 1:
        return "A mail has one Date and one From"
    return None
