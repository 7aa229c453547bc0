"""Groups. One exists as far as it has members, and those may be groups, even in a circle."""

from collections.abc import Collection, Iterable, Mapping

from daemon.model.recipient import GROUP_PREFIX
from daemon.store.sql import Tables, marks

_INSERT = "INSERT INTO memberships VALUES {} ON CONFLICT DO NOTHING"


class Groups(Tables):
    """Memberships. A `member` is written as in the API: `ana`, or `group:leads`."""

    def with_nested(self, tenant: str, group: str) -> set[str]:
        """Return the group and every group inside it."""
        found, unseen = {group}, [group]
        while unseen:
            inner = self._sql.column(
                "SELECT member FROM memberships WHERE tenant = ? AND group_id = ? AND is_group = 1",
                tenant,
                unseen.pop(),
            )
            unseen += set(inner) - found
            found.update(inner)
        return found

    def containing(self, tenant: str, recipient: str) -> set[str]:
        """Return every group that the recipient is in, directly or through others."""
        found: set[str] = set()
        unseen = [recipient]
        while unseen:
            outer = set(self.of_member(tenant, unseen.pop())) - found
            unseen += [GROUP_PREFIX + group for group in outer]
            found |= outer
        return found

    def people(self, tenant: str, group: str, after: str, limit: int) -> list[str]:
        """Return the next direct members that are people, in the order of their ids."""
        return self._sql.column(
            """SELECT DISTINCT member FROM memberships
               WHERE tenant = ? AND group_id = ? AND is_group = 0 AND member > ?
               ORDER BY member LIMIT ?""",
            tenant,
            group,
            after,
            limit,
        )

    def direct(self, tenant: str, recipients: Collection[str]) -> set[tuple[str, str]]:
        """Return each of these people with each group that they are directly in."""
        query = """SELECT member, group_id FROM memberships INDEXED BY memberships_by_member
            WHERE tenant = ? AND is_group = 0 AND member IN {}"""
        return set(self._sql.rows_in(query, recipients, tenant))

    def has_members(self, tenant: str, group: str) -> bool:
        query = "SELECT 1 FROM memberships WHERE tenant = ? AND group_id = ? LIMIT 1"
        return bool(self._sql.value(query, tenant, group))

    def members(self, tenant: str, group: str) -> list[str]:
        rows = self._sql.rows(
            """SELECT DISTINCT is_group, member FROM memberships WHERE tenant = ? AND group_id = ?
               ORDER BY is_group, member""",
            tenant,
            group,
        )
        return [GROUP_PREFIX + member if is_group else member for is_group, member in rows]

    def of_member(self, tenant: str, member: str) -> list[str]:
        groups = self._sql.column(
            """SELECT group_id FROM memberships INDEXED BY memberships_by_member
               WHERE tenant = ? AND is_group = ? AND member = ?""",
            tenant,
            *_split(member),
        )
        return sorted(set(groups))

    def add(self, tenant: str, group: str, members: Iterable[str]) -> None:
        self._sql.insert(_INSERT, [(tenant, group, *_split(member), 0) for member in members])

    def remove(self, tenant: str, group: str, member: str) -> None:
        """Remove a member. What the config says stays, here and in the two methods below."""
        self._sql.run(
            """DELETE FROM memberships WHERE tenant = ? AND group_id = ?
               AND is_group = ? AND member = ? AND from_config = 0""",
            tenant,
            group,
            *_split(member),
        )

    def set_members(self, tenant: str, group: str, members: Iterable[str]) -> None:
        self._sql.run(
            "DELETE FROM memberships WHERE tenant = ? AND group_id = ? AND from_config = 0",
            tenant,
            group,
        )
        self.add(tenant, group, members)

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
            _INSERT, [(tenant, group, *_split(member), 1) for tenant, group, member in memberships]
        )


def _split(member: str) -> tuple[int, str]:
    return int(member.startswith(GROUP_PREFIX)), member.removeprefix(GROUP_PREFIX)
