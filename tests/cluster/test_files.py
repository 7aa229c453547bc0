"""Files and questions across nodes, and on the move to PostgreSQL."""

import asyncio

from tests.cluster.test_migrate import migrate
from tests.questions.support import ask
from tests.support.files import files_of, inline, noise
from tests.support.scripted import scripted_with_files
from tests.support.site import bearer, eventually

FILES = {"a.bin": noise(700_000), "empty": b""}
INLINE = [inline(*file) for file in FILES.items()]
TABLES = {
    "channels": {"out": scripted_with_files()},
    "recipients": {"ana": {"addresses": {"out": "a"}}},
}


async def test_another_node_sends_and_serves_a_file(nodes, providers):
    async with nodes[0].run(**TABLES) as one:
        event = await one.send("T", to="ana", attachments=INLINE, send_at=one.clock.now() + 60)
    async with nodes[1].run(**TABLES) as two:
        await two.advance(60)
        assert (providers["out"].files, await files_of(two, event)) == ([FILES], FILES)


async def test_an_answer_on_one_node_ends_a_wait_on_another(nodes):
    async with nodes[0].run(**TABLES) as one, nodes[1].run(**TABLES) as two:
        path = f"/v1/events/{await ask(one, ['ana'])}/answer"
        waiting = asyncio.create_task(one.get(path, params={"wait": "5m"}))
        await eventually(lambda: one.services.answers._signals & one.clock.resting)
        session = bearer((await two.post("/v1/recipients/ana/sessions"))["token"])
        await two.post(path, {"answer": "no"}, headers=session)
        assert (await asyncio.wait_for(waiting, 30))["answer"] == "no"


async def test_files_move_to_postgresql(site, postgres, providers):
    async with site.run(**TABLES) as daemon:
        await daemon.send("T", to="ana", attachments=INLINE, send_at=daemon.clock.now() + 60)
    url = postgres.new_url()
    assert (await migrate(site, url))[0] == 0
    site.database = url
    async with site.run() as daemon:
        await daemon.advance(60)
    assert providers["out"].files == [FILES]
