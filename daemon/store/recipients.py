"""Recipients. Profile and own choices are kept apart, so that neither undoes the other."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import from_json

from daemon.model.bare_address import ADDRESS_KIND, BareAddress, is_bare
from daemon.model.bus import HOLDS
from daemon.model.delivery import Delivery
from daemon.model.quiet_hours import PERSONAL_DIGEST
from daemon.model.recipient import Recipient
from daemon.model.search import fold
from daemon.store.sql import Tables, dump, marks

# Inside a JSON string the quotes would be escaped.
IS_ACTIVE = """instr(profile, '"active":false') = 0"""
_BYTES_AT_ONCE = 1_000_000
_ROWS_AT_ONCE = 500
_TEXT = "id || profile || chosen"
_SELECT = """SELECT tenant, id, profile, chosen, from_config,
    (SELECT timezone FROM tenants WHERE tenants.id = recipients.tenant) FROM recipients"""


class Profile(NamedTuple):
    """What the config or the application says of someone."""

    fields: Mapping[str, Any]
    from_config: bool = False


class Recipients(Tables):
    def get(self, tenant: str, recipient_id: str) -> Recipient | None:
        """Return a stored person."""
        return next((_recipient(*row) for row in self._rows(tenant, [recipient_id])), None)

    def of_delivery(self, delivery: Delivery) -> Recipient | None:
        return self.get_many(delivery.tenant, [delivery.recipient]).get(delivery.recipient)

    def get_many(self, tenant: str, ids: Collection[str]) -> dict[str, Recipient]:
        """Return those who exist. A bare address always does, though it has no row."""
        return {row[1]: _recipient(*row) for row in self._rows(tenant, ids)} | _bare(tenant, ids)

    def get_some(self, tenant: str, ids: Collection[str]) -> tuple[dict[str, Recipient], str]:
        """Return as many as may be loaded at once, by their ids, and the first that is left out."""
        people, size = _bare(tenant, ids), 0
        for row in sorted(self._rows(tenant, ids)):
            if size > _BYTES_AT_ONCE:
                return people, row[1]
            people[row[1]], size = _recipient(*row), size + len(row[2]) + len(row[3])
        return people, ""

    def existing(self, tenant: str, ids: Collection[str]) -> set[str]:
        query = "SELECT id FROM recipients WHERE tenant = ? AND id IN {}"
        return {name for (name,) in self._sql.rows_in(query, ids, tenant)}.union(
            filter(is_bare, ids)
        )

    def naming(self, tenant: str, text: str, limit: int) -> list[Recipient]:
        """Return people who may have this address. It reads all of the tenant's."""
        query = (
            f"{_SELECT} WHERE tenant = ? AND instr(profile || chosen, ?) > 0 ORDER BY id LIMIT ?"
        )
        return [_recipient(*row) for row in self._sql.rows(query, tenant, dump(text), limit)]

    def ids(self, tenant: str) -> list[str]:
        return self._sql.column("SELECT id FROM recipients WHERE tenant = ?", tenant)

    def page(self, tenant: str, after: str, limit: int) -> list[Recipient]:
        rows = self._sql.rows(
            f"{_SELECT} WHERE tenant = ? AND id > ? ORDER BY id LIMIT ?", tenant, after, limit
        )
        return [_recipient(*row) for row in rows]

    def matching(self, tenant: str | None, terms: Sequence[str]) -> Iterator[Recipient]:
        """Yield the people, by id, who have all terms anywhere in their row. It reads them all."""
        # The database can tell only of a row that is all ASCII that it lacks the longest term.
        query = f"""{_SELECT} WHERE (tenant, id) > (?1, ?2) AND coalesce(tenant = ?3, TRUE)
            AND (instr(lower({_TEXT}), ?4) > 0 OR length({_TEXT}) < length(CAST({_TEXT} AS BLOB)))
            ORDER BY tenant, id LIMIT {_ROWS_AT_ONCE}"""
        after = (tenant or "", "")
        while rows := self._sql.rows(query, *after, tenant, max(terms, key=len, default="")):
            for row in rows:
                if all(map(fold(" ".join(row[1:4])).__contains__, terms)):
                    yield _recipient(*row)
            after = rows[-1][:2]

    def profiles(self, tenant: str, ids: Collection[str]) -> dict[str, Profile]:
        return {row[1]: Profile(_fields(row[2]), bool(row[4])) for row in self._rows(tenant, ids)}

    def chosen(self, tenant: str, recipient_id: str) -> dict[str, Any]:
        return self._json("chosen", tenant, recipient_id)

    def save_profiles(self, tenant: str, profiles: Mapping[str, Profile]) -> None:
        self._sql.insert(
            """INSERT INTO recipients (tenant, id, profile, from_config) VALUES {}
               ON CONFLICT (tenant, id) DO UPDATE
               SET profile = excluded.profile, from_config = excluded.from_config""",
            [
                (tenant, name, _stored(fields), int(from_config))
                for name, (fields, from_config) in profiles.items()
            ],
        )
        self.reconsider_waits(tenant, profiles)

    def choose(self, tenant: str, recipient_id: str, choices: Mapping[str, Any]) -> None:
        """Set fields as the person's own choice. `None` goes back to the profile's value."""
        chosen = _without_nulls({**self.chosen(tenant, recipient_id), **choices})
        self._sql.run(
            "UPDATE recipients SET chosen = ? WHERE tenant = ? AND id = ?",
            dump(chosen),
            tenant,
            recipient_id,
        )
        self.reconsider_waits(tenant, [recipient_id])

    def configured(self) -> dict[tuple[str, str], dict[str, Any]]:
        rows = self._sql.rows("SELECT tenant, id, profile FROM recipients WHERE from_config = 1")
        return {(tenant, name): _fields(profile) for tenant, name, profile in rows}

    def languages_outside_the_config(self) -> dict[str, int]:
        """Count the active people by the language that they or the API set. It reads them all."""
        marker = '"language":"'
        query = f"""SELECT substr(rest, 1, instr(rest, '"') - 1), count(*) FROM (
            SELECT substr(fields, instr(fields, '{marker}') + {len(marker)}, 40) AS rest FROM (
                SELECT chosen || CASE WHEN from_config = 0 THEN profile ELSE '' END AS fields
                FROM recipients WHERE {IS_ACTIVE}) AS people
            WHERE instr(fields, '{marker}') > 0) AS languages GROUP BY 1"""
        return dict(self._sql.rows(query))

    def reconsider_waits(self, tenant: str, ids: Collection[str] | None = None) -> None:
        """Make due what waits for these people's settings, or anyone's. It may be held again."""
        theirs = "" if ids is None else f"AND recipient IN {marks(ids)}"
        statement = f"""UPDATE holds SET release_at = 0, due_at = 0
            WHERE tenant = ? {theirs} AND digest_key = ?"""
        if self._sql.run(statement, tenant, *ids or (), PERSONAL_DIGEST):
            self._sql.announce(HOLDS)

    def _rows(self, tenant: str, ids: Collection[str]) -> list[Any]:
        return self._sql.rows_in(f"{_SELECT} WHERE tenant = ? AND id IN {{}}", ids, tenant)

    def _json(self, column: str, tenant: str, recipient_id: str) -> dict[str, Any]:
        query = f"SELECT {column} FROM recipients WHERE tenant = ? AND id = ?"
        return _fields(self._sql.value(query, tenant, recipient_id) or "{}")


def _without_nulls(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _stored(fields: Mapping[str, Any]) -> str:
    """Return a profile as JSON. Attributes are a string in it, or queries would take their keys."""
    attributes = fields.get("attributes")
    return dump(_without_nulls({**fields, "attributes": dump(attributes) if attributes else None}))


def _parsed(stored: str) -> dict[str, Any]:
    fields = dict(from_json(stored))
    if "attributes" in fields:
        fields["attributes"] = from_json(fields["attributes"])
    return fields


def _bare(tenant: str, names: Collection[str]) -> dict[str, Recipient]:
    addresses = {name: BareAddress.of(name) for name in names if is_bare(name)}
    return {
        name: Recipient(tenant, name, language=language, addresses={ADDRESS_KIND: email})
        for name, (email, language) in addresses.items()
    }


def _recipient(
    tenant: str, name: str, profile: str, chosen: str, from_config: int, zone: str | None
) -> Recipient:
    try:
        fields = _parsed(profile)
        if chosen != "{}":
            own = from_json(chosen)
            fields |= own | {"addresses": fields.get("addresses", {}) | own.get("addresses", {})}
        return Recipient(
            tenant, name, tenant_timezone=zone, from_config=bool(from_config), **fields
        )
    except (ValueError, TypeError, AttributeError):
        return Recipient(tenant, name, from_config=bool(from_config), is_unreadable=True)


def _fields(stored: str) -> dict[str, Any]:
    """Parse a profile in order to change it. One that cannot be read is replaced."""
    try:
        return _parsed(stored)
    except (ValueError, TypeError):
        return {}
