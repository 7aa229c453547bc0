"""What holds for one node holds across several."""

import asyncio
from contextlib import asynccontextmanager

import psycopg
import pytest

from daemon.channels import Outcome
from tests.support.scripted import FAULT, PROVIDERS, Scripted, scripted
from tests.support.site import bearer, eventually

ROUTES = [{"types": ["job"]}]


@pytest.fixture
def provider(providers):
    return providers["out"]


@pytest.fixture
def both(nodes):
    @asynccontextmanager
    async def start(tables=None, **channel):
        config = {"channels": {"out": scripted(to=["desk"], **channel)}, "routes": ROUTES}
        config |= tables or {}
        async with nodes[0].run(**config) as one, nodes[1].run(**config) as two:
            yield one, two

    return start


async def settle(*daemons):
    """What one node commits reaches the other a moment later, so wake them all by hand."""
    for _ in range(2):
        for daemon in daemons:
            daemon.services.store.bus.publish_all()
            await daemon.settle()


def jobs(count):
    return [{"title": str(number), "type": "job"} for number in range(count)]


async def test_a_node_is_woken_by_another_and_both_share_the_work(both, provider):
    provider.hanging = True
    async with both(concurrency=2) as (one, two):
        await one.post("/v1/events/batch", jobs(30))
        await eventually(lambda: len(provider.stalled) == 4)
        assert [(await node.stats("out"))["sending"] for node in (one, two)] == [2, 2]
        provider.release_all()
        await eventually(lambda: len(provider.sent) == 30)
    assert sorted(map(int, provider.tried_titles)) == list(range(30))


async def test_idempotency_and_the_queue_limit(both):
    async with both(queue_limit=5) as (one, two):
        await two.post("/v1/channels/out/pause")
        ids = await asyncio.gather(
            *(
                node.publish(str(number), type="job", headers={"Idempotency-Key": str(number)})
                for number in range(20)
                for node in (one, two)
            )
        )
        await settle(one, two)
        stats = await one.stats("out")
    assert ids[::2] == ids[1::2]
    assert (len(set(ids)), stats["queued"], stats["dead"], stats["sent"]) == (20, 5, 15, 0)


async def test_the_order_of_an_address(both, provider):
    provider.next += [None, None, FAULT]
    async with both(ordered=True) as (one, two):
        for number in range(10):
            await (one, two)[number % 2].publish(str(number), type="job")
        await settle(one, two)
        assert provider.titles == ["0", "1"]
        one.clock.advance(5)
        await settle(one, two)
    assert provider.titles == [str(number) for number in range(10)]


async def test_a_rate_and_a_providers_throttle(both, provider):
    async with both(rate="3/m") as (one, two):
        await one.post("/v1/events/batch", jobs(7))
        await settle(one, two)
        assert len(provider.tries) == 3
        provider.answer = Outcome.throttled("429", wait=600)
        for _ in range(3):
            one.clock.advance(60)
            await settle(one, two)
        assert len(provider.tries) <= 6


async def test_one_digest_and_one_escalation(both, provider):
    routes = [{"types": ["job"], "throttle": "1/m"}]
    routes += [{"types": ["page"], "escalate": [{"after": "1m"}]}]
    async with both({"routes": routes}) as (one, two):
        await one.publish("page", type="page")
        for number in range(6):
            await (one, two)[number % 2].publish(str(number), type="job")
        await settle(one, two)
        one.clock.advance(60)
        await settle(one, two)
    assert sorted(provider.titles) == ["0", "5 notifications", "page", "page"]


async def test_a_live_count_crosses_nodes_also_after_the_line_was_dropped(both, nodes):
    async with both({"recipients": {"ana": {}}}) as (one, two):
        session = bearer((await one.post("/v1/recipients/ana/sessions"))["token"])
        async with two.http.stream("GET", "/v1/inbox/stream", headers=session) as stream:
            counts = (line async for line in stream.aiter_lines() if line.startswith("data"))
            assert await anext(counts) == 'data: {"count": 0}'
            await one.publish("Hello", to=["ana"])
            assert await anext(counts) == 'data: {"count": 1}'
            await settle(one, two)
            nodes[0].query(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
                " WHERE application_name = 'tidings' AND usename = current_user"
            )
            await one.publish("Again", to=["ana"])
            assert await anext(counts) == 'data: {"count": 2}'
            await counts.aclose()


async def test_all_nodes_have_the_same_keys_even_when_they_start_together(nodes):
    channels = {"push": {"type": "webpush", "subject": "mailto:ops@example.org"}}
    arrived, seen = asyncio.Barrier(2), []

    async def start(site):
        async with site.run(channels=channels) as node:
            identity = node.services.current.identity
            seen.append(
                (await node.get("/v1/push-key"), identity.id, identity.signer.sign("p", "x"))
            )
            await arrived.wait()

    await asyncio.wait_for(asyncio.gather(*map(start, nodes)), 60)
    assert seen[0] == seen[1]


async def test_a_node_without_a_channel_leaves_its_deliveries_alone(nodes, provider):
    provider.next.append(FAULT)
    async with nodes[0].run(channels={"out": scripted(to=["desk"])}, routes=ROUTES) as ahead:
        retried = await ahead.send("retried", type="job")
        held = await ahead.send("held", type="job", send_at=ahead.clock.now() + 5)
    async with nodes[1].run() as behind:
        await behind.advance(10)
        assert await behind.fate(retried) == ("queued", None)
        assert await behind.fate(held) == ("held", "schedule")
        nodes[1].configure(channels={"out": scripted(to=["desk"])})
        await behind.post("/v1/reload")
        await settle(behind)
    assert sorted(provider.titles) == ["held", "retried"]


async def test_a_type_that_only_another_node_has_loaded_still_renders(nodes, provider):
    (nodes[0].folder / "types").mkdir()
    (nodes[0].folder / "types/job.toml").write_text('[types.job]\ntext.en.title = "Declared"')
    config = {"channels": {"out": scripted(to=["desk"])}, "routes": ROUTES}
    async with nodes[1].run(**config) as behind:
        await behind.post("/v1/channels/out/pause")
        async with nodes[0].run(**config, server={"types_dir": "types"}) as ahead:
            await ahead.publish(type="job")
        await behind.post("/v1/channels/out/resume")
        await behind.settle()
    assert provider.titles == ["Declared"]


class Polling(Scripted):
    async def run(self):
        PROVIDERS["pollers"].started.append(self)
        try:
            await asyncio.Event().wait()
        finally:
            PROVIDERS["pollers"].started.remove(self)


async def test_one_node_at_a_time_polls_and_prunes(nodes, providers):
    channels, polling = {"out": {"type": f"{__name__}:Polling"}}, providers["pollers"].started
    up, leave = asyncio.Queue(), asyncio.Event()

    async def run_first():
        async with nodes[0].run(channels=channels) as node:
            up.put_nowait(node)
            await leave.wait()

    first = asyncio.create_task(run_first())
    one = await up.get()
    async with nodes[1].run(channels=channels) as two:
        await settle(one, two)
        assert polling == [one.services.current.setup.channels["out"].channel]
        assert nodes[0].query("SELECT count(*), count(DISTINCT node) FROM leader_leases") == [
            (2, 1)
        ]
        leave.set()
        await first
        await settle(two)
        assert polling == [two.services.current.setup.channels["out"].channel]


async def test_a_locked_row_is_passed_over(nodes, provider):
    provider.hanging = True
    channels = {"out": scripted(to=["desk"], concurrency=1)}
    async with nodes[0].run(channels=channels, routes=ROUTES) as node:
        await node.post("/v1/events/batch", jobs(3))
        await node.settle()
        with psycopg.connect(nodes[0].database) as other:
            other.execute(
                "SELECT FROM queue WHERE claim IS NULL ORDER BY position LIMIT 1 FOR UPDATE"
            )
            provider.release_all()
            await node.settle()
            assert provider.titles == ["0", "2"]


async def test_the_last_node_to_remove_a_channel_finishes_its_backlog(both, nodes, provider):
    provider.next.append(Outcome.try_later("greylisted"))
    async with both() as (one, two):
        await two.publish("Admitted", type="job")
        await settle(one, two)
        for site, node in zip(nodes, (one, two), strict=True):
            site.configure(channels={})
            await node.post("/v1/reload")
            await settle(one, two)
        one.clock.advance(5)
        await settle(one, two)
    assert provider.titles == ["Admitted"]


async def test_a_node_that_is_shutting_down_goes_on_saying_that_it_is_alive(nodes, provider):
    """Its beat is also what renews its leases, without which its sends would be repeated."""
    site, provider.hanging = nodes[0], True
    config = {"channels": {"out": scripted(to=["desk"])}, "routes": ROUTES}

    async def watch_the_shutdown(dispatcher):
        def is_renewed():
            site.clock.advance(10)
            return site.query(f"SELECT FROM nodes WHERE alive_until > {until}")

        try:
            await eventually(lambda: dispatcher.is_draining)
            [(until,)] = site.query("SELECT alive_until FROM nodes")
            await eventually(is_renewed, 10)
        finally:
            provider.release_all()

    async with site.run(**config, server={"shutdown_timeout": "1m"}) as node:
        await node.send("Slow", type="job")
        dispatcher = node.services.dispatchers.by_channel["out"]
        watching = asyncio.create_task(watch_the_shutdown(dispatcher))
    await watching
    assert provider.titles == ["Slow"]


async def test_an_address_too_long_to_index_is_a_dead_letter_and_no_outage(nodes):
    address = "".join(chr(0x4E00 + number * 7919 % 20_000) for number in range(1000))
    async with nodes[0].run(channels={"out": scripted()}) as node:
        await node.put("/v1/recipients/ana", {"addresses": {"out": address}})
        [letter] = await node.deliveries(await node.send("Hello", to="ana", channels="out"))
    assert (letter["status"], "too long" in letter["detail"]) == ("dead", True)


async def test_a_resume_moves_every_nodes_backlog_to_its_current_settings(nodes, both, provider):
    async with both(password="old-password") as (one, two):
        await one.post("/v1/channels/out/pause")
        await one.post("/v1/events/batch", jobs(40))
        for site, daemon in zip(nodes, (one, two), strict=True):
            site.configure(channels={"out": scripted(to=["desk"], password="new-password")})
            assert (await daemon.post("/v1/reload"))["backlog"][0]["deliveries"] == 40
        provider.hanging = True
        await one.post("/v1/channels/out/resume")
        await eventually(lambda: len(provider.stalled) == 8)
        provider.release_all()
        await settle(one, two)
    used = [each.channel.settings.password.get_secret_value() for each in provider.sent]
    assert used == ["new-password"] * 40


async def test_a_deadline_and_an_alert_are_told_once_by_several_nodes(both, provider):
    heartbeats = {"backup": {"every": "1h", "grace": "1m", "channels": "out"}}
    firing = {"type": "job", "alert": {"key": "disk", "status": "firing"}}
    async with both({"heartbeats": heartbeats}) as (one, two):
        await asyncio.gather(*(node.publish("Full", **firing) for node in (one, two) * 3))
        await settle(one, two)
        one.clock.advance(3660)
        await settle(one, two)
        await two.call("HEAD", "/v1/ping/the-admin-token/backup")
        await settle(one, two)
    assert provider.titles == ["Full", "backup is late", "Resolved: backup has run"]
