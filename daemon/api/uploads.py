"""Reads the requests that may carry files, and so be far larger than others."""

import asyncio
import re
from collections.abc import AsyncIterator

from starlette.requests import ClientDisconnect, Request

from daemon.api.bodies import BODY_SECONDS, admission_of, caller_of, declared_size, read_start
from daemon.api.problems import TooSlow
from daemon.attachments.decoding import decode_base64
from daemon.attachments.limits import largest_with_files, too_large_with_files
from daemon.attachments.uploads import Upload
from daemon.model.computing import compute
from daemon.model.errors import Invalid, TooLarge
from daemon.model.file import File

_SLOWEST = 10_000  # bytes a second
_MOST_ENCODED_FILES = 2000


def upload_of(request: Request) -> Upload:
    """Return the request's files, which are let go of once it has been answered."""
    admission = admission_of(request)
    if admission.upload is None:
        admission.upload = admission.services.new_upload()
        admission.exits.push_async_callback(admission.upload.close)
    return admission.upload


async def store_files(request: Request, tenant: str) -> tuple[File, ...]:
    """Store the files that have been read from the request since the last call."""
    upload = admission_of(request).upload
    return await upload.store(tenant) if upload else ()


async def stream_body(
    request: Request, start: bytes, rest: AsyncIterator[bytes] | None, without_files: int
) -> AsyncIterator[bytes]:
    """Yield what `read_start` has returned. The rest waits for one of its caller's turns."""
    yield start
    if rest is None:
        return
    admission, settings = admission_of(request), upload_of(request).settings
    size, limit = len(start), largest_with_files(settings, without_files)
    if declared_size(request) > limit:
        raise too_large_with_files(settings, "the body")
    turn = admission.services.large_bodies.uploading(caller_of(request))
    await admission.exits.enter_async_context(turn)
    loop = asyncio.get_running_loop()
    began = loop.time()
    while True:
        # However large it is, it must neither stop nor drip.
        deadline = min(loop.time(), began + size / _SLOWEST) + BODY_SECONDS
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(rest, None)
        except (TimeoutError, ClientDisconnect):
            raise TooSlow(
                f"the upload stopped, or was slower than {_SLOWEST:,} bytes a second"
            ) from None
        if chunk is None:
            return
        if (size := size + len(chunk)) > limit:
            raise too_large_with_files(settings, "the body")
        yield chunk


async def read_body_with_files(request: Request, without_files: int, member: bytes = b"") -> bytes:
    """Return a body that has its files encoded in it: a mail, or JSON with them under `member`.

    A large one is spooled, and then waits until there is memory for it.
    """
    start, rest = await read_start(request, without_files)
    if rest is None:
        return start
    spool = upload_of(request).spool()
    async for chunk in stream_body(request, start, rest, without_files):
        await spool.write(chunk)
    admission = admission_of(request)
    await admission.exits.enter_async_context(admission.services.large_bodies.decoding())
    body = await spool.read()
    if member and await compute(_size_without, body, member, size=len(body)) > without_files:
        raise TooLarge(f"without its attachments, the body is larger than {without_files:,} bytes")
    return body


def _size_without(body: bytes, member: bytes) -> int:
    """Measure JSON without this member's ASCII strings, before parsing it costs many times that."""
    name, size, end = re.compile(rb'"%b"\s*+:\s*+"' % member), len(body), 0
    for _ in range(_MOST_ENCODED_FILES):
        if not (found := name.search(body, end)):
            break
        start, end = found.end(), body.find(b'"', found.end()) % (len(body) + 1)
        is_wide = body.count(b"\\u", start, end) > body.count(b"\\u00", start, end)
        pieces = (body[at : min(at + 2**20, end)] for at in range(start, end, 2**20))
        size -= 0 if is_wide or not all(map(bytes.isascii, pieces)) else end - start
    return size


async def add_base64(request: Request, name: str, content_type: str, text: str, field: str) -> None:
    upload = upload_of(request)
    upload.begin(name, content_type)
    try:
        await upload.write_all(decode_base64(text))
    except ValueError:
        prefix = '; leave out "data:…;base64,"' if text.startswith("data:") else ""
        raise Invalid(f"is not valid base64{prefix}", field) from None
