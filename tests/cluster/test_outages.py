"""What a database that is away for a while must not be taken for."""

from daemon.testing.faults import Fault
from daemon.testing.webhook import WebhookStandIn
from tests.support.postgres import Postgres
from tests.support.site import Site, eventually


async def test_the_status_line_tells_of_a_database_that_is_away(tmp_path):
    """It is first read just after the start, where an exception would end the daemon."""
    with Postgres(durable=False) as postgres:
        async with Site(tmp_path, postgres.new_url()).run() as daemon:
            postgres.stop()
            assert (await daemon.services.status.line()).startswith("the database cannot be read")


async def test_a_reload_without_the_database_does_not_blame_the_config(tmp_path):
    with Postgres(durable=False) as postgres:
        async with Site(tmp_path, postgres.new_url()).run() as daemon:
            postgres.stop()
            assert (await daemon.http.post("/v1/reload")).status_code == 503


async def test_the_first_node_back_after_an_outage_leaves_the_others_their_claims(nodes):
    async with WebhookStandIn() as hook:
        hook.fault = Fault.HANG
        config = {"channels": {"hook": hook.settings}, "routes": [{"types": ["job"]}]}
        async with nodes[0].spawn(**config) as one:
            await one.publish("Hello", type="job")
            await eventually(lambda: hook.requests)
            async with nodes[1].run(**config) as two:
                claim = nodes[0].query("SELECT claim, node FROM queue")
                # As after an outage that was longer than the lease.
                nodes[0].query("UPDATE queue SET lease_until = 0 RETURNING 1")
                two.services.store.trouble = "the database cannot be written"
                await two.advance(1)
                assert nodes[0].query("SELECT claim, node FROM queue") == claim
                assert hook.requests == 1
