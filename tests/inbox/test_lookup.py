"""The lookup tables change how fast things are found, and never what is found."""

import random

import pytest

from daemon.channels import Outcome
from tests.catalog.support import DOCUMENT
from tests.inbox.test_erasure import stored_bytes
from tests.support.people import DAY, HOUR
from tests.support.scripted import scripted
from tests.support.site import bearer

WORDS = ["Échec", "backup", "备份失败了", "100%", "it's", 'say"so', "a\\b", "ПРИВЕТ", "x", "(or)"]
QUERIES = [*WORDS, "echec BACK", "失败", "了", "ck", "qx", "nowhere", "zed", "ZÉD", "'", '"', "\\"]
TYPES = [None, "backup", "backup.failed", "backups", "t" * 100]
INBOX_FILTERS = [
    *({"q": query} for query in [*QUERIES, "bob posted", "someone", "\0"]),
    *({"type": name} for name in [*TYPES[1:], "backup.*", "*", "absent"]),
    {"q": "backup", "type": "backup.*"},
    {"q": "echec", "unread": False},
    {"q": "echec", "unread": True},
    {"q": "x", "archived": True},
]
HISTORY_FILTERS = [
    *(each for each in INBOX_FILTERS if each.keys() <= {"q", "type"} and each.get("q") != "\0"),
    *({name: text} for name in ("q", "recipient") for text in ("ana", "Cy", "OLD@x", "new@x")),
    *({"channel": name} for name in ("mail", "other", "inbox", "absent")),
    *({"status": s} for s in ("held", "queued", "sent", "dead", "cancelled", "skipped")),
    {"q": "needle"},
    {"q": "backup", "recipient": "ana", "status": "sent", "channel": "mail"},
]


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr("daemon.inbox.lookup.LEAST_LAG", 1)


def lag(site):
    query = "SELECT count(*) FROM events WHERE id NOT IN (SELECT event_id FROM lookup_events)"
    return site.query(query)[0][0]


async def all_pages(daemon, path, wanted):
    found, params = [], {"limit": 7, **wanted}
    while True:
        page = await daemon.get(path, params=params)
        found += [item["id"] for item in page["items"]]
        if not page["next_cursor"]:
            return found
        params["before"] = page["next_cursor"]


async def publish_a_mixture(daemon, chance):
    events = [
        {
            "title": " ".join(chance.sample(WORDS, 2)) if chance.random() < 0.3 else "Plain",
            "type": chance.choice(TYPES) if chance.random() < 0.3 else None,
            "to": chance.choices(["ana", "bob", "cy", ["ana", "cy"]], [9, 1, 1, 1])[0],
            "payload": {"key": chance.choice(["Zed", "ZÉD"])} if chance.random() < 0.1 else {},
        }
        for _ in range(30)
    ]
    events += [
        {"type": "posted", "subject": DOCUMENT, "payload": {"title": "T"}, "actor": "bob"},
        {"title": "Long", "payload": {"hay": "hay " * 9000 + "needle"}},
        {"title": "Later", "send_at": daemon.clock.now() + 9 * DAY},
        {"title": "Paused", "channels": "other"},
    ]
    await daemon.post("/v1/events/batch", [{"to": "ana"} | event for event in events])
    await daemon.settle()


@pytest.mark.slow
async def test_a_lookup_finds_what_a_scan_finds(run, site, providers, eager, monkeypatch):
    async def compare():
        moments = [started + n * HOUR for n in (-1, 1, 25)]
        times = [{name: at} for name in ("since", "until") for at in moments]
        requests = [("/v1/recipients/ana/inbox", each) for each in INBOX_FILTERS]
        requests += [("/v1/events", each) for each in [*HISTORY_FILTERS, *times, {"q": first}]]
        for path, wanted in requests:
            found = []
            for budget in (1, 10_000):
                monkeypatch.setattr("daemon.store.candidates._FIRST_BUDGET", budget)
                found.append(await all_pages(daemon, path, wanted))
            assert found[0] == found[1], (path, wanted)

    chance = random.Random(1)
    async with run() as daemon:
        site.configure(channels={"mail": scripted(), "other": scripted()})
        await daemon.post("/v1/reload")
        await daemon.post("/v1/channels/other/pause")
        await daemon.put("/v1/recipients/ana", {"addresses": {"mail": "a@x", "other": "old@x"}})
        await daemon.put("/v1/recipients/cy", {"name": "Cy Twombly", "addresses": {"mail": "c@x"}})
        cy = bearer((await daemon.post("/v1/recipients/cy/sessions"))["token"])
        await daemon.put("/v1/me", {"daily_digest": ["*"]}, headers=cy)
        started, first = daemon.clock.now(), await daemon.send("First", to="ana")
        providers["mail"].next += [Outcome.rejected("550")] * 2
        for _ in range(2):
            await publish_a_mixture(daemon, chance)
            await daemon.post("/v1/inbox/read-all", headers=daemon.ana)
            await daemon.advance(DAY)
        assert lag(site) == 0
        assert site.query("SELECT 1 FROM deliveries WHERE is_digest = 1")
        await compare()

        # What has changed or come since, and has yet to be entered.
        monkeypatch.setattr("daemon.inbox.lookup._has_work", lambda tx: False)
        await daemon.post("/v1/inbox/archive", {"all_read": True}, headers=daemon.ana)
        await daemon.put("/v1/recipients/ana", {"addresses": {"mail": "a@x", "other": "new@x"}})
        await daemon.post("/v1/channels/other/resume")
        await daemon.post("/v1/events/cancel", {"filter": {"q": "later"}})
        await daemon.send("Échec again", replaces=first)
        await publish_a_mixture(daemon, chance)
        site.execute(f"UPDATE events SET words = 'qx' WHERE id = {first}")
        assert lag(site) > 30
        await compare()


async def test_a_changed_text_is_entered_again(run, site, eager, monkeypatch):
    monkeypatch.setattr("daemon.store.candidates._FIRST_BUDGET", 1)
    subject = f"/v1/subjects/{DOCUMENT['type']}/{DOCUMENT['id']}"
    async with run() as daemon:
        await daemon.put(subject, {"data": {"customer": "Zelda"}})
        await daemon.send(type="ticket", subject=DOCUMENT, to="ana")
        await daemon.post("/v1/events/batch", [{"title": "Other", "to": "ana"}] * 9)
        await daemon.advance(60)
        await daemon.call("DELETE", subject)
        await daemon.advance(60)
        assert (lag(site), site.query("SELECT * FROM lookup_changes")) == (0, [])
        found = [await all_pages(daemon, "/v1/events", {"q": q}) for q in ("zelda", "ticket of")]
        assert list(map(len, found)) == [0, 1]


async def test_an_erased_text_leaves_the_tables_and_the_files(run, site, eager):
    async with run() as daemon:
        await daemon.put("/v1/recipients/zoe", {"addresses": {"mail": "zoe-q@x"}})
        await daemon.send("诊断书", to="zoe")
        await daemon.send("Kept", to="ana")
        await daemon.advance(60)
        assert lag(site) == 0
        await daemon.call("DELETE", "/v1/recipients/zoe")
        rows = str([site.query(f"SELECT * FROM {table}") for table in site.tables()])
        assert ("诊断" in rows, "zoe-q" in rows) == (False, False)
        if not site.database:
            assert site.query("SELECT * FROM lookup_trigram_list WHERE term > 'zz'") == []
            assert not any(letter.encode() in stored_bytes(site) for letter in "诊断书")
        await daemon.advance(60)
        assert lag(site) == 0


async def test_pruning_empties_them(run, site, eager):
    async with run(retention={"history": "1d"}) as daemon:
        await daemon.put("/v1/recipients/ana", {"addresses": {"mail": "a@x"}})
        await daemon.send("Gone", to="ana", channels="mail")
        await daemon.advance(60)
        tables = [f"lookup_{name}" for name in ("events", "deliveries", "periods", "changes")]
        assert [len(site.query(f"SELECT * FROM {table}")) for table in tables] == [1, 1, 1, 0]
        await daemon.advance(2 * DAY)
        await daemon.advance(60)
        assert not any(site.query(f"SELECT * FROM {table}") for table in tables)
        assert site.database or site.query("SELECT * FROM lookup_trigram_list") == []


async def test_filling_gives_way_to_a_busy_daemon_up_to_a_bound(run, site, monkeypatch):
    monkeypatch.setattr("daemon.inbox.lookup.MOST_LAG", 500)
    batch = [{"title": "Busy", "to": "ana", "channels": "inbox"}] * 300
    async with run() as daemon:
        await daemon.post("/v1/events/batch", batch)
        await daemon.advance(1)
        assert lag(site) == 300
        await daemon.post("/v1/events/batch", batch)
        await daemon.advance(1)
        assert lag(site) < 600
        for _ in range(12):
            await daemon.advance(1)
        assert lag(site) < 100
