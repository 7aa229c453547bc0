"""Deletes the files that no event has."""

from collections.abc import Collection

from daemon.store import Store

_STEP = 50


async def delete_unused(store: Store, now: float) -> bool:
    """Delete some of those that are due by the steady clock. Returns whether more may be."""
    due = await store.read(lambda tx: tx.files.due(now, _STEP))
    return bool(due) and await delete_files(store, due) == _STEP


async def delete_files(store: Store, ids: Collection[str]) -> int:
    """Delete those of these that no event has, and count them. During a backup they only wait."""
    deleted = []
    for file_id in await store.write(lambda tx: tx.files.abandon(ids)):
        if not store.file_contents.is_being_copied:
            await store.file_contents.delete(file_id)
            deleted.append(file_id)
    if deleted:
        await store.write(lambda tx: tx.files.remove(deleted))
    return len(deleted)
