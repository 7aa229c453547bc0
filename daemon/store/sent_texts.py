"""The texts that went out. Triggers delete each with the last delivery that names it."""

from collections.abc import Collection, Iterable

from daemon.model.bus import INBOX_TEXTS
from daemon.model.delivery import OWN_TEXT, PENDING_TEXT, SentText
from daemon.store.recipients import Recipients
from daemon.store.sql import Tables, marks


class SentTexts(Tables):
    def add(self, tenant: str, texts: Iterable[SentText]) -> None:
        """Store those that are new, unless they name an actor who has been erased meanwhile."""
        new = {text.id: text for text in texts if text.id != OWN_TEXT}
        for text_id in self.sizes(new):
            del new[text_id]
        actors = Recipients(self._sql).existing(tenant, {a for t in new.values() for a in t.actors})
        for text in (text for text in new.values() if actors.issuperset(text.actors)):
            self._sql.run(
                "INSERT INTO sent_texts (id, title, link, body, size) VALUES (?, ?, ?, ?, ?)",
                *text[:4],
                sum(len(part or "") for part in text[:4]),
            )
            rows = [(tenant, actor, text.id) for actor in text.actors]
            self._sql.insert("INSERT INTO sent_text_actors VALUES {}", rows)

    def get_many(self, ids: Collection[str]) -> list[SentText]:
        query = "SELECT id, title, link, body FROM sent_texts WHERE id IN {}"
        return [SentText(*row) for row in self._sql.rows_in(query, ids)]

    def titles(self, ids: Collection[str]) -> list[str]:
        return [
            row[0] for row in self._sql.rows_in("SELECT title FROM sent_texts WHERE id IN {}", ids)
        ]

    def sizes(self, ids: Collection[str]) -> dict[str, int]:
        return dict(self._sql.rows_in("SELECT id, size FROM sent_texts WHERE id IN {}", ids))

    def delete_naming(self, tenant: str, actor: str, limit: int = 2**62) -> int:
        statement = """DELETE FROM sent_texts WHERE id IN (
            SELECT text_id FROM sent_text_actors WHERE tenant = ? AND actor = ? LIMIT ?)"""
        return self._sql.run(statement, tenant, actor, limit)

    def wake(self) -> None:
        self._sql.announce(INBOX_TEXTS)

    def pending(self, limit: int) -> list[int]:
        """Return the inbox deliveries whose text has yet to be rendered."""
        query = f"SELECT id FROM deliveries WHERE text_id = '{PENDING_TEXT}' AND text_id != ''"
        return self._sql.column(f"{query} LIMIT ?", limit)

    def fill_pending(self, ids: Collection[int], language: str | None, text_id: str | None) -> int:
        statement = f"""UPDATE deliveries SET language = ?, text_id = ?
            WHERE id IN {marks(ids)} AND +text_id = ?"""
        return self._sql.run(statement, language, text_id, *ids, PENDING_TEXT)
