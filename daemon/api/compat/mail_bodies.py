"""Keeps the long bodies of a mail's parts from its parser, which makes an object of each line."""

import copy
import re
import secrets
from email.message import Message
from typing import cast

_LONG_BODY = 64 * 1024
_MOST_STRETCHES = 50_000
_BLANK_LINE = re.compile(rb"\n\r?\n")


class LongBodies:
    """Replaces each with a line that names it. One ends at any line that starts with `--`."""

    def __init__(self, raw: bytes) -> None:
        self._mark = secrets.token_hex().encode()
        self._bodies: list[memoryview] = []
        kept: list[bytes | memoryview] = []
        done, start, whole = 0, 0, memoryview(raw)
        for _ in range(_MOST_STRETCHES if len(raw) > _LONG_BODY else 0):
            end = raw.find(b"\n--", start) % (len(raw) + 1)
            blank = end - start > _LONG_BODY and _BLANK_LINE.search(raw, start, start + _LONG_BODY)
            # The last line stays, since the break after it belongs to the boundary.
            if blank and (last := raw.rfind(b"\n", blank.end(), end - 1) + 1):
                kept += [whole[done : blank.end()], b"%b%d\n" % (self._mark, len(self._bodies))]
                self._bodies.append(whole[blank.end() : last])
                done = last
            if (start := end + 1) >= len(raw):
                break
        self.rest = b"".join([*kept, whole[done:]]) if kept else raw
        """The mail to parse."""

    def of(self, part: Message) -> list[memoryview]:
        """Return a part's body as it was sent, in blocks."""
        undecoded = copy.copy(part)
        del undecoded["content-transfer-encoding"]
        body = cast(bytes, undecoded.get_payload(decode=True) or b"")
        first, *others = body.split(self._mark)
        blocks = [memoryview(first)]
        for other in others:
            number, _, after = other.partition(b"\n")
            blocks += [self._bodies[int(number)], memoryview(after)]
        return blocks
