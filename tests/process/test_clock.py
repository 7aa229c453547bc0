"""The real process, on a wall clock that is set while it is down."""

from benchmarks.soak.nodes import Node
from daemon.testing.faults import Fault
from tests.support.site import ADMIN_TOKEN, Api, eventually


async def test_a_retry_does_not_wait_for_a_clock_that_was_set_back(tmp_path, world):
    keys = {"admin": {"token": ADMIN_TOKEN, "role": "admin"}}
    node = Node(tmp_path, world.config | {"keys": keys, "retry": {"first": "3s"}}, {})
    world.tg.fault = Fault.FAIL
    async with node:
        api = Api(node.url)
        async with api.http:
            await api.publish("Hello", to=["ana"], channels=["tg"])
        await world.tg.wait_for(calls=1)
    world.tg.fault, node.clock_offset[0] = None, -86400
    async with node:
        await eventually(lambda: world.tg.received)
    assert [chat.text for chat in world.tg.received] == ["Hello"]
