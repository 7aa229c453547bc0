"""The archive that a backup is: packs one, and unpacks and verifies one."""

import gzip
import re
import shutil
import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path

from daemon.ops.state_dir import ADMIN_TOKEN, DATABASE
from daemon.store.file_contents import FOLDER
from daemon.store.sqlite_file import fault_of_copy

MEMBERS = (DATABASE, ADMIN_TOKEN)
_ATTACHMENT = re.compile(f"{FOLDER}/[0-9a-f]{{32}}")
_BLOCK = 2**20


class BadArchive(Exception):
    pass


def pack(files: Mapping[str, Path], archive: Path) -> None:
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        for name, path in files.items():
            tar.add(path, name)


def unpack(archive: Path, folder: Path, *, with_attachments: bool = True) -> float:
    """Unpack and verify a backup, and return when it was taken. Raises `BadArchive` or `OSError`.

    Only the files of a backup are taken out, so no name in it decides where anything is written.
    """
    taken_at = None
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            for member in tar:
                name = member.name.removeprefix("./")
                is_wanted = name in MEMBERS or (with_attachments and _ATTACHMENT.fullmatch(name))
                if is_wanted and member.isfile() and (content := tar.extractfile(member)):
                    (folder / name).parent.mkdir(0o700, exist_ok=True)
                    (folder / name).touch(0o600)
                    with (folder / name).open("wb") as file:
                        shutil.copyfileobj(content, file, _BLOCK)
                    taken_at = member.mtime if name == DATABASE else taken_at
            while stream.read(_BLOCK):
                pass  # gzip compares its checksum only at the very end.
    except (gzip.BadGzipFile, tarfile.TarError, zlib.error, EOFError) as error:
        raise BadArchive(f"it is damaged, cut short, or no backup at all ({error})") from None
    if taken_at is None:
        raise BadArchive(f"it is no backup of Tidings: it has no {DATABASE}")
    if fault := fault_of_copy(folder.absolute() / DATABASE):
        raise BadArchive(f"the database in it {fault}")
    return taken_at
