"""Which statements PostgreSQL may keep a plan for."""

from contextlib import closing

import pytest

from daemon.model.clock import Clock
from daemon.store.ids import Ids
from daemon.store.postgresql.connection import PostgresSql, connection_settings
from daemon.store.sql import marks


@pytest.mark.parametrize(("length", "plans_kept"), [(8, 1), (500, 0)])
def test_a_long_list_is_planned_afresh_each_time(postgres, length, plans_kept):
    names = [f"p{number}" for number in range(length)]
    settings = connection_settings(postgres.new_url())
    with closing(PostgresSql(settings, Ids(Clock(), 0), "node", 30)) as sql:
        sql.begin("CREATE TABLE people (id TEXT); INSERT INTO people VALUES ('p1'); SELECT 1")

        for _ in range(20):
            assert sql.column(f"SELECT id FROM people WHERE id IN {marks(names)}", *names) == ["p1"]

        assert sql.value("SELECT count(*) FROM pg_prepared_statements") == plans_kept
