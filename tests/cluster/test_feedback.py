"""The feedback log with two nodes."""

import asyncio

from daemon.testing.webhook import WebhookStandIn
from tests.cluster.test_rules import settle
from tests.support.site import eventually

EVENT = {"title": "Hi", "to": "ana", "channels": "inbox"}
PEOPLE = {"ana": {}}


async def test_a_poller_that_takes_turns_between_busy_nodes_misses_nothing(nodes):
    async with nodes[0].run(recipients=PEOPLE) as one, nodes[1].run(recipients=PEOPLE) as two:
        sending = asyncio.gather(*(node.publish(**EVENT) for node in (one, two) * 60))
        seen, cursor, turn, was_over = [], "", 0, False
        while not was_over:
            turn, was_over = turn + 1, sending.done()
            page = await (one, two)[turn % 2].get(f"/v1/feedback?limit=1000&after={cursor}")
            seen += [each["data"]["event_id"] for each in page["items"]]
            cursor = page["next_cursor"]
        assert seen == sorted(await sending)


async def test_one_node_posts_and_the_other_takes_over(nodes):
    async with WebhookStandIn(signed=True) as app:
        table = {name: app.settings[name] for name in ("url", "secret")}
        config = {"recipients": PEOPLE, "feedback": {"app": table}}
        async with nodes[0].run(**config) as one:
            first = await one.send(**EVENT)
        async with nodes[1].run(**config) as two, nodes[0].run(**config) as one:
            events = [first, *[await node.publish(**EVENT) for node in (one, two) * 5]]
            await eventually(lambda: len(app.received) >= len(events))
            await settle(one, two)
        assert [each.json["data"]["event_id"] for each in app.received] == events
