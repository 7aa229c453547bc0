from tests.support.scripted import Scripted


class Editing(Scripted):
    """A channel that can change a message silently."""

    edits_silently = True


EDITING = {"type": f"{__name__}:Editing"}


async def fire(daemon, title="Disk full", key="disk", **fields):
    fields = {"type": "disk.full"} | fields
    return await daemon.send(title, alert={"key": key, "status": "firing"}, **fields)


async def resolve(daemon, title="Disk fine", key="disk", **fields):
    fields = {"type": "disk.full"} | fields
    return await daemon.send(title, alert={"key": key, "status": "resolved"}, **fields)


async def open_alerts(daemon, **options):
    return (await daemon.get("/v1/alerts", **options))["items"]


async def mute(daemon, duration="1h", **fields):
    return (await daemon.post("/v1/mutes", {"duration": duration} | fields))["id"]


def told(provider):
    return [(each.address, each.message.title) for each in provider.sent]
