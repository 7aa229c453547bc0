"""The statements that remove a person from every table."""

import json
from collections.abc import Collection, Iterable

from daemon.model.bare_address import BARE_NAMES, BareAddress
from daemon.model.bus import inbox_topic
from daemon.model.delivery import Delivery
from daemon.store.blocked_addresses import BlockedAddresses
from daemon.store.deliveries import COLUMNS, read
from daemon.store.expansions import load_targets
from daemon.store.lookup import Lookup
from daemon.store.search import SearchIndex
from daemon.store.sql import Tables, dump

MUST_SCRUB = "must_scrub"
"""A row of `installation`, from a deletion until its bytes have left SQLite's files."""

_THEIRS = "tenant = ?1 AND recipient = ?2"
_DELIVERIES = f"deliveries WHERE {_THEIRS} AND recipient != ''"
_IN_USE = """SELECT 1 WHERE EXISTS (SELECT 1 FROM inbox WHERE event_id = ?1)
    OR EXISTS (SELECT 1 FROM deliveries WHERE event_id = ?1
               AND coalesce(reason, '') NOT IN ('unknown_recipient', 'actor'))"""
_DELETE_ALERTS = """DELETE FROM alerts WHERE thread = ?1
    AND NOT EXISTS (SELECT 1 FROM events WHERE thread = ?1)"""


class Erasure(Tables):
    def events_naming(self, tenant: str, recipient: str) -> list[int]:
        """Return the events that may name the person. This reads the whole table."""
        query = """SELECT id FROM events
            WHERE +tenant = ? AND (instr(document, ?) > 0 OR acknowledged_by = ?)"""
        return self._sql.column(query, tenant, dump(recipient), recipient)

    def bare_names(self, tenant: str, addresses: Collection[str]) -> list[str]:
        """Return the names of these addresses as bare ones, in any language or letter case."""
        wanted = {address.lower() for address in addresses}
        # Feedback may outlast history.
        names = {
            name
            for table in ("deliveries", "feedback")
            for name in self._sql.column(
                f"""SELECT DISTINCT recipient FROM {table}
                    WHERE tenant = ? AND recipient != '' AND recipient >= ? AND recipient < ?""",
                *(tenant, *BARE_NAMES),
            )
        }
        return sorted(name for name in names if BareAddress.of(name).email.lower() in wanted)

    def events_reaching(self, tenant: str, recipient: str) -> set[int]:
        # One part for each of the inbox's indexes.
        parts = ("hidden = 0 AND archive_id IS NULL", "hidden = 0 AND archive_id IS NOT NULL")
        sources = [_DELIVERIES, *(f"inbox WHERE {_THEIRS} AND {p}" for p in (*parts, "hidden = 1"))]
        query = " UNION ".join(f"SELECT event_id FROM {source}" for source in sources)
        return set(self._sql.column(query, tenant, recipient))

    def events_by(self, tenant: str, actor: str) -> list[int]:
        return self._sql.column(
            "SELECT id FROM events WHERE tenant = ? AND actor = ?", tenant, actor
        )

    def unsent_deliveries(self, tenant: str, recipient: str, up_to: int) -> list[Delivery]:
        query = f"""SELECT {COLUMNS} FROM deliveries d
            JOIN deliveries shown ON shown.id = coalesce(d.digest_id, d.id)
            WHERE d.tenant = ? AND d.recipient = ? AND d.recipient != '' AND d.is_digest = 0
            AND d.event_id <= ? AND shown.status IN ('held', 'queued') AND NOT EXISTS (
                SELECT 1 FROM queue WHERE delivery_id = shown.id AND claim IS NOT NULL)"""
        return read(self._sql.rows(query, tenant, recipient, up_to))

    def delete_from_events(self, tenant: str, recipient: str, ids: Collection[int]) -> set[int]:
        """Delete the person's rows of these, their oldest events. Returns those that had any."""
        theirs, values = f"{_DELIVERIES} AND event_id <= ?3", (tenant, recipient, max(ids))
        reached = set(self._sql.column(f"SELECT event_id FROM {theirs}", *values))
        # Their deliveries name most of their addresses, but may have left history.
        self._forget(
            tenant,
            recipient,
            filter(None, self._sql.column(f"SELECT DISTINCT address FROM {theirs}", *values)),
        )
        for statement in (
            f"DELETE FROM queue WHERE delivery_id IN (SELECT id FROM {theirs})",
            f"DELETE FROM holds WHERE delivery_id IN (SELECT id FROM {theirs})",
            f"DELETE FROM {theirs}",
        ):
            self._sql.run(statement, *values)
        rows = [(tenant, recipient, event_id) for event_id in ids]
        statement = """UPDATE events SET acknowledged_by = NULL
            WHERE +tenant = ? AND acknowledged_by = ? AND id = ?"""
        self._sql.run_many(statement, rows)
        # A template may have put their name into its words.
        statement = """UPDATE events SET actor = NULL, words = '', is_indexed = 0
            WHERE +tenant = ? AND +actor = ? AND id = ?"""
        if self._sql.run_many(statement, rows):
            SearchIndex(self._sql).wake()
        statement = """DELETE FROM inbox WHERE +tenant = ? AND recipient = ? AND event_id IN {}
            RETURNING event_id"""
        return reached.union(*self._sql.rows_in(statement, ids, tenant, recipient))

    def delete_person(self, tenant: str, recipient: str, addresses: Collection[str]) -> None:
        """Delete the person with the rows that belong to no event."""
        self._forget(tenant, recipient, addresses)
        for statement in (
            f"DELETE FROM inbox_counts WHERE {_THEIRS}",
            f"DELETE FROM devices WHERE {_THEIRS}",
            f"DELETE FROM access_tokens WHERE {_THEIRS}",
            f"DELETE FROM unsubscriptions WHERE {_THEIRS}",
            f"UPDATE audit_log SET recipient = NULL WHERE {_THEIRS}",
            "DELETE FROM memberships WHERE tenant = ? AND is_group = 0 AND member = ?",
            "DELETE FROM recipients WHERE tenant = ? AND id = ?",
        ):
            self._sql.run(statement, tenant, recipient)
        Lookup(self._sql).blank_changes()
        self._sql.run("INSERT INTO installation VALUES (?, '') ON CONFLICT DO NOTHING", MUST_SCRUB)
        self._sql.announce(inbox_topic(tenant, recipient))

    def _forget(self, tenant: str, recipient: str, addresses: Iterable[str]) -> None:
        """Delete what is known of their addresses, unless it keeps mail from somebody else's."""
        blocks = BlockedAddresses(self._sql)
        tenants_having = """SELECT DISTINCT tenant FROM recipients
            WHERE instr(lower(profile || chosen), lower(?)) > 0 AND NOT (tenant = ? AND id = ?)"""
        for address in addresses:
            is_noted = self._sql.value("SELECT 1 FROM addresses WHERE address = ?", address)
            if is_noted or blocks.among(tenant, [address]):
                tenants = self._sql.column(tenants_having, dump(address), tenant, recipient)
                if tenant not in tenants:
                    blocks.remove(tenant, [address])
                if not tenants:
                    self._sql.run("DELETE FROM addresses WHERE address = ?", address)
            self._sql.run("DELETE FROM waits WHERE scope = 'address' AND name = ?", address)

    def remove_from_audience(self, event_id: int, recipient: str) -> bool:
        """Take the name out of an event's `to`, and return whether it was there."""
        stored = self._sql.value("SELECT document FROM events WHERE id = ?", event_id)
        if dump(recipient) not in (stored or ""):
            return False
        document = json.loads(stored)
        named = [key for key in ("to", "unknown") if recipient in document.get(key, ())]
        for key in named:
            document[key] = [name for name in document[key] if name != recipient]
        if named:
            self._sql.run("UPDATE events SET document = ? WHERE id = ?", dump(document), event_id)
        return bool(named)

    def remove_from_targets(self, tenant: str, recipient: str) -> set[int]:
        """Take the name out of expansions and steps, and return the events that this concerns."""
        events = set()
        for table, key in (("expansions", "id"), ("escalations", "number")):
            query = f"""SELECT event_id, {key}, targets FROM {table}
                WHERE tenant = ? AND instr(targets, ?) > 0"""
            for event_id, number, stored in self._sql.rows(query, tenant, dump(recipient)):
                targets = [
                    t._replace(to=t.to and tuple(name for name in t.to if name != recipient))
                    for t in load_targets(stored)
                ]
                statement = f"UPDATE {table} SET targets = ? WHERE event_id = ? AND {key} = ?"
                self._sql.run(statement, dump(targets), event_id, number)
                events.add(event_id)
        return events

    def delete_event_if_unused(self, event_id: int) -> None:
        """Delete an event that has reached nobody else, and is on its way to nobody else."""
        pending = self._sql.column(
            """SELECT targets FROM expansions WHERE event_id = ?1 UNION ALL
               SELECT targets FROM escalations WHERE event_id = ?1 AND state = 'waiting'""",
            event_id,
        )
        if any(target.to != () for stored in pending for target in load_targets(stored)):
            return
        if not self._sql.value(_IN_USE, event_id):
            for table in ("deliveries", "expansions", "escalations", "sensitive_contents"):
                self._sql.run(f"DELETE FROM {table} WHERE event_id = ?", event_id)
            thread = self._sql.value("DELETE FROM events WHERE id = ? RETURNING thread", event_id)
            if thread:
                # The event that shows how its question ended is a copy, which names nobody.
                query = "SELECT id FROM events WHERE thread = ? AND update_kind = 'closed'"
                for copy_id in self._sql.column(query, thread):
                    self.delete_event_if_unused(copy_id)
                self._sql.run(_DELETE_ALERTS, thread)
