"""The contents of files as rows, so that every node can read them and `pg_dump` has them."""

import asyncio
from functools import partial
from pathlib import Path

import anyio

from daemon.model.file import File
from daemon.store.base import Store
from daemon.store.file_contents import CHUNK_BYTES, FileContents
from daemon.store.transaction import Transaction

_CHUNKS_A_DELETION = 40


class TableContents(FileContents):
    def __init__(self, store: Store) -> None:
        self._store = store
        # One chunk a commit, however many uploads run: every other writer waits for it.
        self._writing = asyncio.Lock()

    async def put(self, file_id: str, source: Path) -> None:
        async with await anyio.open_file(source, "rb") as content:
            number = 0
            while chunk := await content.read(CHUNK_BYTES):
                async with self._writing:
                    await self._store.write(partial(_add, file_id, number, chunk))
                number += 1

    async def is_whole(self, file: File) -> bool:
        return await self._store.read(lambda tx: tx.file_chunks.size(file.id)) == file.size

    async def delete(self, file_id: str) -> None:
        deleted = _CHUNKS_A_DELETION
        while deleted == _CHUNKS_A_DELETION:
            deleted = await self._store.write(
                lambda tx: tx.file_chunks.delete(file_id, _CHUNKS_A_DELETION)
            )

    async def _chunk(self, file_id: str, number: int) -> bytes | None:
        return await self._store.read(lambda tx: tx.file_chunks.get(file_id, number))


def _add(file_id: str, number: int, chunk: bytes, tx: Transaction) -> None:
    # Without its row, nothing would ever delete it.
    if tx.files.may_be_taken(file_id):
        tx.file_chunks.add(file_id, number, chunk)
