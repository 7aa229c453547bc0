"""`tidings migrate --to URL`."""

import asyncio
import json
import sys

from daemon.channels import Outcome
from tests.support.scripted import scripted
from tests.support.site import bearer


async def migrate(site, url, *options):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "daemon", "migrate", "--config", site.path, "--to", url, *options),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    out, err = await process.communicate()
    return process.returncode, out.decode(), err.decode()


async def test_a_missing_database_says_how_to_name_the_state_folder(site):
    site.path.write_text('[server]\nstate_dir = "elsewhere"')
    status, _, err = await migrate(site, "postgresql://127.0.0.1/unused")
    assert (status, "elsewhere/tidings.db" in err, "STATE_DIRECTORY" in err) == (1, True, True)


async def test_the_summary_is_plain_words(site, postgres):
    async with site.run() as daemon:
        await daemon.send("Hello")
    status, out, _ = await migrate(site, postgres.new_url())
    assert (status, "tables match. Now set server.database" in out) == (0, True)


async def test_an_installation_moves_whole_and_only_once(site, postgres, providers):
    async def all_there_is(daemon):
        paths = ["stats", "events", "dead-letters", "push-key", *(f"events/{e}" for e in events)]
        inbox = await daemon.get("/v1/inbox", headers=session)
        return [inbox, *[await daemon.get(f"/v1/{path}") for path in paths]]

    url = postgres.new_url()
    providers["out"].next += [None, Outcome.rejected("550"), Outcome.try_later("450")]
    channels = {"out": scripted(), "push": {"type": "webpush", "subject": "mailto:a@example.org"}}
    async with site.run(channels=channels) as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"out": "a"}})
        session = bearer((await daemon.post("/v1/recipients/ana/sessions"))["token"])
        events = [await daemon.send(t, to=["ana"]) for t in ("sent \0 😀", "dead", "queued")]
        events.append(await daemon.send("held", to=["ana"], send_at=daemon.clock.now() + 60))
        before = await all_there_is(daemon)
        status, *output = await migrate(site, url)
        assert (status, "already using" in str(output)) == (1, True)

    status, out, err = await migrate(site, url, "--json")
    assert (status, "100%" in err) == (0, True)
    assert json.loads(out)["rows"]["deliveries"] == len(site.query("SELECT 1 FROM deliveries")) >= 8
    status, *output = await migrate(site, url)
    assert (status, "already holds an installation" in str(output)) == (1, True)

    site.database = url
    async with site.run() as daemon:
        assert await all_there_is(daemon) == before
        await daemon.advance(60)
        assert providers["out"].titles[1:] == ["queued", "held"]
        assert (await daemon.get("/v1/inbox/count", headers=session))["unread"] == 4
