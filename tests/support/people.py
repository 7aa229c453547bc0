"""An installation with every setting at its default: `mail`, `chat`, and people made by API."""

from contextlib import asynccontextmanager

from tests.support.scripted import scripted, scripted_chat

HOUR, DAY = 3600, 86400


@asynccontextmanager
async def run_with_people(site, *names, **tables):
    tables.setdefault("channels", {"mail": scripted(), "chat": scripted_chat()})
    async with site.run(**tables) as daemon:
        for name in names or ("ana",):
            await daemon.put(f"/v1/recipients/{name}", {"addresses": {"mail": f"{name}@"}})
        yield daemon


async def change(daemon, name, /, **fields):
    await daemon.put(f"/v1/recipients/{name}", fields)
    await daemon.settle()


async def opt_out(daemon, name, preferences=None):
    await daemon.put(f"/v1/recipients/{name}/preferences", preferences or {"*": False})


async def start_quiet_hours(daemon, name):
    """For the next two to three hours."""
    hour = int(daemon.clock.now() // HOUR % 24)
    await change(daemon, name, timezone="UTC", quiet_hours=f"{hour}:00-{(hour + 3) % 24}:00")


async def reload(site, daemon, **tables):
    site.configure(**tables)
    result = await daemon.post("/v1/reload")
    await daemon.settle()
    return result


async def replay(daemon):
    result = await daemon.post("/v1/dead-letters/replay", {"all": True})
    await daemon.settle()
    assert (
        sum(each["count"] for each in result.pop("why_not")) == result["left"] + result["skipped"]
    )
    return result


async def own_events(daemon, kind="*"):
    return (await daemon.get("/v1/events", params={"type": f"tidings.{kind}"}))["items"]


def got(provider):
    """Each message's address with its events' titles, other than the daemon's own events."""
    return [
        (address, *(event.title for event in message.events))
        for message, address, _ in provider.sent
        if not message.events[0].is_own
    ]
