"""Writes the files in `format_1/`, by running the daemon of commit 8461e54 and killing it.

It imports `daemon` and `tests.support` from a checkout of that commit. See README.md.
"""

import asyncio
import gzip
import json
import math
import os
import re
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import datetime
from multiprocessing import get_context
from pathlib import Path

from daemon.channels import Outcome, Scope
from daemon.routing import router
from daemon.routing.expander import Expander
from daemon.routing.fallback import FallbackWorker
from daemon.store.schema import migration_scripts
from tests.catalog.support import declare, saying
from tests.support.postgres import Postgres, find_pg_ctl
from tests.support.scripted import FAULT, PROVIDERS, scripted, scripted_push
from tests.support.site import Site, bearer

OUTPUT = Path(__file__).with_name("format_1")
START = datetime.fromisoformat("2027-01-12T09:00Z").timestamp()
MINUTE, HOUR = 60, 3600
CROWD, CHUNK = 110, 40
REFUSED = Outcome.rejected("550 no such mailbox")

TYPES = {
    "doc.edited": saying("Edited {{ payload.n }}", debounce="10m"),
    "shop.paid": saying("Paid"),
}
CHANNELS = {
    "mail": scripted(),
    "chat": scripted(concurrency=1, ordered=True),
    "hook": scripted(to=["desk"]),
    "tg": scripted(fallback="mail"),
    "sms": scripted(fallback="mail", breaker={"threshold": 1}),
    "pager": scripted(fallback="mail"),
    "push": scripted_push(),
}
CONFIG = {
    "server": {"public_url": "https://tidings.example.org", "timezone": "UTC"},
    "keys": {
        "shop": {"token": "the-shop-token", "role": "app"},
        "north": {"token": "the-north-token", "role": "app", "tenant": "north"},
    },
    "channels": CHANNELS,
    "recipients": {"lea": {"addresses": {"mail": "mail:lea"}, "groups": ["leads"]}},
    "routes": [
        {"types": ["disk.*"], "to": ["ben"], "channels": ["mail"], "throttle": "2/10m"},
        {
            "types": ["alert"],
            "to": ["ben"],
            "channels": ["mail"],
            "escalate": [{"after": "30m", "to": ["group:leads"], "channels": ["mail"]}],
        },
    ],
}
SHOP, NORTH = bearer("the-shop-token"), bearer("the-north-token")


def person(name, **fields):
    addresses = {channel: f"{channel}:{name}" for channel in ("mail", "chat", "tg", "sms", "pager")}
    return {"id": name, "name": name.title(), "addresses": addresses} | fields


class Writer:
    """Drives one installation, and notes what the tests need to know about it."""

    def __init__(self, site):
        self.site = site
        self.daemon = None
        self.event_ids = {}
        self.notes = {"types": TYPES, "config": CONFIG}

    async def send(self, name, to, channels, **fields):
        event = {"title": name, "to": to, "channels": channels} | fields
        given = {key: value for key, value in event.items() if value is not None}
        self.event_ids[name] = await self.daemon.send(**given)

    async def write(self, notes_path):
        site = self.site
        site.clock.wall = site.clock.running = START
        site.configure(**CONFIG)
        declare(site, TYPES)
        early = {
            "push": scripted_push(queue_limit=0),
            "browser": {"type": "webpush", "subject": "mailto:ops@example.org"},
        }
        async with site.run(retention={"history": "2s"}) as self.daemon:
            await self.add_people()
            await self.prune_a_digest()
        async with site.run(retention={}, channels=CHANNELS | early) as self.daemon:
            self.notes["push_key"] = await self.daemon.get("/v1/push-key")
            await self.send("Dropped", "ana", "push")
        async with site.run(channels=CHANNELS) as self.daemon:
            await self.add_finished_work()
            await self.add_waiting_work()
            await self.add_interrupted_work()
            write_compressed(notes_path, json.dumps(await self.snapshot()).encode())
            os.kill(os.getpid(), signal.SIGKILL)

    async def add_people(self):
        daemon = self.daemon
        people = [
            person("ana", language="fr", timezone="Europe/Paris"),
            person("ben"),
            person("cy", quiet_hours="10:00-13:00"),
            person("dee", quiet_hours="08:00-09:30"),
            person("eve"),
            person("fay", quiet_hours="09:00-10:00"),
            person("gus", quiet_hours="09:00-10:30"),
        ]
        await daemon.put("/v1/recipients", people)
        crowd = [
            {"id": f"p{n:03}", "addresses": {"mail": f"mail:p{n:03}"}, "groups": ["all"]}
            for n in range(CROWD)
        ]
        await daemon.put("/v1/recipients", crowd)
        await daemon.put("/v1/recipients", [person("ana-north", id="ana")], headers=NORTH)
        await daemon.put("/v1/recipients/ben/preferences", {"shop.*": {"mail": False}})
        for device in ("phone", "laptop"):
            subscription = {"endpoint": f"service/{device}", "keys": {"p256dh": "a", "auth": "b"}}
            await daemon.post("/v1/recipients/ana/push-subscriptions", subscription)
        self.notes["session"] = (await daemon.post("/v1/recipients/ana/sessions"))["token"]

    async def prune_a_digest(self):
        """Format 1 prunes a digest with its newest event, though an older member is kept."""
        await self.daemon.post("/v1/channels/tg/pause")
        await self.send("Outlived its digest", "dee", ["mail", "tg"])
        await self.send("Pruned", "dee", "mail")
        await self.daemon.advance(30 * MINUTE)
        await self.daemon.advance(MINUTE)
        pruned = await self.daemon.http.get(f"/v1/events/{self.event_ids.pop('Pruned')}")
        assert pruned.status_code == 404
        self.notes["outlived_its_digest"] = self.event_ids.pop("Outlived its digest")

    async def add_finished_work(self):
        daemon, mail = self.daemon, PROVIDERS["mail"]
        await self.send("Read", "ana", ["mail", "inbox"], body="Café \0 😀")
        await daemon.post("/v1/inbox/read-all", headers=bearer(self.notes["session"]))
        await self.send("Paid", ["ana", "ben"], ["mail", "inbox"], type="shop.paid", title=None)
        self.notes["unsubscribe_url"] = mail.sent[-1].message.unsubscribe_url
        await self.send("Once", "ana", "inbox", headers=SHOP | {"Idempotency-Key": "order-7"})
        await self.send("North's inbox", "ana", "inbox", headers=NORTH)
        mail.next += [REFUSED, Outcome.address_gone("550 the account is closed")]
        await self.send("Refused", "ben", "mail")
        await self.send("Gone", "eve", "mail")
        for number in (1, 2):
            await self.send(f"Sent digest {number}", "fay", "mail")
            await self.send(f"Queued digest {number}", "gus", "mail")
        await daemon.advance(29 * MINUTE)

    async def add_waiting_work(self):
        daemon, mail = self.daemon, PROVIDERS["mail"]
        mail.next.append(Outcome.try_later("450 greylisted"))
        await daemon.advance(30 * MINUTE)  # It is 10:30, and stays so.
        mail.next.append(Outcome.try_later("450 greylisted"))
        await self.send("Retry", "ben", "mail")
        PROVIDERS["hook"].next.append(Outcome.throttled("429", wait=6 * HOUR, scope=Scope.ADDRESS))
        await self.send("Retry-After", None, "hook")
        await self.send("Scheduled", "ben", "mail", send_at=daemon.clock.now() + HOUR)
        for number in (1, 2):
            edit = {"type": "doc.edited", "title": None, "payload": {"n": number}}
            subject = {"type": "doc", "id": "1"}
            await self.send(f"Edited {number}", "ben", "mail", subject=subject, **edit)
            await self.send(f"Quiet {number}", "cy", "mail")
        for number in (1, 2, 3):
            await self.send(f"Disk {number}", None, None, type="disk.full")
        await self.send("Alert", None, None, type="alert")
        await self.send("Paused", "ben", "tg")
        PROVIDERS["sms"].answer = FAULT
        await self.send("Behind an outage", "ben", "sms")
        PROVIDERS["push"].answer = Outcome.try_later("busy")
        await self.send("Push retry", "ana", "push")
        await daemon.post("/v1/channels/push/pause")
        await self.send("Push paused", "ana", "push")

    async def add_interrupted_work(self):
        """Stops two workers between two commits, where a crash could have stopped them."""
        PROVIDERS["chat"].hanging = True
        await self.send("Claimed", "ben", "chat")
        await self.send("Queued", "ben", "chat")
        await self.send("North's queued", "ana", "chat", headers=NORTH)

        async def rest(worker):
            return math.inf

        async def expand_one_chunk(worker):
            await worker._store.write(lambda tx: worker._router.expand(tx, tx.expansions.next()))
            Expander.step = rest
            return math.inf

        FallbackWorker.step, PROVIDERS["pager"].answer = rest, REFUSED
        await self.send("Fallback due", "ben", "pager")
        Expander.step, router._CHUNK = expand_one_chunk, CHUNK
        await self.send("Broadcast", "group:all", "mail")
        assert self.site.query("SELECT cursor FROM expansions") == [(f"p{CHUNK - 1:03}",)]

    async def snapshot(self):
        """The notes, with what this daemon's API says just before it is killed."""
        get = self.daemon.get
        people = ["ana", "ben", "cy", "lea", "ben/preferences", "ana/push-subscriptions"]
        paths = [*(f"recipients/{each}" for each in people), "recipients/ana/inbox", "groups/leads"]
        return self.notes | {
            "time": self.site.clock.now(),
            "replies": {path: await get(f"/v1/{path}") for path in paths},
            "events": {name: await get(f"/v1/events/{id}") for name, id in self.event_ids.items()},
        }


def write_compressed(path, data):
    path.write_bytes(gzip.compress(data, mtime=0))


def run_until_killed(site, notes_path):
    site.state_dir.mkdir(mode=0o700)
    (site.state_dir / "node-id").write_text("format-1")
    child = get_context("fork").Process(target=lambda: asyncio.run(Writer(site).write(notes_path)))
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL


def write_sqlite(folder):
    site = Site(folder)
    run_until_killed(site, OUTPUT / "sqlite.json.gz")
    path = site.state_dir / "tidings.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    write_compressed(OUTPUT / "sqlite.db.gz", path.read_bytes())


def write_postgresql(folder):
    with Postgres(durable=False) as server:
        site = Site(folder, server.new_url())
        run_until_killed(site, OUTPUT / "postgresql.json.gz")
        [(schema,)] = site.query("SELECT current_schema()")
        options = ["--no-owner", "--no-privileges", "--rows-per-insert=1000", f"--schema={schema}"]
        pg_dump = Path(find_pg_ctl()).resolve().with_name("pg_dump")
        dump = subprocess.check_output([pg_dump, *options, site.database], text=True)
    # What is left loads into the current schema of any version, with psql or a driver.
    left_out = r"(?m)^(--$|-- |\\|SET |CREATE SCHEMA |SELECT pg_catalog\.set_config).*\n"
    dump = re.sub(left_out, "", dump)
    dump = re.sub(r"\n{3,}", "\n\n", dump.replace(f"{schema}.", ""))
    (OUTPUT / "postgresql.sql").write_text(dump.strip() + "\n")


if __name__ == "__main__":
    assert len(migration_scripts()) == 1, "run this with the code of commit 8461e54"
    with tempfile.TemporaryDirectory() as scratch:
        write_sqlite(Path(scratch, "sqlite"))
        write_postgresql(Path(scratch, "postgresql"))
