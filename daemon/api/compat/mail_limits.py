"""Parses a mail within limits. The standard parser takes any number of lines, parts and levels."""

import email
from email.message import Message
from email.policy import Compat32
from itertools import count
from typing import Any

from daemon.api.compat.text import decode_text
from daemon.model.errors import Invalid
from daemon.model.text import CUT_MARK, cut_middle

LARGEST_TEXT = 8 * 2**20
MOST_LINES = 200_000
MOST_PARTS = 500
DEEPEST_PART = 20
_LONGEST_HEADER = 64_000
# As the parser holds bytes beyond ASCII. It fails on a header that mixes those with characters.
_CUT_MARK = CUT_MARK.encode().decode("ascii", "surrogateescape")
# Their parameters are parsed in quadratic time.
_LONGEST_CONTENT_HEADER = 4000


class _Policy(Compat32):
    """The compat32 policy: unlike the newer one, it raises nothing on a malformed header."""

    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        name, value = super().header_source_parse(sourcelines)
        is_content = name.lower().startswith("content-")
        longest = _LONGEST_CONTENT_HEADER if is_content else _LONGEST_HEADER
        return name, cut_middle(value, longest, mark=_CUT_MARK)


_POLICY = _Policy()


class _LenientMessage(Message):
    def get_content_type(self) -> str:
        """Keep the parser out of an attached mail, which is a file like any other."""
        declared = super().get_content_type()
        return "application/octet-stream" if declared.startswith("message/") else declared

    def get_param(self, param: str, failobj: Any = None, *rest: Any, **named: Any) -> Any:
        """Decode an RFC 2231 value here. The library raises on a malformed one or an odd codec."""
        try:
            value = super().get_param(param, failobj, *rest, **named)
        except (TypeError, ValueError):
            return failobj
        if isinstance(value, tuple):
            return decode_text(value[2].encode("latin-1", "replace"), value[0])
        return value


def with_bounded_lines(raw: bytes, largest: int = LARGEST_TEXT) -> bytes:
    """Return the text without its middle, if it has too many lines or bytes. Only a log has."""
    if (
        len(raw) <= max(largest, MOST_LINES)
        and max(raw.count(b"\n"), raw.count(b"\r")) <= MOST_LINES
    ):
        return raw
    return raw[: MOST_LINES // 2] + "\n[…]\n".encode() + raw[-MOST_LINES // 2 :]


def parse_message(raw: bytes) -> Message:
    """Parse a mail. Raises `Invalid` if it has too many parts, or they are nested too deep."""
    made = count()

    class Part(_LenientMessage):
        depth = 0

        def attach(self, payload: "Part") -> None:  # type: ignore[override]
            payload.depth = self.depth + 1
            if payload.depth > DEEPEST_PART:
                raise Invalid(f"the mail's parts are nested too deep: more than {DEEPEST_PART}")
            if next(made) >= MOST_PARTS:
                raise Invalid(f"the mail has more than {MOST_PARTS} parts")
            super().attach(payload)

    return email.message_from_bytes(raw, Part, policy=_POLICY)
