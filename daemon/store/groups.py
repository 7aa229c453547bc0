"""Groups. One exists as far as it has members, and those may be groups, even in a circle.

`EVERYONE` has no rows: its people are the active recipients.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence

from daemon.model.recipient import EVERYONE, GROUP_PREFIX
from daemon.model.slices import slices
from daemon.store.recipients import IS_ACTIVE
from daemon.store.sql import Tables, marks

Member = tuple[int, str]
"""1 for a group or 0 for a person, and their name."""

_VALUES_A_QUERY = 400
# To save a sort, SQLite would rather go through all the tenant's memberships.
_PRIMARY_KEY = "sqlite_autoindex_memberships_1"
_EVERYONE = f"FROM recipients WHERE tenant = ? AND {IS_ACTIVE}"
_INSERT = "INSERT INTO memberships VALUES {} ON CONFLICT DO NOTHING"


class Groups(Tables):
    """Memberships. A `member` is written as in the API: `ana`, or `group:leads`."""

    def with_nested(
        self, tenant: str, groups: Collection[str], most: int = 2**31
    ) -> dict[str, set[str]]:
        """Return for each group itself and every group inside it.

        It stops once these sets hold more than `most` in all.
        """
        query = f"""SELECT group_id, member FROM memberships
            WHERE tenant = ? AND is_group = 1 AND group_id IN {{}} LIMIT {2 * most + 1}"""
        inner: dict[str, set[str]] = {}
        level = set(groups)
        while level and len(inner) <= most:
            inner |= {group: set() for group in level}
            edges = self._sql.rows_in(query, level, tenant)
            for group, member in edges:
                inner[group].add(member)
            level = {member for _, member in edges} - inner.keys()
        found: dict[str, set[str]] = {}
        for group in groups:
            found[group], unseen = {group}, [group]
            while unseen:
                unseen += (new := inner.get(unseen.pop(), set()) - found[group])
                found[group] |= new
            if (most := most - len(found[group])) < 0:
                break
        return found

    def with_members(self, tenant: str, groups: Collection[str]) -> set[str]:
        """Return those of the groups that have any member, or are built in."""
        found, names = {EVERYONE}.intersection(groups), list(groups)
        for some in slices(names, _VALUES_A_QUERY):
            query = f"""SELECT column1 FROM (VALUES {",".join(["(?)"] * len(some))}) AS named
                WHERE EXISTS (SELECT 1 FROM memberships WHERE tenant = ? AND group_id = column1)"""
            found.update(self._sql.column(query, *some, tenant))
        return found

    def containing(self, tenant: str, recipient: str) -> set[str]:
        """Return every group that the recipient is in, directly or through others."""
        found = {EVERYONE}
        unseen = [recipient, GROUP_PREFIX + EVERYONE]
        while unseen:
            outer = set(self.of_member(tenant, unseen.pop())) - found
            unseen += [GROUP_PREFIX + group for group in outer]
            found |= outer
        return found

    def people(
        self, tenant: str, groups: Collection[str], start: str, limit: int
    ) -> list[tuple[str, str]]:
        """Return the people directly in these groups, each with the group, from `start` on."""
        query = f"""SELECT member, group_id FROM memberships INDEXED BY {_PRIMARY_KEY}
            WHERE tenant = ? AND group_id IN {marks(groups)} AND is_group = 0 AND member >= ?
            ORDER BY member LIMIT ?"""
        rows = self._sql.rows(query, tenant, *groups, start, limit)
        if EVERYONE not in groups:
            return rows
        query = f"SELECT id, '{EVERYONE}' {_EVERYONE} AND id >= ? ORDER BY id LIMIT ?"
        return sorted(rows + self._sql.rows(query, tenant, start, limit))[:limit]

    def count_people(self, tenant: str, groups: Collection[str]) -> dict[str, int]:
        query = """SELECT group_id, count(*) FROM memberships
            WHERE tenant = ? AND is_group = 0 AND group_id IN {} GROUP BY group_id"""
        counts = dict(self._sql.rows_in(query, groups, tenant))
        if EVERYONE in groups:
            counts[EVERYONE] = self._sql.value(f"SELECT count(*) {_EVERYONE}", tenant)
        return counts

    def direct(self, tenant: str, recipients: Collection[str]) -> set[tuple[str, str]]:
        """Return each of these people with each group that they are directly in."""
        query = """SELECT member, group_id FROM memberships INDEXED BY memberships_by_member
            WHERE tenant = ? AND is_group = 0 AND member IN {}"""
        return set(self._sql.rows_in(query, recipients, tenant))

    def of_people(self, tenant: str, ids: Collection[str]) -> dict[str, dict[str, bool]]:
        """Return each one's direct groups, each with whether the config puts them there."""
        query = """SELECT member, group_id, from_config FROM memberships
            INDEXED BY memberships_by_member WHERE tenant = ? AND is_group = 0 AND member IN {}"""
        found: dict[str, dict[str, bool]] = {}
        for member, group, from_config in sorted(self._sql.rows_in(query, ids, tenant)):
            found.setdefault(member, {})[group] = bool(from_config)
        return found

    def names(self, tenant: str) -> list[str]:
        return self._sql.column(
            "SELECT DISTINCT group_id FROM memberships WHERE tenant = ?", tenant
        )

    def sizes(self, tenant: str, after: str, limit: int) -> dict[str, int]:
        """Return the next groups in the order of their names, each with its number of members."""
        query = """SELECT group_id, count(DISTINCT CASE WHEN is_group = 0 THEN member END)
                                  + count(DISTINCT CASE WHEN is_group = 1 THEN member END)
            FROM memberships WHERE tenant = ? AND group_id > ? GROUP BY 1 ORDER BY 1 LIMIT ?"""
        return dict(self._sql.rows(query, tenant, after, limit))

    def members(self, tenant: str, group: str, limit: int = 2**62) -> list[str]:
        if group == EVERYONE:
            return self._sql.column(f"SELECT id {_EVERYONE} ORDER BY id LIMIT ?", tenant, limit)
        rows = self._sql.rows(
            """SELECT DISTINCT is_group, member FROM memberships WHERE tenant = ? AND group_id = ?
               ORDER BY is_group, member LIMIT ?""",
            tenant,
            group,
            limit,
        )
        return [GROUP_PREFIX + member if is_group else member for is_group, member in rows]

    def of_member(self, tenant: str, member: str) -> list[str]:
        groups = self._sql.column(
            """SELECT group_id FROM memberships INDEXED BY memberships_by_member
               WHERE tenant = ? AND is_group = ? AND member = ?""",
            tenant,
            *split_member(member),
        )
        return sorted(set(groups))

    def add(self, tenant: str, group: str, members: Iterable[str]) -> None:
        self._sql.insert(_INSERT, [(tenant, group, *split_member(member), 0) for member in members])

    def remove(self, tenant: str, group: str, member: str) -> None:
        """Remove a member. What the config says stays, here and in the two methods below."""
        self._sql.run(
            """DELETE FROM memberships WHERE tenant = ? AND group_id = ?
               AND is_group = ? AND member = ? AND from_config = 0""",
            tenant,
            group,
            *split_member(member),
        )

    def replace_some(
        self, tenant: str, group: str, wanted: Sequence[Member], after: Member, limit: int
    ) -> Member | None:
        """Make the next members past `after` those of the sorted `wanted`.

        Returns the last that it has seen to, or `None` at the end.
        """
        of_group = "FROM memberships WHERE tenant = ? AND group_id = ? AND +from_config = 0"
        stored = self._sql.rows(
            f"""SELECT is_group, member {of_group} AND (is_group, member) > (?, ?)
                ORDER BY is_group, member LIMIT ?""",
            tenant,
            group,
            *after,
            limit,
        )
        new = wanted[(start := bisect_right(wanted, after)) : start + limit]
        last: Member | None = min((s[-1] for s in (stored, new) if len(s) == limit), default=None)
        old_ones, new_ones = ({m for m in s if last is None or m <= last} for s in (stored, new))
        self._sql.run_many(
            f"DELETE {of_group} AND is_group = ? AND member = ?",
            [(tenant, group, *member) for member in old_ones - new_ones],
        )
        self._sql.insert(_INSERT, [(tenant, group, *m, 0) for m in sorted(new_ones - old_ones)])
        return last

    def set_groups_of(self, tenant: str, groups: Mapping[str, Collection[str]]) -> None:
        """Replace the groups of these recipients."""
        self._sql.run(
            f"""DELETE FROM memberships INDEXED BY memberships_by_member WHERE tenant = ?
                AND is_group = 0 AND member IN {marks(groups)} AND from_config = 0""",
            tenant,
            *groups,
        )
        rows = [(tenant, group, 0, name, 0) for name in groups for group in groups[name]]
        self._sql.insert(_INSERT, rows)

    def replace_configured(self, memberships: Iterable[tuple[str, str, str]]) -> None:
        """Replace the config's memberships, each a tenant, a group and a member."""
        self._sql.run("DELETE FROM memberships WHERE from_config = 1")
        self._sql.insert(
            _INSERT,
            [(tenant, group, *split_member(member), 1) for tenant, group, member in memberships],
        )


def split_member(member: str) -> Member:
    return int(member.startswith(GROUP_PREFIX)), member.removeprefix(GROUP_PREFIX)
