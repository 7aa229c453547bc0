"""The real process, short of descriptors or disk, and under a storm of signals."""

import asyncio
import resource
import signal
from pathlib import Path

from daemon.testing.process import DaemonProcess
from tests.catalog.support import declare
from tests.support.files import noise, until_stored
from tests.support.site import eventually


async def test_idle_clients_leave_the_descriptors_that_sending_needs(site, world):
    async with site.spawn(**world.config) as api:
        resource.prlimit(api.process.pid, resource.RLIMIT_NOFILE, (256, 256))
        idle = [
            await asyncio.open_connection("127.0.0.1", api.http.base_url.port) for _ in range(300)
        ]
        await api.publish("Hello", type="job")
        await world.mail.wait_until(lambda: world.mail.received)
        await world.tg.wait_for(messages=1)
        await api.get("/healthz")
        for _, writer in idle:
            writer.close()


async def test_without_descriptors_a_languages_first_use_waits(site, world):
    declare(site, {"job": {"text": {"de": {"title": "{{ 1234.5 | number }}"}}}})
    world.config["recipients"]["ana"]["language"] = "de"
    async with site.spawn(**world.config, retry={"attempts": 1, "first": "10ms"}) as api:
        pid, limits = api.process.pid, resource.getrlimit(resource.RLIMIT_NOFILE)
        await api.get("/v1/status")
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        await api.publish(type="job")

        async def is_unwell():
            return (await api.http.get("/healthz")).status_code == 503

        await eventually(is_unwell)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        await world.mail.wait_until(lambda: world.mail.received)
        assert (await api.get("/v1/stats"))["dead_letters"] == 0
    assert world.mail.received[0].subject == "1.234,5"


async def test_health_says_so_while_only_a_small_write_still_fits(site):
    async with site.spawn() as api:
        limit = (site.state_dir / "tidings.db-wal").stat().st_size + 30_000
        resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        for _ in range(3):
            refused = await api.http.post("/v1/events", json={"body": "x" * (limit - 10_000)})
            assert (refused.status_code, (await api.http.get("/healthz")).status_code) == (503, 503)
        resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        await api.get("/healthz")


async def test_sighups_merge_and_sigterm_overtakes_them(site):
    async with site.spawn(recipients={f"p{number}": {} for number in range(3000)}) as api:
        for _ in range(40):
            api.process.send_signal(signal.SIGHUP)
            await asyncio.sleep(0.001)
        assert await api.process.stop() == 0
    assert sum("reloaded" in line for line in api.process.log) < 10


async def test_a_sighup_while_it_is_starting_does_no_harm(site):
    site.configure()
    daemon = DaemonProcess(site.path)
    starting = asyncio.create_task(daemon.start())
    # Its imports have begun, and most of a second of them lie ahead.
    await eventually(
        lambda: daemon._process and "pydantic" in Path(f"/proc/{daemon.pid}/maps").read_text()
    )
    daemon.send_signal(signal.SIGHUP)
    await starting
    assert await daemon.stop() == 0


async def test_a_file_that_does_not_fit_on_the_disk_harms_nothing(site, world):
    async with site.spawn(**world.config) as api:
        resource.prlimit(
            api.process.pid, resource.RLIMIT_FSIZE, (5_000_000, resource.RLIM_INFINITY)
        )
        refused = await api.http.put("/job?title=Lost", content=noise(6_000_000))
        assert (refused.status_code, "cannot be written to the disk" in refused.text) == (503, True)
        await until_stored(site, 0)
        await api.get("/healthz")
        await api.call("PUT", "/job?title=Kept&filename=a", content=(content := noise(1_500_000)))
        await api.process.stop(signal.SIGKILL)
        await api.process.start()
        await world.mail.wait_until(lambda: world.mail.received)
    assert (world.mail.received[0].subject, world.mail.received[0].attachments) == (
        "Kept",
        {"a": content},
    )
