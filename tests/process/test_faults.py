"""Nothing that was accepted is lost: to SIGKILL, failing providers or a full disk."""

import asyncio
import itertools
import random
import resource
import signal
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing, suppress

import httpx

from daemon.testing.faults import Fault
from tests.support.site import eventually

KILLS = 8
CONCURRENCY = 2
PATIENT = {
    "retry": {"first": "20ms", "max": "100ms", "attempts": 1000},
    "breaker": {"cooldown": "50ms", "max_cooldown": "100ms"},
}


def arrivals(world):
    """By channel: the title of each message that came, with the id it came under."""
    return {
        "mail": [(mail.subject, mail.message_id) for mail in world.mail.received],
        "tg": [(chat.text, None) for chat in world.tg.received],
        "push": [(push.payload["title"], push.payload["tag"]) for push in world.push.received],
    }


async def until_drained(api):
    async def is_drained():
        channels = (await api.get("/v1/stats"))["channels"]
        return not any(channel["queued"] for channel in channels.values())

    await eventually(is_drained, 120)


async def test_every_accepted_event_survives_sigkill_under_load_and_outages(site, world):
    chance, numbers, accepted = random.Random(2), itertools.count(), []
    for channel in world.config["channels"].values():
        channel["concurrency"] = CONCURRENCY

    async def keep_publishing(api):
        with suppress(httpx.TransportError):
            for number in itertools.islice(numbers, 60):
                await api.publish(f"event {number}", type="job")
                accepted.append(f"event {number}")

    async with site.spawn(**world.config, **PATIENT) as api:
        await api.post("/v1/recipients/ana/push-subscriptions", world.push.subscribe())
        for _ in range(KILLS):
            for stand_in in (world.mail, world.tg, world.push):
                stand_in.fault = chance.choice([None, None, Fault.FAIL, Fault.HANG])
            publishers = asyncio.gather(*(keep_publishing(api) for _ in range(4)))
            goal = len(accepted) + chance.randint(20, 80)
            await eventually(lambda goal=goal: len(accepted) >= goal)
            await api.process.stop(signal.SIGKILL)
            await publishers
            world.mail.fault = world.tg.fault = world.push.fault = None
            await api.process.start()
            api.http.base_url = api.process.url
        await until_drained(api)
        stats = await api.get("/v1/stats")
        unread = (await api.get("/v1/recipients/ana/inbox/count"))["unread"]

    assert (stats["dead_letters"], stats["web_push_dropped"]) == (0, 0)
    for channel, came in arrivals(world).items():
        counts, ids = Counter(title for title, _ in came), defaultdict(set)
        for title, message_id in came:
            ids[title].add(message_id)
        assert set(accepted) <= counts.keys(), channel
        assert len(came) - len(counts) <= KILLS * 2 * CONCURRENCY, channel
        assert all(len(found) == 1 for found in ids.values()), channel
        assert unread == len(counts)
    with closing(sqlite3.connect(site.state_dir / "tidings.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_an_attempt_cut_short_by_a_crash_counts(site, world):
    world.tg.fault = Fault.HANG
    async with site.spawn(**world.config, retry={"attempts": 1}) as api:
        event = await api.publish("Hello", to=["ana"], channels=["tg"])
        await world.tg.wait_for(calls=1)
        await api.process.stop(signal.SIGKILL)
    async with site.run() as daemon:
        [delivery] = await daemon.deliveries(event)
    assert (delivery["reason"], delivery["attempts"][0]["outcome"]) == ("exhausted", "interrupted")


async def test_a_full_disk_gives_503_stops_sending_and_passes(site, world):
    def limit_file_size(size):
        resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    async def sent_so_far():
        return (await api.stats("mail"))["sent"]

    world.config["channels"] = {"mail": world.mail.settings | {"concurrency": 1}}
    async with site.spawn(**world.config) as api:
        await api.post("/v1/events/batch", [{"title": str(n), "type": "job"} for n in range(300)])
        await world.mail.wait_until(lambda: world.mail.received)
        limit_file_size(0)
        for _ in range(30):
            refused = await api.http.post("/v1/events", json={"title": "refused", "type": "job"})
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
        assert (await api.http.get("/healthz")).status_code == 503
        assert len(world.mail.received) <= await sent_so_far() + 2 < 300

        limit_file_size(resource.RLIM_INFINITY)
        assert (await api.http.get("/healthz")).status_code == 200
        await api.publish("300", type="job")
        await until_drained(api)
    assert [mail.subject for mail in world.mail.received] == [str(n) for n in range(301)]
