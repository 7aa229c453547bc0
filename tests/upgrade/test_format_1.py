"""An installation that commit 8461e54 left in the middle of its work opens whole and carries on.

The names of events and people are those of `write_format_1.py`.
"""

import json
import subprocess
import sys
from collections import Counter

import httpx
import pytest

from daemon.channels import Outcome
from tests.questions.support import answer, ask
from tests.support.consistency import broken_rules
from tests.support.files import files_of, inline
from tests.support.scripted import FAULT
from tests.support.site import bearer

MINUTE, HOUR = 60, 3600
SHOP, NORTH = bearer("the-shop-token"), bearer("the-north-token")
REFUSED = Outcome.rejected("no")
PENDING = {"held", "queued", "sending"}
DEVICES = ("service/laptop", "service/phone")

# Each message is its address, then the names of its events.
AT_ONCE = [
    ("chat:ben", "Claimed"),
    ("chat:ben", "Queued"),
    ("chat:ana-north", "North's queued"),
    ("mail:ben", "Fallback due"),
    *[(f"mail:p{number:03}", "Broadcast") for number in range(40, 110)],
]
LATER = {
    MINUTE: [("mail:ben", "Retry"), ("mail:gus", "Queued digest 1", "Queued digest 2")],
    2 * MINUTE: [("mail:ben", "Behind an outage")],
    10 * MINUTE: [("mail:ben", "Edited 2"), ("mail:ben", "Disk 3")],
    30 * MINUTE: [("mail:lea", "Alert")],
    HOUR: [("mail:ben", "Scheduled")],
    150 * MINUTE: [("mail:cy", "Quiet 1", "Quiet 2")],
    6 * HOUR: [("desk", "Retry-After")],
}
ON_RESUMING = [
    ("tg:ben", "Paused"),
    ("tg:dee", "Outlived its digest"),
    *[(device, name) for device in DEVICES for name in ("Push retry", "Push paused")],
]
EVERYTHING = [*AT_ONCE, *(message for due in LATER.values() for message in due), *ON_RESUMING]


@pytest.fixture(autouse=True)
def sms_is_still_down(providers):
    providers["sms"].answer = FAULT


@pytest.fixture
def sent(old, providers):
    """Returns a count of the messages sent so far that carry events of the old installation."""
    names = {id: name for name, id in old.ids.items()}
    names[old.outlived_its_digest] = "Outlived its digest"

    def count():
        messages = Counter()
        for provider in providers.values():
            for message, address, _ in provider.sent:
                known = [names[str(e.id)] for e in message.events if str(e.id) in names]
                place = json.loads(address)["endpoint"] if address.startswith("{") else address
                if known:
                    messages[place, *sorted(known)] += 1
        return messages

    return count


def as_far_as(old, new):
    """Returns `new` without the fields that the API has gained since it gave `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def without(fields, *names):
    return {name: value for name, value in fields.items() if name not in names}


async def resume(daemon):
    for channel in ("tg", "push"):
        await daemon.post(f"/v1/channels/{channel}/resume")
    await daemon.settle()


async def finish_the_work(daemon):
    await resume(daemon)
    for seconds in (MINUTE, MINUTE, MINUTE, 6 * HOUR, MINUTE):
        await daemon.advance(seconds)


async def check_history(daemon, old):
    for before in old.events.values():
        now = await daemon.get(f"/v1/events/{before['id']}")
        fixed = without(before, "deliveries", "counts", "expanding")
        assert as_far_as(fixed, now) == fixed
        deliveries = {each["id"]: each for each in now["deliveries"]}
        for delivery in before["deliveries"]:
            kept = without(delivery, "explanation")
            if delivery["status"] in ("queued", "sending"):
                kept = without(kept, "status", "reason", "detail", "attempts", "finished_at")
                attempts = deliveries[delivery["id"]]["attempts"][: len(delivery["attempts"])]
                assert as_far_as(delivery["attempts"], attempts) == delivery["attempts"]
            assert as_far_as(kept, deliveries[delivery["id"]]) == kept


async def check_people(daemon, old):
    for path, before in old.replies.items():
        if path.endswith("/inbox"):  # It shows no control characters. History still has them.
            before = json.loads(json.dumps(before).replace("\\u0000", ""))
        assert as_far_as(before, await daemon.get(f"/v1/{path}")) == before


async def test_history_is_as_it_was(site, old):
    async with site.run() as daemon:
        await check_history(daemon, old)


async def test_its_events_are_entered_in_the_lookup_tables_and_found(site, old, monkeypatch):
    monkeypatch.setattr("daemon.inbox.lookup.LEAST_LAG", 1)
    monkeypatch.setattr("daemon.store.candidates._FIRST_BUDGET", 1)
    async with site.run() as daemon:
        for _ in range(2):
            await daemon.advance(10)
        entered = {str(number) for (number,) in site.query("SELECT event_id FROM lookup_events")}
        assert set(old.ids.values()) - entered == set()
        found = await daemon.get("/v1/events", params={"q": "broadcast"})
        assert [event["id"] for event in found["items"]] == [old.ids["Broadcast"]]


async def test_people_groups_preferences_devices_and_inboxes_are_as_they_were(site, old):
    async with site.run() as daemon:
        await check_people(daemon, old)


async def test_each_piece_of_work_goes_out_once_and_at_its_time(site, old, sent):
    async with site.run() as daemon:
        expected = Counter(AT_ONCE)
        assert sent() == expected
        for seconds, messages in LATER.items():
            if seconds > MINUTE:  # The first retries have jitter.
                await daemon.advance(old.time + seconds - 1 - daemon.clock.now())
                assert sent() == expected
            await daemon.advance(old.time + seconds - daemon.clock.now())
            await daemon.advance(1)
            expected.update(messages)
            assert sent() == expected
        await resume(daemon)
        assert sent() == Counter(EVERYTHING)
    async with site.run() as daemon:
        await daemon.advance(24 * HOUR)
        assert sent() == Counter(EVERYTHING)


async def test_nothing_expires_because_the_daemon_was_stopped_for_a_weekend(site, old, sent):
    site.clock.advance(60 * HOUR)
    async with site.run() as daemon:
        await finish_the_work(daemon)
        dead = (await daemon.get("/v1/dead-letters"))["items"]
        assert [each["event_id"] for each in dead if each["reason"] == "expired"] == []
        assert sent() == Counter(EVERYTHING)


async def test_the_counts_agree_with_history_and_nothing_is_left_waiting(site, old):
    async with site.run() as daemon:
        assert (await daemon.stats("tg"))["queued"] == 2
        assert (await daemon.stats("push"))["queued"] == 4
        await finish_the_work(daemon)
        found = [each for id in old.ids.values() for each in await daemon.deliveries(id)]
        assert [each for each in found if each["status"] in PENDING] == []
        stats = await daemon.get("/v1/stats")
        assert stats["web_push_dropped"] == 1
        assert {(c["queued"], c["held"]) for c in stats["channels"].values()} == {(0, 0)}
        for channel in ("chat", "hook", "pager", "push"):
            statuses = Counter(each["status"] for each in found if each["channel"] == channel)
            assert stats["channels"][channel]["sent"] == statuses["sent"]
            assert stats["channels"][channel]["dead"] == statuses["dead"] + statuses["dropped"]
        assert (await daemon.http.get("/healthz")).status_code == 200


async def test_an_old_backlog_can_be_moved_and_its_text_is_kept(site, old, providers):
    async with site.run() as daemon:
        waiting = (await daemon.stats("tg"))["queued"]
        result = await daemon.post("/v1/channels/tg/move", {"to": "mail"})
        await daemon.settle()
        assert result["moved"] + result["skipped"] + result["left"] >= waiting > 0
        moved = "SELECT text_id FROM deliveries WHERE moved_from = 'tg' AND status = 'sent'"
        assert {text_id is not None for (text_id,) in site.query(moved)} == {True}
        assert broken_rules(site) == []


async def test_a_dead_letter_can_be_replayed(site, old, sent):
    async with site.run() as daemon:
        dead = (await daemon.get("/v1/dead-letters?channel=mail"))["items"]
        by_event = {each["event_id"]: each["id"] for each in dead}
        assert by_event.keys() == {old.ids["Refused"], old.ids["Gone"]}
        await daemon.post("/v1/dead-letters/replay", {"ids": [by_event[old.ids["Refused"]]]})
        await daemon.settle()
        assert sent() == Counter([*AT_ONCE, ("mail:ben", "Refused")])


async def test_a_switched_off_address_an_opt_out_and_a_routes_count_still_apply(site, old):
    async with site.run() as daemon:
        to_eve = await daemon.send("Hello", to="eve", channels="mail")
        assert await daemon.fate(to_eve) == ("skipped", "address_off")
        to_ben = await daemon.send(type="shop.paid", to="ben", channels="mail")
        assert await daemon.fate(to_ben) == ("skipped", "preference")
        over_the_limit = await daemon.send("Disk 4", type="disk.full")
        assert await daemon.fate(over_the_limit) == ("held", "storm")


async def test_waiting_work_can_still_be_replaced_cancelled_and_acknowledged(site, old, sent):
    async with site.run() as daemon:
        edit = {"payload": {"n": 3}, "subject": {"type": "doc", "id": "1"}}
        await daemon.send(type="doc.edited", to="ben", channels="mail", **edit)
        await daemon.post("/v1/events/cancel", {"ids": [old.ids["Scheduled"]]})
        await daemon.post(f"/v1/events/{old.ids['Alert']}/ack")
        await finish_the_work(daemon)
    stopped = {"Edited 2", "Scheduled", "Alert"}
    assert sent() == Counter(each for each in EVERYTHING if each[1] not in stopped)


async def test_a_session_and_an_idempotency_key_are_remembered(site, old):
    async with site.run() as daemon:
        event = {"to": "ana", "channels": "inbox", "headers": SHOP | {"Idempotency-Key": "order-7"}}
        assert await daemon.send("Once", **event) == old.ids["Once"]
        assert (await daemon.get("/v1/inbox/count", headers=bearer(old.session)))["unread"] == 2


async def test_the_link_in_an_old_mail_still_unsubscribes(site, old):
    async with site.run() as daemon, httpx.AsyncClient(trust_env=False) as mail_client:
        url = daemon.url + httpx.URL(old.unsubscribe_url).path
        response = await mail_client.post(url, data={"List-Unsubscribe": "One-Click"})
        assert response.status_code == 200
        event = await daemon.send(type="shop.paid", to="ana", channels="mail")
        assert await daemon.fate(event) == ("skipped", "preference")


async def test_browsers_are_given_the_same_push_key(site, old):
    push = {"browser": {"type": "webpush", "subject": "mailto:ops@example.org"}}
    async with site.run(channels=old.config["channels"] | push) as daemon:
        assert as_far_as(old.push_key, await daemon.get("/v1/push-key")) == old.push_key


async def test_the_tenants_stay_apart(site, old):
    async with site.run() as daemon:
        for path in ("/v1/recipients/ana/inbox", "/v1/events"):
            titles = {each["title"] for each in (await daemon.get(path, headers=NORTH))["items"]}
            assert {"North's inbox"} <= titles <= {"North's inbox", "North's queued"}
        foreign = await daemon.http.get(f"/v1/events/{old.ids['Paid']}", headers=NORTH)
        assert foreign.status_code == 404


async def test_history_shows_a_delivery_whose_digest_was_pruned(site, old):
    async with site.run() as daemon:
        assert await daemon.fate(old.outlived_its_digest, channel="mail") == (
            "sent",
            "digest_pruned",
        )
        listed = (await daemon.get("/v1/events?recipient=dee"))["items"]
        assert [each["counts"] for each in listed] == [{"sent": 1, "queued": 1}]


async def test_fallback_goes_on_although_a_digest_was_pruned(site, old, providers, sent):
    providers["tg"].answer = REFUSED
    async with site.run() as daemon:
        await resume(daemon)
        await daemon.send("Elsewhere", to="ana", channels="tg", headers=NORTH)
        assert "Elsewhere" in providers["mail"].titles
        assert sent()["mail:ben", "Paused"] == 1
        fallback = await daemon.fate(old.outlived_its_digest, fallback_from="tg")
        assert fallback == ("skipped", "already_used")


@pytest.mark.sqlite_only
async def test_the_old_file_moves_straight_to_postgresql(site, old, postgres, sent):
    url = postgres.new_url()
    command = [sys.executable, "-m", "daemon", "migrate", "--config", site.path, "--to", url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    site.database = url
    async with site.run() as daemon:
        await check_history(daemon, old)
        await check_people(daemon, old)
        await finish_the_work(daemon)
        assert sent() == Counter(EVERYTHING)


async def test_an_old_event_can_be_updated_and_alerts_work_beside_it(site, old, providers):
    async with site.run() as daemon:
        await daemon.send("Newer", replaces=old.ids["Scheduled"])
        for status in ("firing", "resolved"):
            alert = {"key": "disk", "status": status}
            await daemon.send(status, alert=alert, to="ben", channels=["mail", "inbox"])
        await daemon.advance(HOUR)
        assert await daemon.fate(old.ids["Scheduled"], channel="mail") == ("cancelled", "replaced")
    assert {"Newer", "firing", "resolved"} <= set(providers["mail"].titles)
    assert broken_rules(site) == []


async def test_an_old_event_can_become_a_question_with_a_file(site, old):
    async with site.run() as daemon:
        replaces, files = old.ids["Scheduled"], [inline()]
        event = await ask(daemon, ["ben"], replaces=replaces, attachments=files)
        await daemon.advance(HOUR)
        daemon.sessions = {
            "ben": bearer((await daemon.post("/v1/recipients/ben/sessions"))["token"])
        }
        assert await answer(daemon, "ben", event, "yes") == 200
        assert await files_of(daemon, event) == {"log.txt": b"A line\n"}
    assert broken_rules(site) == []


async def test_old_items_are_searched_and_old_devices_go_with_the_sessions(site, old):
    site.execute(
        f"""INSERT INTO inbox
            (id, tenant, recipient, event_id, created_at, actionable, open, hidden)
            VALUES (1, 'default', 'ana', {old.ids["Alert"]}, 1, 0, 0, 0)"""
    )
    async with site.run() as daemon:
        inbox = "/v1/recipients/ana/inbox"
        items = (await daemon.get(inbox))["items"]
        for item in items:
            found = await daemon.get(inbox, params={"q": item["title"].upper()})
            assert item["id"] in [each["id"] for each in found["items"]]
        waiting = (await daemon.get(inbox, params={"needs_action": True}))["items"]
        assert [(each["title"], each["can_acknowledge"]) for each in waiting] == [("Alert", True)]
        assert (await daemon.stats("mail"))["health"]["state"] != "untried"
        [(owner,)] = site.query("SELECT DISTINCT recipient FROM devices")
        await daemon.call("DELETE", f"/v1/recipients/{owner}/sessions")
        assert site.query("SELECT id FROM devices") == []
