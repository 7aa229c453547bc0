"""The rows of files: which there are, which events have them, and which are to be deleted."""

from collections.abc import Collection, Iterable

from daemon.model.file import File
from daemon.store.sql import Tables

IN_USE = "SELECT id FROM files WHERE delete_at IS NULL"
_MAY_BE_TAKEN = "coalesce(delete_at, 1) > 0"


class Files(Tables):
    def add(self, tenant: str, files: Iterable[File], delete_at: float) -> None:
        """Note uploads, which are deleted at that time unless an event has taken them."""
        rows = [(f.id, tenant, f.sha256, f.size, self._sql.node, delete_at) for f in files]
        self._sql.run_many("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)", rows)

    def attach(self, event_id: int, ids: Collection[str]) -> None:
        statement = (
            f"INSERT INTO event_files SELECT ?, id FROM files WHERE id = ? AND {_MAY_BE_TAKEN}"
        )
        self._sql.run_many(statement, [(event_id, file_id) for file_id in ids])

    def may_be_taken(self, file_id: str) -> bool:
        query = f"SELECT 1 FROM files WHERE id = ? AND {_MAY_BE_TAKEN}"
        return bool(self._sql.value(query, file_id))

    def in_use_with(self, tenant: str, sha256: str) -> str | None:
        """Return the id of the tenant's file with this content, if an event has one."""
        query = f"{IN_USE} AND tenant = ? AND sha256 = ? LIMIT 1"
        file_id: str | None = self._sql.value(query, tenant, sha256)
        return file_id

    def total(self, tenant: str) -> int:
        return int(self._sql.value("SELECT total FROM file_totals WHERE tenant = ?", tenant) or 0)

    def largest_totals(self, limit: int) -> dict[str, int]:
        query = "SELECT tenant, total FROM file_totals WHERE total > 0 ORDER BY total DESC LIMIT ?"
        return dict(self._sql.rows(query, limit))

    def events_with_files(self, among: Collection[int]) -> set[int]:
        query = "SELECT DISTINCT event_id FROM event_files WHERE event_id IN {}"
        return {event_id for (event_id,) in self._sql.rows_in(query, among)}

    def detach_from_archived(self, before_id: int, limit: int) -> int:
        """Take the files off old events that are kept only for an inbox."""
        return self._sql.run(
            """DELETE FROM event_files WHERE (event_id, file_id) IN (
                   SELECT event_id, file_id FROM event_files f WHERE event_id < ? AND EXISTS (
                       SELECT 1 FROM events WHERE id = f.event_id AND archived = 1) LIMIT ?)""",
            before_id,
            limit,
        )

    def abandon(self, ids: Collection[str]) -> list[str]:
        """Give up those of these uploads that no event has taken, and return them."""
        statement = """UPDATE files SET delete_at = 0 WHERE +delete_at IS NOT NULL AND id IN {}
            RETURNING id"""
        return [file_id for (file_id,) in self._sql.rows_in(statement, ids)]

    def abandon_own(self) -> None:
        """Give up the uploads that this node had not finished when it last stopped."""
        self._sql.run(
            "UPDATE files SET delete_at = 0 WHERE delete_at > 0 AND node = ?", self._sql.node
        )

    def due(self, now: float, limit: int) -> list[str]:
        return self._sql.column("SELECT id FROM files WHERE delete_at <= ? LIMIT ?", now, limit)

    def remove(self, ids: Iterable[str]) -> None:
        self._sql.run_many("DELETE FROM files WHERE id = ?", [(file_id,) for file_id in ids])


class FileChunks(Tables):
    """The contents of files, in a shared database."""

    def add(self, file_id: str, number: int, content: bytes) -> None:
        self._sql.run("INSERT INTO file_chunks VALUES (?, ?, ?)", file_id, number, content)

    def get(self, file_id: str, number: int) -> bytes | None:
        query = "SELECT content FROM file_chunks WHERE file_id = ? AND number = ?"
        content: bytes | None = self._sql.value(query, file_id, number)
        return content

    def size(self, file_id: str) -> int:
        query = "SELECT sum(length(content)) FROM file_chunks WHERE file_id = ?"
        return int(self._sql.value(query, file_id) or 0)

    def delete(self, file_id: str, limit: int) -> int:
        return self._sql.run(
            """DELETE FROM file_chunks WHERE file_id = ?1 AND number IN (
                   SELECT number FROM file_chunks WHERE file_id = ?1 LIMIT ?2)""",
            file_id,
            limit,
        )
