"""How long a file is kept: as long as anything needs it, and no longer."""

import pytest

from daemon.channels import Outcome
from daemon.model.errors import Unavailable
from tests.support.consistency import broken_rules
from tests.support.files import files_of, inline, noise, stored_ids, until_stored
from tests.support.people import DAY, HOUR, replay, run_with_people
from tests.support.providers import PUBLIC_URL, links_in
from tests.support.scripted import scripted_with_files
from tests.support.site import crash

CONTENT = noise(600_000)
FILES = [inline("invoice.pdf", CONTENT)]


def run(site, *names, **tables):
    channels = {"mail": scripted_with_files()}
    return run_with_people(site, *names, channels=channels, **tables)


async def test_it_outlives_history_for_a_dead_letter_and_then_goes(site, providers):
    providers["mail"].next.append(Outcome.rejected("550"))
    async with run(site, retention={"history": "1h"}) as daemon:
        await daemon.send("Invoice", to="ana", channels="mail", attachments=FILES)
        await daemon.advance(10 * DAY)
    async with run(site) as daemon:
        await replay(daemon)
        assert providers["mail"].files == [{"invoice.pdf": CONTENT}]
        await daemon.advance(2 * HOUR)
        assert stored_ids(site) == set()
    assert broken_rules(site) == []


async def test_an_inbox_keeps_it_beyond_history_but_not_for_ever(site):
    async def listed():
        [item] = (await daemon.get("/v1/recipients/ana/inbox"))["items"]
        return item["attachments"][0]

    async with run(site) as daemon:
        await daemon.send("Invoice", to="ana", attachments=FILES)
        await daemon.advance(80 * DAY)
        assert (await daemon.get("/v1/events"))["items"] == []
        path = (await listed())["path"]
        assert (await daemon.http.get(f"/{path}")).content == CONTENT
        await daemon.advance(11 * DAY)
        assert ((await listed())["url"], stored_ids(site)) == (None, set())
        assert (await daemon.http.get(f"/{path}")).status_code == 404


async def test_it_is_erased_with_the_last_person_who_had_it(site):
    async with run(site, "ana", "ben") as daemon:
        own = await daemon.send("Own", to="ana", attachments=[inline("a", b"only Ana's"), *FILES])
        shared = await daemon.send("Shared", to=["ana", "ben"], attachments=FILES)
        paths = [file["path"] for file in (await daemon.get(f"/v1/events/{own}"))["attachments"]]
        await until_stored(site, 2)
        await daemon.call("DELETE", "/v1/recipients/ana")
        assert len(stored_ids(site)) == 1
        assert [(await daemon.http.get(f"/{path}")).status_code for path in paths] == [404, 404]
        assert await files_of(daemon, shared) == {"invoice.pdf": CONTENT}
        await daemon.call("DELETE", "/v1/recipients/ben")
        assert stored_ids(site) == set()
    assert broken_rules(site) == []


@pytest.mark.parametrize("comes_back", ["itself", "as another node"])
async def test_a_crash_between_the_file_and_its_event_leaves_no_orphan(site, store, comes_back):
    async with run(site) as daemon:

        async def die(*_, **__):
            crash(daemon)
            raise Unavailable("it has crashed")

        daemon.services.publisher.publish = die
        await daemon.http.post("/v1/events", json={"title": "T", "attachments": FILES})
    (site.state_dir / "uploads" / "half").write_bytes(b"of an upload")
    assert len(stored_ids(site)) == 2
    if is_another := comes_back != "itself" and store == "postgresql":
        (site.state_dir / "node-id").unlink()
        site.execute("DELETE FROM nodes; DELETE FROM leader_leases")
    async with run(site) as daemon:
        assert len(stored_ids(site)) == is_another
        await daemon.advance(2 * HOUR)
        assert stored_ids(site) == set()


async def test_the_text_goes_even_if_the_content_has_been_lost(site, providers):
    async with run(site) as daemon:
        event = await daemon.send(
            "Invoice", to="ana", attachments=[*FILES, inline()], send_at=daemon.clock.now() + 60
        )
        [(lost,)] = site.query("SELECT id FROM files WHERE size > 100")
        site.execute(f"DELETE FROM file_chunks WHERE file_id = '{lost}' AND number = 1")
        (site.state_dir / "attachments" / lost).unlink(missing_ok=True)
        await daemon.advance(60)
        assert await daemon.fate(event, channel="mail") == ("sent", "accepted")
    assert providers["mail"].files == [{"log.txt": b"A line\n"}]
    assert (
        providers["mail"].sent[0].message.body.plain
        == "Attachment no longer available: invoice.pdf"
    )


@pytest.mark.parametrize(
    ("count", "public_url", "attached"), [(5, True, [5]), (7, True, [0]), (7, False, [2, 5])]
)
async def test_a_digest_loses_no_file(site, providers, count, public_url, attached):
    routes = [{"to": "ana", "channels": "mail", "throttle": "1/1m"}]
    server = {"public_url": PUBLIC_URL} if public_url else {}
    async with run(site, routes=routes, server=server) as daemon:
        await daemon.send("First")
        for number in range(count):
            await daemon.send("Motion", attachments=[inline(f"{number}.txt", b"%d" % number)])
        await daemon.advance(60)
        assert sorted(map(len, providers["mail"].files[1:])) == attached
        paths = links_in(providers["mail"].sent[1].message.body.plain, "files")
        linked = [(await daemon.http.get(path)).text for path in paths]
    assert linked == list(map(str, range(count * public_url)))


async def test_an_alerts_reminder_has_its_file_and_its_end_does_not(site, providers):
    routes = [{"to": "ana", "channels": "mail", "repeat": "1h"}]
    async with run(site, routes=routes, retention={"history": "10m"}) as daemon:
        await daemon.send("Disk", alert={"key": "disk"}, attachments=[inline()])
        await daemon.advance(HOUR)
        await daemon.send("Disk", alert={"key": "disk"}, attachments=[inline("later.txt")])
        await daemon.send(alert={"key": "disk", "status": "resolved"})
    assert list(map(list, providers["mail"].files)) == [["log.txt"], ["later.txt"], []]


async def test_an_update_keeps_the_files_of_what_it_replaces_unless_it_names_its_own(
    site, providers
):
    async with run(site) as daemon:
        first = await daemon.send(
            "Invoce", to="ana", attachments=FILES, send_at=daemon.clock.now() + 60
        )
        await daemon.send("Invoice", replaces=first)
        await daemon.advance(60)
        await daemon.send("Withdrawn", replaces=first, attachments=[])
    assert providers["mail"].files == [{"invoice.pdf": CONTENT}, {}]
