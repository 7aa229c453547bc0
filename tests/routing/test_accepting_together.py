"""Requests that share a commit are routed in one pass, with the same result as one by one."""

import asyncio
import re

import pytest

from daemon.model.errors import Conflict, Invalid, TooFrequent
from daemon.routing.submission import Submission
from daemon.routing.validation import Origin
from tests.questions.support import YES_NO
from tests.support.consistency import broken_rules
from tests.support.people import opt_out, run_with_people, start_quiet_hours
from tests.support.scripted import scripted, scripted_chat
from tests.support.site import Site

TABLES = {
    "channels": {"mail": scripted(ordered=True), "chat": scripted_chat(queue_limit=3, to="room")},
    "routes": [
        {"types": "storm", "to": "ana", "channels": "mail", "throttle": "2/1h"},
        {"types": "noise", "drop": "nobody wants it"},
        {"types": "grave", "priority": "critical", "to": "ben", "escalate": [{"after": "5m"}]},
    ],
    "keys": {"slow": {"token": "the-slow-token", "role": "publish", "rate": "2/1h"}},
}
EVENTS = [
    {"to": "ana"},
    {"to": "ana", "expire_after": "10m"},
    {"to": ["ana", "ben", "cai", "dan", "nobody"]},
    {"to": "group:team", "channels": ["mail", "inbox"]},
    {"to": "ana", "subject": {"type": "order", "id": "1"}},
    *[{"type": "storm"}] * 4,
    {"type": "noise", "to": "ana"},
    {"type": "grave"},
    {"type": "muted", "to": "ana"},
    {"type": "unrouted"},
    {"to": "ben", "actions": YES_NO},
    *[{"channels": "chat"}] * 5,
    {"to": "ana", "actor": "ana"},
    {"to": "ana"},
]
BATCHES = [EVENTS[:4], EVENTS[3:6], [{"type": "storm"}, {"to": "nobody"}, {"channels": "chat"}]]
QUERIES = [
    "SELECT id, type, document, note, thread, question, words FROM events",
    """SELECT event_id, channel, recipient, address, status, reason, detail, via, left_out, text_id,
        thread, fallback_due FROM deliveries""",
    "SELECT event_id, channel, address, behind, lane, pool FROM queue",
    "SELECT event_id, recipient, awaits, hidden, thread FROM inbox",
    "SELECT event_id, kind, recipient, channel, facts, event_type FROM feedback",
    "SELECT event_id, digest_key, release_at FROM holds JOIN deliveries d ON d.id = delivery_id",
    "SELECT event_id, targets FROM escalations",
    "SELECT * FROM delivery_counts WHERE total > 0",
    "SELECT * FROM inbox_counts",
]


def publish(daemon, sent, key="admin", **options):
    """`sent` is an event, or a list of them."""
    in_batch, origin = isinstance(sent, list), Origin("default", key)
    events = [Submission(**{"title": "Hello"} | each) for each in (sent if in_batch else [sent])]
    return daemon.services.publisher.publish(origin, events, in_batch=in_batch, **options)


def at_once(*requests):
    return asyncio.gather(*requests, return_exceptions=True)


async def stored_after(site, *, together):
    """The rows that `EVENTS` leave, with each event's number in place of its id."""
    async with run_with_people(site, "ana", "ben", "cai", "dan", **TABLES) as daemon:
        await daemon.put("/v1/groups/team", {"members": ["ana", "ben"]})
        await opt_out(daemon, "cai")
        await start_quiet_hours(daemon, "dan")
        mute = await daemon.post("/v1/mutes", {"types": ["muted"], "duration": "1h"})
        for channel in TABLES["channels"]:
            await daemon.post(f"/v1/channels/{channel}/pause")
        # With `then`, a request is not one that may be taken with others.
        options = {} if together else {"then": lambda tx, events: None}
        requests = [*EVENTS, *BATCHES]
        receipts = await asyncio.gather(*(publish(daemon, each, **options) for each in requests))
        await daemon.settle()
        assert not broken_rules(site)
        names = {str(each): f"e{n:02}" for n, each in enumerate(i for r in receipts for i in r.ids)}
        names[mute["id"]] = "mute"

        def rows(query):
            texts = (re.sub(r"\d{10,}", lambda n: names.get(n[0], "?"), repr(row)) for row in query)
            return sorted(text for text in texts if not text.startswith("(?"))

        in_order = site.query("SELECT event_id FROM queue WHERE address = 'ana@' ORDER BY position")
        assert in_order == sorted(in_order)
        return [receipt.unknown for receipt in receipts], [rows(site.query(q)) for q in QUERIES]


async def test_the_same_is_stored_as_if_each_had_come_alone(site):
    other = Site(site.folder / "other")
    other.clock = site.clock
    alone = await stored_after(other, together=False)
    assert await stored_after(site, together=True) == alone
    assert all(alone[1])


@pytest.mark.sqlite_only
async def test_ordinary_events_share_their_statements(site):
    async with run_with_people(site) as daemon:
        statements = []
        daemon.services.store._connection.set_trace_callback(statements.append)
        await at_once(*(publish(daemon, {"to": "ana", "channels": "inbox"}) for _ in range(20)))
    # A slow machine may need several passes.
    assert sum("FROM events" in each for each in statements) < 10
    assert sum("FROM recipients" in each for each in statements) == 1


async def test_each_refusal_reaches_only_its_own_request(site, mail):
    async with run_with_people(site, **TABLES) as daemon:
        results = await at_once(
            publish(daemon, {"title": "a", "to": "ana"}, idempotency_key="k"),
            publish(daemon, {"title": "a", "to": "ana"}, idempotency_key="k"),
            publish(daemon, {"title": "b", "to": "ana"}, idempotency_key="k"),
            publish(daemon, {"title": "c", "channels": "fax"}),
            *(publish(daemon, {"title": title, "to": "ana"}, "slow") for title in "def"),
            publish(daemon, {"title": "g", "to": "ana"}),
        )
        await daemon.settle()
    assert results[0] == results[1]
    errors = [type(each) for each in results if isinstance(each, Exception)]
    assert (errors, mail.titles) == ([Conflict, Invalid, TooFrequent], ["a", "d", "e", "g"])


async def test_one_bad_row_fails_neither_its_event_nor_those_beside_it(site, mail):
    async with run_with_people(site, "ana", "ben") as daemon:
        site.execute("UPDATE recipients SET profile = 'broken' WHERE id = 'ben'")
        names = ["ana", "ben", "ana"]
        receipts = await at_once(*(publish(daemon, {"to": n, "channels": "mail"}) for n in names))
        await daemon.settle()
        fates = [await daemon.fate(receipt.ids[0]) for receipt in receipts]
    assert fates == [("sent", "accepted"), ("dead", "internal_error"), ("sent", "accepted")]


async def test_a_change_between_two_events_of_one_commit_counts_for_the_second(site):
    async with run_with_people(site) as daemon:
        event, store = {"to": "ana", "channels": "inbox"}, daemon.services.store
        await publish(daemon, event)
        before, _, after = await at_once(
            publish(daemon, event),
            store.write(lambda tx: tx.recipients.choose("default", "ana", {"active": False})),
            publish(daemon, event),
        )
        assert (await daemon.fate(before.ids[0]))[0] == "sent"
        assert await daemon.fate(after.ids[0]) == ("skipped", "inactive")
