"""Fits long input to the daemon's limits by cutting its middle. A refusal would lose the alert."""

import json
from typing import BinaryIO

from daemon.cli.output import print_error
from daemon.model.text import cut_middle

LONGEST_TITLE = 10_000
LONGEST_BODY = 256_000
# In JSON a control character takes six bytes, and a request may have a mebibyte.
_LONGEST_AS_JSON = 900_000
_MARK = "\n[…]\n"
_CHUNK_BYTES = 2**20


def read_ends(stream: BinaryIO, limit: int, read_before: bytes = b"") -> bytes:
    """Read `stream` to its end, and return at most `limit` bytes: its start, a mark and its end.

    Stopping early would kill the writer with SIGPIPE.
    """
    mark = _MARK.encode()
    half = (limit - len(mark)) // 2
    start, end = read_before + stream.read(half - len(read_before)), b""
    while chunk := stream.read(_CHUNK_BYTES):
        end = (end + chunk)[-limit:]
    if len(start) + len(end) <= limit:
        return start + end
    # Where there are lines, whole ones stay, so that a mail in base64 still decodes.
    end = end[-half:]
    return (
        start[: start.rfind(b"\n", -1000) + 1 or None] + mark + end[end.find(b"\n", 0, 1000) + 1 :]
    )


def read_text(stream: BinaryIO) -> str:
    """Return the text of `stream`, with enough of each end for `fit_body` to choose from."""
    return read_ends(stream, 8 * LONGEST_BODY).decode(errors="replace")


def fit_title(title: str) -> str:
    return _warn_if_cut("title", title, cut_middle(title, LONGEST_TITLE))


def fit_body(body: str) -> str:
    fitted = cut_middle(body, LONGEST_BODY, mark=_MARK)
    return _warn_if_cut("body", body, cut_middle(fitted, _LONGEST_AS_JSON, _json_size, _MARK))


def _json_size(text: str) -> int:
    return len(json.dumps(text, ensure_ascii=False).encode(errors="surrogatepass"))


def _warn_if_cut(what: str, text: str, fitted: str) -> str:
    if fitted != text:
        print_error(f"the {what} is too long; its middle is left out")
    return fitted
