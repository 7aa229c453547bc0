"""`tidings ask`, and `--attach`."""

import asyncio
import signal
import sys
from contextlib import asynccontextmanager

import pytest

from tests.compat.support import free_port
from tests.support.files import PNG, files_of
from tests.support.site import bearer, eventually


async def test_attach_sends_files_and_names_one_that_it_cannot_read(daemon, tidings, tmp_path):
    (photo := tmp_path / 'Käfig "1"').write_bytes(PNG)
    (empty := tmp_path / "empty.txt").touch()
    sent = await tidings("send", "--to", "ana", "--attach", photo, "--attach", empty)
    assert list((await files_of(daemon, sent.out.strip())).values()) == [PNG, b""]
    shown = await tidings("events", "show", sent.out.strip())
    assert f'Käfig "1" ({len(PNG)} B), empty.txt (0 B)' in shown.words
    for path, cause in ((tmp_path / "nope", "No such file"), (tmp_path, "Is a directory")):
        assert cause in (await tidings("send", "Hi", "--attach", path)).complaint(2)


@asynccontextmanager
async def asking(site, *arguments):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "daemon", "ask", "--config", site.path, *arguments),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def ended(process):
    out, err = await asyncio.wait_for(process.communicate(), 60)
    return process.returncode, out.decode(), err.decode()


async def question(api):
    async def listed():
        return (await api.get("/v1/recipients/ana/inbox"))["items"]

    return (await eventually(listed))[0]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
async def test_it_prints_the_answer_that_is_given_after_a_restart(site, how):
    server = {"listen": f"127.0.0.1:{free_port()}"}
    options = ("Deploy?", "--to", "ana", "--option", "yes", "--option", "no=Not now")
    async with (
        site.spawn(server=server, recipients={"ana": {}}) as api,
        asking(site, *options, "--timeout", "10m") as process,
    ):
        item = await question(api)
        assert [each["label"] for each in item["actions"]] == ["yes", "Not now"]
        await api.process.stop(how)
        await api.process.start()
        session = bearer((await api.post("/v1/recipients/ana/sessions"))["token"])
        await api.post(f"/v1/events/{item['event_id']}/answer", {"answer": "no"}, headers=session)
        assert await ended(process) == (0, "no\n", "")
        assert len((await api.get("/v1/events"))["items"]) == 1


async def test_without_an_answer_it_prints_nothing_and_fails(site):
    async with site.spawn(recipients={"ana": {}}) as api:
        async with asking(site, "Deploy?", "--to", "ana") as process:
            await question(api)
            await asyncio.sleep(0.2)
            process.terminate()
            assert (await ended(process))[:2] == (130, "")
            assert (await question(api))["question"]["state"] == "withdrawn"
        async with asking(site, "Deploy?", "--to", "ana", "--timeout", "1") as process:
            assert await ended(process) == (4, "", "tidings: nobody answered within 1s\n")
        async with asking(site, "Deploy?", "--to", "anna") as process:
            status, out, err = await ended(process)
            assert (status, out, "reached nobody" in err) == (1, "", True)
