"""Large honest work. Each is given a share of its full size."""

import asyncio
import gzip
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, suppress

from benchmarks.measurements.push import subscription
from benchmarks.messages import message, person
from benchmarks.programs import temporary_folder, until
from benchmarks.stalls.inputs import Load
from benchmarks.stalls.site import Site, running_site
from benchmarks.stored_rows import copy_the_event
from benchmarks.tidings import EVERYONE, event_of, request
from daemon.ops.state_dir import DATABASE

SiteMaker = Callable[[float], AbstractAsyncContextManager[Site]]

_PEOPLE, _HISTORY = 100_000, 1_000_000


def usual_site(share: float) -> AbstractAsyncContextManager[Site]:
    return running_site()


async def import_people(site: Site, share: float) -> None:
    names = [person(number) for number in range(int(share * _PEOPLE))]
    for start in range(0, len(names), 10_000):
        people = [
            {"id": name, "addresses": {"mail": f"{name}@example.org"}}
            for name in names[start : start + 10_000]
        ]
        await site.daemon.call("PUT", "/v1/recipients", people)
    await site.daemon.call("PUT", "/v1/groups/everyone", {"members": names})


async def _broadcast(site: Site, share: float) -> None:
    """Send to everybody, read the event's history, hide it, and cancel what is queued."""
    await import_people(site, share)
    await site.daemon.call("POST", "/v1/channels/mail/pause")
    event = event_of(message(0), "inbox", "mail", to=EVERYONE) | {"subject": {"type": "a", "id": 1}}
    event_id = (await site.daemon.call("POST", "/v1/events", event))["id"]
    await site.until_sent()
    await site.exchange(request("GET", f"/v1/events/{event_id}"))
    await site.daemon.call("PUT", "/v1/subjects/a/1", {"hidden": True})
    await site.daemon.call("POST", "/v1/events/cancel", {"ids": [event_id]})


async def _evict_and_replay(site: Site, share: float) -> None:
    await import_people(site, share)
    await site.daemon.call("POST", "/v1/channels/mail/pause")
    await site.daemon.publish(event_of(message(0), "mail", to=EVERYONE))
    await site.until_sent()
    one = await site.daemon.call("POST", "/v1/events", event_of(message(1), "mail"))
    await site.daemon.wait_for("mail", "dead", int(share * _PEOPLE))
    await site.daemon.call("POST", "/v1/events/cancel", {"ids": [one["id"]]})
    await site.daemon.call("POST", "/v1/dead-letters/replay", {"all": True})
    await site.daemon.call("POST", "/v1/channels/mail/reset")


def _with_room_for_one(share: float) -> AbstractAsyncContextManager[Site]:
    return running_site(mail={"queue_limit": 1})


async def _batch_to_a_group(site: Site, share: float) -> None:
    await site.daemon.add_people(100)
    events = [event_of(message(n), "inbox", to=EVERYONE) for n in range(int(share * 1000))]
    await site.daemon.call("POST", "/v1/events/batch", events)


async def _many_groups(site: Site, share: float) -> None:
    groups = [f"g{number}" for number in range(int(share * 1000))]
    people = [{"id": person(number), "groups": groups} for number in range(300)]
    await site.daemon.call("PUT", "/v1/recipients", people)
    await site.daemon.publish({"title": "T", "to": [f"group:{name}" for name in groups]})
    await site.until_sent()


async def _many_teams(site: Site, share: float) -> None:
    teams = [f"group:t{number:04}" for number in range(int(share * 1900))]
    for start in range(0, len(teams), 200):
        some = teams[start : start + 200]
        people = [{"id": f"{t[6:]}-{n}", "groups": [t]} for t in some for n in range(50)]
        await site.daemon.call("PUT", "/v1/recipients", people)
    await site.daemon.call("PUT", "/v1/groups/everyone", {"members": teams})
    await site.daemon.publish({"title": "T", "to": EVERYONE})
    await site.until_sent()


async def _many_devices(site: Site, share: float) -> None:
    path, count = "/v1/recipients/ana/push-subscriptions", int(share * 9999)
    devices = [request("POST", path, subscription(site.push_port)) for _ in range(count)]
    await site.daemon.call_all(devices, 2)
    await site.daemon.publish({"title": "T", "to": "ana", "channels": "push"})
    await site.until_sent()


@asynccontextmanager
async def _with_history(share: float) -> AsyncIterator[Site]:
    """Run on a million events, each with a row in one person's inbox."""
    with temporary_folder() as folder:
        async with running_site(folder, warm_up=False) as site:
            await site.daemon.add_people(1)
            await site.daemon.publish(event_of(message(0), "inbox"))
        copy_the_event(folder / DATABASE, int(share * _HISTORY), 1)
        async with running_site(folder) as site:
            yield site


async def _search_and_back_up(site: Site, share: float) -> None:
    await site.daemon.call("GET", "/v1/events?q=nowhere")
    await site.exchange(request("POST", "/v1/backup"))


async def _read_all_and_prune(site: Site, share: float) -> None:
    await site.daemon.call("POST", f"/v1/recipients/{person(0)}/inbox/read-all")
    with (site.folder / "tidings.toml").open("a") as config:
        config.write('[retention]\nhistory = "1s"\nread_inbox = "1s"\n')
    await site.daemon.call("POST", "/v1/reload")

    async def is_pruned() -> bool:
        return site.daemon.count("inbox", "sent") < 200

    await until(is_pruned)


async def _erase(site: Site, share: float) -> None:
    await site.daemon.call("DELETE", f"/v1/recipients/{person(0)}")


@asynccontextmanager
async def _with_a_long_answer(share: float) -> AsyncIterator[Site]:
    """Run with a webhook that answers with 300 MB, plain and gzipped in turn."""
    megabyte, count = bytes(2**20), int(share * 300)
    answers = [(b"identity", [megabyte] * count), (b"gzip", [gzip.compress(megabyte * count, 1)])]

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers.reverse()
        encoding, chunks = answers[0]
        await reader.readuntil(b"\r\n\r\n")
        head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Encoding: %b\r\n\r\n"
        with closing(writer), suppress(ConnectionError):
            for chunk in (head % encoding, *chunks):
                writer.write(chunk)
                await writer.drain()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        async with running_site(hook={"url": url}) as site:
            yield site


async def _call_the_webhook(site: Site, share: float) -> None:
    await site.daemon.call("POST", "/v1/events/batch", [{"title": "T", "channels": "hook"}] * 8)
    await site.until_sent()


WORK: dict[str, tuple[SiteMaker, Load]] = {
    "100,000 people: import, send, show, hide, cancel": (usual_site, _broadcast),
    "100,000 people: evict and replay": (_with_room_for_one, _evict_and_replay),
    "A batch of 1,000 events, each to 100 people": (usual_site, _batch_to_a_group),
    "An event to 1,000 groups of the same 300 people": (usual_site, _many_groups),
    "An event to 1,900 nested groups of 50 people": (usual_site, _many_teams),
    "One person with 10,000 devices": (usual_site, _many_devices),
    "A million events: search and back up": (_with_history, _search_and_back_up),
    "A million events: mark all read, and prune": (_with_history, _read_all_and_prune),
    "Erasing a person with 100,000 events": (lambda share: _with_history(share / 10), _erase),
    "A provider's answers of 300 MB": (_with_a_long_answer, _call_the_webhook),
}
