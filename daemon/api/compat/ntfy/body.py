"""Tells whether the body of a request to a topic is a message or a file, and reads it."""

from starlette.requests import Request

from daemon.api.bodies import LARGEST_BODY, declared_charset, declared_size, read_start
from daemon.api.charsets import decode_body
from daemon.api.compat.ntfy.parameters import Parameters
from daemon.api.uploads import stream_body, upload_of
from daemon.attachments.metadata import UNKNOWN_TYPE, clean_type
from daemon.model.errors import Invalid


async def take_body(request: Request, given: Parameters) -> None:
    """Make the body the message or, if it is named, large or no text, the request's file."""
    start, rest = await read_start(request, LARGEST_BODY)
    name = "" if given.attach else given.filename
    text = None if rest else _text_of(start, declared_charset(request))
    if text is not None and not (name and start):
        given.message = text or given.message
        return
    # This is how Apprise sends a long message, and a log is better read than only downloaded.
    if text and not given.message and clean_type("", name) in ("text/plain", UNKNOWN_TYPE):
        given.message = text
    upload = upload_of(request)
    upload.begin(name, request.headers.get("content-type", ""))
    upload.expect(declared_size(request))
    await upload.write_all(stream_body(request, start, rest, 0))


def _text_of(body: bytes, charset: str | None) -> str | None:
    try:
        return decode_body(body, charset).strip()
    except Invalid:
        return None
