"""An application's installation: its types, its keys, and ways to look for what it has stored."""

from contextlib import asynccontextmanager

from tests.catalog.support import declare, saying
from tests.support.consistency import broken_rules
from tests.support.people import run_with_people
from tests.support.scripted import Scripted, scripted_chat
from tests.support.site import bearer

SECRET = "s3cr3t-Zq8xK2"
TYPES = {
    "reset": saying(
        "Reset {{ payload.token }}",
        "Your code is {{ payload.token }}",
        link="https://app.test/reset/{{ payload.token }}",
        immediate=True,
        sensitive=True,
        expire_after="15m",
    ),
    "payslip": saying("Paid {{ payload.token }}", sensitive=True),
    "receipt": saying("Receipt", immediate=True),
    "news": saying("News"),
}


class Letters(Scripted):
    wants_letter = True


def letters(**settings):
    """A scripted channel that counts as mail."""
    return {"type": f"{__name__}:Letters", **settings}


def key(name, role="app", **settings):
    return {name: {"token": f"token-of-{name}", "role": role, **settings}}


def as_key(name, tenant=None):
    return bearer(f"token-of-{name}") | ({"Tidings-Tenant": tenant} if tenant else {})


@asynccontextmanager
async def run_application(site, *names, types=TYPES, **tables):
    declare(site, types)
    tables.setdefault("channels", {"mail": letters(), "chat": scripted_chat()})
    async with run_with_people(site, *names, **tables) as daemon:
        yield daemon
        assert broken_rules(site) == []


async def reset(daemon, to="ana", **fields):
    return await daemon.send(**{"type": "reset", "to": to, "payload": {"token": SECRET}} | fields)


async def refusal(daemon, headers=None, **event):
    reply = await daemon.http.post("/v1/events", json=event, headers=headers)
    return reply.status_code, reply.json().get("field")


async def feedback(daemon, *fields, headers=None):
    """Each entry's type, with these of its data."""
    page = await daemon.get("/v1/feedback?limit=1000", headers=headers)
    return [(each["type"], *(each["data"][name] for name in fields)) for each in page["items"]]


def is_stored(site, text):
    """Whether it is in any row or, on SQLite, anywhere in the state folder."""
    rows = (row for table in site.tables() for row in site.query(f"SELECT * FROM {table}"))
    files = [] if site.database else [path for path in site.state_dir.rglob("*") if path.is_file()]
    return any(text in str(row) for row in rows) or any(
        text.encode() in path.read_bytes() for path in files
    )
