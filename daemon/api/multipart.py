"""Reads a multipart form as it arrives: its fields into memory, and its files into its upload."""

import asyncio
import re
from collections.abc import Collection
from typing import Any
from urllib.parse import unquote_to_bytes

from starlette.requests import Request

from daemon.api.bodies import LARGEST_BODY, declared_charset, read_start, take_handling_turn
from daemon.api.charsets import as_utf8, charset_of
from daemon.api.compat.text import decode_text
from daemon.api.uploads import stream_body, upload_of
from daemon.model.errors import Invalid, TooLarge

MOST_FIELDS = 1000
_SLICE = 8192
_EXTENDED_NAME = re.compile(r";\s*filename\*=([\w-]*)'[\w-]*'([!#-:<-~]+)", re.IGNORECASE)


def is_multipart(request: Request) -> bool:
    return (
        request.headers.get("content-type", "").lstrip().lower().startswith("multipart/form-data")
    )


async def read_multipart(
    request: Request, limit: int, never_files: Collection[str] = ()
) -> list[tuple[str, bytes]]:
    """Return the form's fields, transcoded to UTF-8. `limit` is for the body without its files."""
    from python_multipart import MultipartParser
    from python_multipart.exceptions import FormParserError
    from python_multipart.multipart import parse_options_header

    if not (boundary := parse_options_header(request.headers["content-type"])[1].get(b"boundary")):
        raise Invalid("the multipart form cannot be read: its Content-Type has no boundary")
    start, rest = await read_start(request, limit)
    form = _Form(request, limit if rest is None else LARGEST_BODY, never_files)
    try:
        parser = MultipartParser(boundary, form.callbacks())
        async for chunk in stream_body(request, start, rest, limit):
            for offset in range(0, len(chunk), _SLICE):
                parser.write(chunk[offset : offset + _SLICE])
                await form.take_pieces()
                await asyncio.sleep(0)  # The parser is Python, and may look at every byte.
    except FormParserError as error:
        raise Invalid(f"the multipart form cannot be read: {error}") from None
    if not form.is_closed:
        raise Invalid("the multipart form cannot be read: it ends before its closing boundary")
    if rest:
        await take_handling_turn(request, form.size)
    return [(name, as_utf8(bytes(value), charset, name)) for name, value, charset in form.fields]


class _Form:
    """Gathers what the parser reports, which cannot wait for the disk, and then acts on it."""

    def __init__(self, request: Request, limit: int, never_files: Collection[str]) -> None:
        self.fields: list[tuple[str, bytearray, str | None]] = []
        self.size = 0
        self.is_closed = False
        self._request = request
        self._limit = limit
        self._never_files = never_files
        self._pieces: list[dict[str, str] | bytes] = []
        """A part's headers, and the content that follows them."""
        self._headers: dict[str, str] = {}
        self._name, self._value = bytearray(), bytearray()
        self._is_file = False

    def callbacks(self) -> Any:
        return {
            "on_header_field": lambda data, start, end: self._name.extend(data[start:end]),
            "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
            "on_header_end": self._end_header,
            "on_headers_finished": self._end_headers,
            "on_part_data": lambda data, start, end: self._pieces.append(data[start:end]),
            "on_end": self._end,
        }

    def _end(self) -> None:
        self.is_closed = True

    def _end_header(self) -> None:
        self._headers[self._name.decode("latin-1").lower()] = self._value.decode("latin-1")
        self._name, self._value = bytearray(), bytearray()

    def _end_headers(self) -> None:
        self._pieces.append(self._headers)
        self._headers = {}

    async def take_pieces(self) -> None:
        pieces, self._pieces = self._pieces, []
        for piece in pieces:
            if isinstance(piece, dict):
                self._begin(piece)
            elif self._is_file:
                await upload_of(self._request).write(piece)
            else:
                self.fields[-1][1].extend(piece)
                self.size += len(piece)
        if self.size > self._limit:
            raise TooLarge(f"the form's fields are larger than {self._limit:,} bytes")

    def _begin(self, headers: dict[str, str]) -> None:
        from python_multipart.multipart import parse_options_header

        _, options = parse_options_header(headers.get("content-disposition"))
        name = decode_text(options.get(b"name", b""))
        # This is how browsers, curl and most libraries escape a quote.
        file_name = decode_text(options.get(b"filename", b"")).replace("%22", '"')
        if extended := _EXTENDED_NAME.search(headers.get("content-disposition", "")):
            file_name = decode_text(unquote_to_bytes(extended[2]), extended[1].lower())
        # A browser sends a file input that was left empty with an empty name.
        self._is_file = bool(file_name) and name not in self._never_files
        if self._is_file:
            upload_of(self._request).begin(file_name, headers.get("content-type", ""))
        elif len(self.fields) == MOST_FIELDS:
            raise Invalid(f"the form has more than {MOST_FIELDS} fields")
        else:
            charset = charset_of(headers.get("content-type", "")) or declared_charset(self._request)
            self.fields.append((name, bytearray(), charset))
