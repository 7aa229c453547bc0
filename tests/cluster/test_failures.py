"""Real nodes that die or freeze, and a database that goes away."""

import os
import signal

import psycopg
import pytest

from daemon.model.errors import CannotStart
from daemon.store.postgresql.schema import TAKE_WRITE_LOCK
from daemon.testing.faults import Fault
from daemon.testing.webhook import WebhookStandIn
from tests.support.postgres import PASSWORD, Postgres
from tests.support.site import Site, eventually


@pytest.fixture
async def hook():
    async with WebhookStandIn() as stand_in:
        yield stand_in


def config(hook, **channel):
    channels = {"hook": hook.settings | channel}
    return {"server": {"lease": "2s"}, "channels": channels, "routes": [{"types": ["job"]}]}


async def outcomes(node, event):
    [delivery] = await node.deliveries(event)
    return delivery["status"] == "sent" and [each["outcome"] for each in delivery["attempts"]]


async def test_a_lease_is_renewed_while_a_send_runs_and_taken_over_after_a_kill(nodes, hook):
    hook.fault = Fault.HANG
    async with nodes[0].spawn(**config(hook)) as one:
        event = await one.publish("Hello", type="job")
        await eventually(lambda: hook.requests)
        hook.fault = None
        [(first_end,)] = nodes[0].query("SELECT lease_until FROM queue")
        async with nodes[1].spawn(**config(hook)) as two:
            await eventually(
                lambda: nodes[0].query(f"SELECT FROM queue WHERE lease_until > {first_end + 3}")
            )
            assert hook.requests == 1
            await one.process.stop(signal.SIGKILL)
            assert await eventually(lambda: outcomes(two, event)) == ["interrupted", "sent"]


async def test_a_frozen_node_that_wakes_late_overwrites_nothing(nodes, hook):
    hook.fault = Fault.HANG
    async with nodes[0].spawn(**config(hook, timeout="2s", retry={"attempts": 1})) as one:
        event = await one.publish("Hello", type="job")
        await eventually(lambda: hook.requests)
        one.process.send_signal(signal.SIGSTOP)
        hook.fault = None
        async with nodes[1].spawn(**config(hook)) as two:
            await eventually(lambda: outcomes(two, event))
            one.process.send_signal(signal.SIGCONT)
            await eventually(lambda: any("attempt ended" in line for line in one.process.log))
            later = await one.publish("Later", type="job")
            await eventually(lambda: outcomes(one, later))
            assert await outcomes(two, event) == ["interrupted", "sent"]


async def test_a_node_that_stalls_with_the_write_lock_is_cut_off(nodes):
    async with nodes[0].run(server={"lease": "2s"}) as node:
        stalled = psycopg.connect(nodes[0].database)
        stalled.execute(TAKE_WRITE_LOCK)
        assert await node.publish("Hello")
        with pytest.raises(psycopg.OperationalError):
            stalled.execute("SELECT 1")
        stalled.close()


@pytest.mark.parametrize("how", ["stopped", "frozen"])
async def test_while_the_database_is_away_publishers_get_503_and_nothing_is_lost(
    tmp_path, hook, how
):
    def signal_all(number):
        for pid in frozen:
            os.kill(pid, number)

    with Postgres() as postgres:
        async with Site(tmp_path, postgres.new_url()).spawn(**config(hook)) as node:
            await node.post("/v1/channels/hook/pause")
            event = await node.publish("Before", type="job")
            frozen = postgres.process_ids() if how == "frozen" else []
            try:
                signal_all(signal.SIGSTOP) if frozen else postgres.stop()
                refused = await node.http.post("/v1/events", json={"title": "During"})
                assert refused.status_code == 503
            finally:
                signal_all(signal.SIGCONT) if frozen else postgres.start()

            async def is_healthy():
                return (await node.http.get("/healthz")).is_success

            await eventually(is_healthy)
            await node.post("/v1/channels/hook/resume")
            assert await eventually(lambda: outcomes(node, event)) == ["sent"]
    assert PASSWORD not in refused.text + "".join(node.process.log)


async def test_a_newer_schema_is_refused_untouched_also_by_a_running_node(nodes):
    async with nodes[0].run() as running:
        nodes[0].query("UPDATE schema_version SET version = 99 RETURNING version")
        refused = await running.http.post("/v1/events", json={"title": "Hello"})
        assert (refused.status_code, "upgrade this node" in refused.text) == (503, True)
    with pytest.raises(CannotStart, match="newer release"):
        await nodes[1].run().__aenter__()
    assert nodes[0].query("SELECT version, (SELECT count(*) FROM nodes) FROM schema_version") == [
        (99, 1)
    ]


async def test_a_wrong_password_is_named_and_not_shown(nodes):
    nodes[0].database = nodes[0].database.replace(PASSWORD, "wrong-pass-phrase")
    with pytest.raises(CannotStart, match=r"server\.database: .*authentication failed") as raised:
        await nodes[0].run().__aenter__()
    assert "wrong-pass-phrase" not in str(raised.value)
