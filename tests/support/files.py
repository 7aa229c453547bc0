"""Files to attach, and what the store holds of them."""

import base64
import random
import struct
import zlib

from tests.support.site import eventually


def _chunk(kind, content):
    checksum = zlib.crc32(kind + content)
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


PNG = (
    b"\x89PNG\r\n\x1a\n"
    + _chunk(b"IHDR", struct.pack(">IIBBBBB", 3, 2, 8, 0, 0, 0, 0))
    + _chunk(b"IDAT", zlib.compress(b"\0\x10\x80\xf0" * 2))
    + _chunk(b"IEND", b"")
)
"""Three pixels wide."""


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def inline(name="log.txt", content=b"A line\n", content_type=None):
    entry = {"name": name, "content": base64.b64encode(content).decode()}
    return entry | ({"content_type": content_type} if content_type else {})


async def files_of(daemon, event_id):
    """Each file's content by its name, fetched by its link."""
    listed = (await daemon.get(f"/v1/events/{event_id}"))["attachments"]
    replies = {file["name"]: await daemon.http.get(f"/{file['path']}") for file in listed}
    assert all(reply.status_code == 200 for reply in replies.values())
    return {name: reply.content for name, reply in replies.items()}


def stored_ids(site):
    """Of the files that have a row, content or a spool."""
    ids = {path.name for path in site.state_dir.glob("attachments/*")}
    ids |= {path.name for path in site.state_dir.glob("uploads/*")}
    query = "SELECT id FROM files UNION SELECT file_id FROM file_chunks"
    return ids | {file_id for (file_id,) in site.query(query)}


async def until_stored(site, count):
    """A request lets go of its files just after its reply."""
    await eventually(lambda: len(stored_ids(site)) == count, 10)
