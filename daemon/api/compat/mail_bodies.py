"""Keeps the long bodies of a mail's parts from its parser, which makes an object of each line."""

import copy
import re
import secrets
from collections.abc import Iterator
from email.message import Message
from itertools import islice
from typing import cast

from daemon.api.compat.mail_limits import DEEPEST_PART, MOST_PARTS, parse_message

_LONG_MAIL = 64 * 1024
_LONG_BODY = 4096
_LONGEST_HEADERS = 64 * 1024
_BLANK_LINE = re.compile(rb"\n\r?\n")


class LongBodies:
    """Replaces each with a few bytes that name it."""

    def __init__(self, raw: bytes) -> None:
        self._raw = raw
        self._mark = secrets.token_hex().encode()
        self._bodies: list[memoryview] = []
        self._parts_left = MOST_PARTS + 1
        kept: list[bytes | memoryview] = []
        done, whole = 0, memoryview(raw)
        for start, end in self._find(0, len(raw), 0) if len(raw) > _LONG_MAIL else ():
            kept += [whole[done:start], b"%b%d;" % (self._mark, len(self._bodies))]
            self._bodies.append(whole[start:end])
            done = end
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
            number, _, after = other.partition(b";")
            blocks += [self._bodies[int(number)], memoryview(after)]
        return blocks

    def _find(self, start: int, end: int, depth: int) -> Iterator[tuple[int, int]]:
        """Yield where the long bodies are in one part, which begins with its headers."""
        self._parts_left -= 1
        if end - start < _LONG_BODY or self._parts_left < 0 or depth > DEEPEST_PART:
            return
        last = min(end, start + _LONGEST_HEADERS)
        if not (blank := _BLANK_LINE.search(self._raw, max(start - 1, 0), last)):
            return
        headers = parse_message(self._raw[start : blank.end()])
        boundary = headers.get_content_maintype() == "multipart" and headers.get_boundary()
        parts = list(self._parts(boundary, blank.end(), end)) if boundary else []
        for part in parts:
            yield from self._find(*part, depth + 1)
        if not parts and end - blank.end() > _LONG_BODY:
            yield blank.end(), end

    def _parts(self, boundary: str, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield the stretches between boundaries. The line break before one belongs to it."""
        name = re.escape(boundary.encode(errors="surrogateescape"))
        lines = re.compile(rb"\n--%b(--)?[ \t]*+\r?(?=\n|\Z)" % name)
        opened = None
        for line in islice(lines.finditer(self._raw, start - 1, end), MOST_PARTS + 2):
            if opened is not None:
                yield opened, line.start() - (self._raw[line.start() - 1] == ord("\r"))
            if line[1]:
                return
            opened = line.end() + 1
        if opened is not None:
            yield opened, end
