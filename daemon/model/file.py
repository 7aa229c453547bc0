"""A file that came with an event. Its content is in the store, under its id."""

from typing import NamedTuple


class File(NamedTuple):
    id: str
    name: str
    """The sender's, without any path or control character."""
    content_type: str
    """As the sender declared it, so it may be untrue."""
    size: int
    sha256: str
    image_type: str | None = None
    """The media type of a PNG, JPEG, GIF or WebP, judged by its first bytes."""


class FileMissing(Exception):
    """The content of a file is not in the store, or not all of it."""
