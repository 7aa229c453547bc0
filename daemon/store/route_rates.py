"""How many events each throttled route has taken in its current period."""

from daemon.store.sql import Tables


class RouteRates(Tables):
    def current(self, tenant: str, route: str, now: float) -> tuple[int, float] | None:
        """Return the count so far, and when the period ends."""
        query = (
            "SELECT events, ends_at FROM route_rates WHERE tenant = ? AND route = ? AND ends_at > ?"
        )
        found: tuple[int, float] | None = self._sql.row(query, tenant, route, now)
        return found

    def save(self, tenant: str, route: str, events: int, ends_at: float) -> None:
        self._sql.run(
            """INSERT INTO route_rates VALUES (?, ?, ?, ?) ON CONFLICT (tenant, route)
               DO UPDATE SET events = excluded.events, ends_at = excluded.ends_at""",
            tenant,
            route,
            events,
            ends_at,
        )
