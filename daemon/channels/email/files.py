"""A mail's attachments as MIME parts, whose size is known before their content is read."""

import base64
from collections.abc import AsyncIterator, Sequence
from email.message import MIMEPart
from email.policy import SMTP
from typing import NamedTuple

from daemon.channels import Attachment, Message

MIXED_BOUNDARY = b"=_files_tidings"
MIXED_START = (
    b'MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary="%b"\r\n\r\n--%b\r\n'
    % (MIXED_BOUNDARY, MIXED_BOUNDARY)
)
_BYTES_A_LINE = 57
# For the headers, and for the links that stand in for other files.
_ROOM_FOR_HEADERS, _ROOM_FOR_A_LINK = 20_000, 2000


class FilePart(NamedTuple):
    start: bytes
    attachment: Attachment
    end: bytes = b""

    @property
    def size(self) -> int:
        size = self.attachment.size
        encoded = 4 * -(-size // 3) + len("\r\n") * -(-size // _BYTES_A_LINE)
        return len(self.start) + encoded + len(self.end)

    async def pieces(self) -> AsyncIterator[bytes]:
        """Yield the part. No line of it starts with a dot."""
        yield self.start
        rest = b""
        async for chunk in self.attachment.chunks():
            rest += chunk
            whole_lines = len(rest) - len(rest) % _BYTES_A_LINE
            yield _encode(rest[:whole_lines])
            rest = rest[whole_lines:]
        yield _encode(rest) + self.end


def file_parts(attachments: Sequence[Attachment]) -> list[FilePart]:
    *parts, last = (FilePart(_start_of(each), each) for each in attachments)
    return [*parts, last._replace(end=b"\r\n--%b--\r\n" % MIXED_BOUNDARY)]


def too_large(message: Message, limit: float) -> list[Attachment]:
    """Return the attachments that do not fit in a mail of this size. Small ones go first."""
    assert message.letter
    texts = len(message.letter.text.encode(errors="replace")) + len(
        message.letter.html.encode(errors="replace")
    )
    size = texts * 1.4 + _ROOM_FOR_HEADERS + _ROOM_FOR_A_LINK * len(message.attachments)
    left_out = []
    for each in sorted(message.attachments, key=lambda attachment: attachment.size):
        if (size := size + FilePart(b"", each).size) > limit:
            left_out.append(each)
    return [each for each in message.attachments if each in left_out]


def _start_of(attachment: Attachment) -> bytes:
    part = MIMEPart(SMTP)
    # These two kinds may not be in base64.
    is_composite = attachment.content_type.startswith(("multipart/", "message/"))
    part["Content-Type"] = "application/octet-stream" if is_composite else attachment.content_type
    part["Content-Transfer-Encoding"] = "base64"
    # The library would decode an encoded word, perhaps into a line break.
    name = attachment.name.replace("=?", "=_")
    part.add_header("Content-Disposition", "attachment", filename=name)
    return b"\r\n--%b\r\n%b" % (MIXED_BOUNDARY, part.as_bytes())


def _encode(content: bytes) -> bytes:
    return base64.encodebytes(content).replace(b"\n", b"\r\n")
