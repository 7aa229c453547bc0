"""Reads that share a trip to the reading thread."""

import asyncio
import threading

import pytest

from daemon.model.bus import Bus
from daemon.model.clock import Clock
from daemon.model.errors import Unavailable
from daemon.store import open_sqlite
from daemon.store.batched_reads import BatchedReads


@pytest.fixture
async def store(tmp_path):
    async with open_sqlite(tmp_path / "tidings.db", Clock(), Bus()) as store:
        yield store


async def test_each_gets_its_own_answer_and_a_request_need_not_wait_for_them_all(store):
    reads, done, request_served = BatchedReads(store), [], threading.Event()

    def noting(name):
        def work(tx):
            # The many hold their thread, so the order does not depend on which thread is quicker.
            if name != "request":
                request_served.wait(10)
            done.append(name)
            request_served.set()
            return name

        return work

    many = [reads.read(noting(number)) for number in range(1000)]

    answers = await asyncio.gather(*many, store.read(noting("request")))

    assert answers == [*range(1000), "request"]
    assert done.index("request") == 0


async def test_a_reader_that_has_gone_takes_nobody_along(store):
    reads = BatchedReads(store)
    gone, staying = (asyncio.create_task(reads.read(lambda tx: 7)) for _ in range(2))
    await asyncio.sleep(0)

    gone.cancel()

    assert await staying == 7


async def test_an_outage_reaches_the_whole_group_and_later_reads_work(store):
    def away(tx):
        raise Unavailable("the database is away")

    reads = BatchedReads(store)

    errors = await asyncio.gather(reads.read(away), reads.read(id), return_exceptions=True)
    await store.write(lambda tx: tx.installation.count("later"))

    assert [type(error) for error in errors] == [Unavailable, Unavailable]
    assert await reads.read(lambda tx: tx.installation.counters()) == {"later": 1}
