"""The photos and documents of the Telegram stand-in."""

from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import BodyPartReader, web

from daemon.testing.telegram_checks import ApiError, Json, bad_request

_LARGEST_PHOTO = 10 * 2**20
_PHOTO_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")


@dataclass(frozen=True, slots=True)
class ReceivedFile:
    id: str
    kind: str
    """`photo` or `document`."""
    name: str
    content: bytes

    @property
    def described(self) -> Json:
        """Its part of the message that Telegram returns."""
        stored = {"file_id": self.id, "file_unique_id": self.id}
        if self.kind == "document":
            return {"document": stored}
        thumbnail = {"file_id": "thumbnail", "file_unique_id": "thumbnail"}
        return {"photo": [size | {"width": 1, "height": 1} for size in (thumbnail, stored)]}


class Upload(NamedTuple):
    name: str
    content: bytes


async def read_fields(request: web.BaseRequest) -> Json:
    """Return the fields of a request's body, with each file as an `Upload`."""
    if request.content_type == "application/json":
        return dict(await request.json())
    if request.content_type != "multipart/form-data":
        return dict(await request.post())
    # `request.post` leaves its temporary file open if an upload breaks off.
    fields: Json = {}
    async for part in await request.multipart():
        assert isinstance(part, BodyPartReader)
        name = part.filename
        fields[part.name or ""] = (
            Upload(name, bytes(await part.read())) if name else await part.text()
        )
    return fields


class FileStore:
    def __init__(self) -> None:
        self.uploaded: dict[str, ReceivedFile] = {}
        """By id. Clear it, and Telegram has forgotten them."""
        self.largest_upload = 50 * 2**20
        self.takes_photos = True
        self._count = 0

    def take(self, kind: str, given: object) -> ReceivedFile:
        """Return the file of a request: an upload, or an earlier one by its id."""
        if not isinstance(given, Upload):
            if (known := self.uploaded.get(str(given))) is None or known.kind != kind:
                raise bad_request("wrong file identifier/HTTP URL specified")
            return known
        name, content = given
        if len(content) > self.largest_upload:
            raise ApiError(413, "Request Entity Too Large")
        if not content:
            raise bad_request("file must be non-empty")
        is_photo = content.startswith(_PHOTO_SIGNATURES) and len(content) <= _LARGEST_PHOTO
        if kind == "photo" and not (is_photo and self.takes_photos):
            raise bad_request("PHOTO_INVALID_DIMENSIONS")
        self._count += 1
        file = ReceivedFile(f"file-{self._count}", kind, name, content)
        self.uploaded[file.id] = file
        return file
