from datetime import datetime

from tests.support.site import bearer

MINUTE, HOUR = 60, 3600


def seconds(moment):
    return datetime.fromisoformat(moment).timestamp()


NOON = seconds("2027-01-12T12:00+01:00")


def person(name, **fields):
    return {"addresses": {"chat": f"@{name}", "mail": f"{name}@"}} | fields


def got(provider):
    """Each message's address, with the titles of its events."""
    return [(t.address, [event.title for event in t.message.events]) for t in provider.sent]


async def go_to(daemon, moment):
    await daemon.advance(seconds(moment) - daemon.clock.now())


async def session(daemon, name):
    return bearer((await daemon.post(f"/v1/recipients/{name}/sessions"))["token"])


async def inbox(daemon, name):
    return (await daemon.get(f"/v1/recipients/{name}/inbox"))["items"]


async def step_states(daemon, event):
    return [step["state"] for step in (await daemon.get(f"/v1/events/{event}"))["escalation"]]


async def add_devices(daemon, *endpoints):
    for endpoint in endpoints:
        subscription = {"endpoint": endpoint, "keys": {"p256dh": "a", "auth": "b"}}
        await daemon.post("/v1/recipients/ana/push-subscriptions", subscription)
