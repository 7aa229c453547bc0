import socket

from tests.support.site import bearer

TOKEN = "Anas0123456789x"
OTHER = "Aother123456789"
LIMITED = "Alimited1234567"
KEYS = {
    "nas": {"token": TOKEN, "role": "publish"},
    "other": {"token": OTHER, "role": "publish"},
    "limited": {"token": LIMITED, "role": "publish", "types": ["backups"], "max_priority": "high"},
}
AUTH = bearer(TOKEN)


async def events(daemon):
    """Oldest first."""
    return (await daemon.get("/v1/events", params={"limit": 1000}))["items"][::-1]


async def latest(daemon, *fields):
    event = (await events(daemon))[-1]
    return tuple(event[name] for name in fields) if fields else event


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
