from tests.support.postgres import Postgres
from tests.support.site import Site


async def test_the_status_line_tells_of_a_database_that_is_away(tmp_path):
    """It is first read just after the start, where an exception would end the daemon."""
    with Postgres(durable=False) as postgres:
        async with Site(tmp_path, postgres.new_url()).run() as daemon:
            postgres.stop()
            assert (await daemon.services.status.line()).startswith("the database cannot be read")
