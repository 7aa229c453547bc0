"""Makes a sender's name and type for a file safe to show, and recognises images."""

import mimetypes
import re

from daemon.model.text import cut_middle, without_controls

UNKNOWN_TYPE = "application/octet-stream"
SIGNATURE_BYTES = 16
_LONGEST_NAME_BYTES = 200
_LONGEST_GIVEN = 2000
# With the marks that reverse text, behind which "gpj.exe" would read as "exe.jpg".
_UNSHOWABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+"
)
_TOKEN = r"[a-z0-9][a-z0-9!#$&^_.+-]{0,99}"
_MEDIA_TYPE = re.compile(f"{_TOKEN}/{_TOKEN}")
_CHARSET = re.compile(r';\s*charset="?([a-z0-9_.-]{1,40})')
# These say only how a body was sent.
_NO_TYPES = (UNKNOWN_TYPE, "application/x-www-form-urlencoded", "multipart/")
_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


def image_type_of(start: bytes) -> str | None:
    """Return the type of an image that cannot run code, by its first `SIGNATURE_BYTES`."""
    return next((kind for kind, signature in _IMAGES.items() if signature.match(start)), None)


def clean_name(given: str) -> str:
    """Return the last part of a path, on one line, and short enough for any file system."""
    last = re.split(r"[/\\]", given[-_LONGEST_GIVEN:].rstrip("/\\"))[-1]
    name = (
        _UNSHOWABLE.sub(" ", without_controls(last) if "\x1b" in last else last)
        .strip()
        .rstrip(". ")
    )
    return cut_middle(name, _LONGEST_NAME_BYTES, lambda text: len(text.encode()), "…")


def clean_type(given: str, name: str, image_type: str | None = None) -> str:
    """Return the declared type, with only its charset. Without one, go by content, then name."""
    given = given[:_LONGEST_GIVEN].lower()
    media_type = given.partition(";")[0].strip()
    if media_type.startswith(_NO_TYPES) or not _MEDIA_TYPE.fullmatch(media_type):
        guessed, compression = mimetypes.guess_type(f"/{name}")
        return image_type or (not compression and guessed) or UNKNOWN_TYPE
    charset = _CHARSET.search(given)
    return f"{media_type}; charset={charset[1]}" if charset else media_type


def default_name(content_type: str) -> str:
    return "attachment" + (mimetypes.guess_extension(content_type.partition(";")[0]) or "")
