"""Encodes an event and its files as `multipart/form-data`. The files are read as they are sent."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from typing import IO

from daemon.cli.connection import CHUNK_BYTES, Body
from daemon.cli.failure import Failure

_TO_ESCAPE = re.compile(r'["\x00-\x1f]')


def encode_form(event: str, files: Sequence[tuple[str, IO[bytes]]]) -> tuple[str, Body]:
    """Return the content type and the body, given the event's JSON and the files by name."""
    boundary = os.urandom(16).hex()
    start = f"--{boundary}\r\nContent-Disposition: form-data; name="
    parts = [Body.of(f'{start}"event"\r\n\r\n{event}\r\n'.encode())]
    for name, file in files:
        # Without a type of ours, the daemon judges each by its content and name.
        head = (
            f'{start}"attachments"; filename="{_escaped(name)}"\r\n'
            "Content-Type: application/octet-stream\r\n\r\n"
        )
        size = file.seek(0, io.SEEK_END)
        parts += [Body.of(head.encode()), Body(size, _read(name, file, size)), Body.of(b"\r\n")]
    parts.append(Body.of(f"--{boundary}--\r\n".encode()))
    body = Body(sum(part.size for part in parts), (c for part in parts for c in part.chunks))
    return f"multipart/form-data; boundary={boundary}", body


def _escaped(name: str) -> str:
    return _TO_ESCAPE.sub(lambda found: f"%{ord(found[0]):02X}", name.replace("\\", "\\\\"))


def _read(name: str, file: IO[bytes], size: int) -> Iterator[bytes]:
    """Yield the first `size` bytes: a log may grow while it is sent."""
    try:
        file.seek(0)
        while size:
            if not (chunk := file.read(min(size, CHUNK_BYTES))):
                raise Failure(f"--attach: {name} became shorter while it was sent")
            size -= len(chunk)
            yield chunk
    except OSError as error:
        raise Failure(f"--attach: cannot read {name}: {error.strerror}") from None
