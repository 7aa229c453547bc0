"""The installation that the state machine drives, and a model of what it has been told."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from daemon.channels import Outcome, Scope
from daemon.routing.submission import Submission
from daemon.routing.validation import Origin
from tests.bounces.support import report
from tests.catalog.support import declare, saying
from tests.support.consistency import broken_rules
from tests.support.files import stored_ids
from tests.support.scripted import (
    FAULT,
    PROVIDERS,
    message_id_of,
    scripted_editor,
    scripted_mail,
)
from tests.support.site import bearer, crash

HOUR, DAY = 3600, 86400
PEOPLE = ("ana", "ben")
CHANNELS = ("chat", "email")
ANSWERS = {
    "accept": Outcome.sent(),
    "fail": FAULT,
    "refuse": Outcome.rejected("550"),
    "put off": Outcome.throttled("429", wait=DAY, scope=Scope.CHANNEL),
    "put off one": Outcome.try_later("450", wait=DAY),
    "gone": Outcome.address_gone("blocked"),
    "deny": Outcome.denied("554 5.7.1"),
    "hang": None,
}
_TYPES = {
    "edit": saying("Edit", debounce="60s"),
    "receipt": saying("Receipt", mandatory=True),
    "reset": saying("Code {{ payload.code }}", immediate=True, sensitive=True, expire_after="10m"),
}
GUEST, SECRET = "guest@example.org", "s3cr3t"
_ESCALATION = {"types": "alert", "to": [], "escalate": [{"after": "5m", "to": "ben"}]}
_SORTING = [{"tags": "noise", "drop": "noise"}, {"tags": "grave", "priority": "critical"}]
_DROPPED_YET_DELIVERED = """SELECT d.id FROM deliveries d JOIN events e ON e.id = d.event_id
    WHERE e.document LIKE '%"noise"%'"""
_PENDING = ("held", "queued", "merged")
_SHOWN = """SELECT d.id, shown.status, shown.reason FROM deliveries d
    JOIN deliveries shown ON shown.id = coalesce(d.digest_id, d.id)"""
_WITHOUT_A_TEXT = """SELECT id FROM deliveries WHERE reason = 'accepted'
    AND event_id NOT IN (SELECT id FROM events WHERE type = 'reset')
    AND (text_id IS NULL OR (text_id != '' AND text_id NOT IN (SELECT id FROM sent_texts)))"""
_RESOLUTIONS = "SELECT thread, max(id) FROM events WHERE update_kind = 'resolved' GROUP BY thread"
_OUTDATED_YET_ESCALATING = """SELECT e.id FROM escalations s JOIN events e ON e.id = s.event_id
    JOIN events later ON later.thread = e.thread AND later.id > e.id
    WHERE s.state = 'waiting' AND later.update_kind IS DISTINCT FROM 'closed'"""
_ANSWERED = "SELECT id, answer, answered_by FROM questions WHERE answer IS NOT NULL"
_ANSWERED_YET_ESCALATING = """SELECT e.id FROM escalations s JOIN events e ON e.id = s.event_id
    JOIN questions q ON q.id = e.question
    WHERE s.state = 'waiting' AND q.state = 'answered' AND e.created_at < q.closed_at"""
_SETTLED_YET_AWAITED = """SELECT i.id FROM inbox i JOIN events e ON e.id = i.event_id
    LEFT JOIN questions q ON q.id = e.question
    WHERE i.awaits > 0 AND coalesce(q.state, '') != 'open'
    AND (i.awaits = 1 OR e.acknowledged_at IS NOT NULL OR e.is_cancelled = 1)"""
_SECRET_ELSEWHERE = f"""SELECT id FROM events WHERE document LIKE '%{SECRET}%'
    UNION SELECT i.id FROM inbox i JOIN events e ON e.id = i.event_id WHERE e.type = 'reset'"""
_UNTOLD = """SELECT d.id, d.reason FROM deliveries d WHERE d.is_digest = 0 AND d.purged = 0
    AND d.status IN ('sent', 'dead') AND d.event_id IN (
        SELECT id FROM events WHERE type IN ('news', 'receipt', 'reset', 'edit')
        AND update_kind IS DISTINCT FROM 'closed')
    AND NOT EXISTS (SELECT 1 FROM feedback f WHERE f.delivery_id = d.id AND f.kind = CASE
        WHEN d.status = 'sent' THEN 'delivered' WHEN d.reason = 'bounced' THEN 'bounced'
        ELSE 'failed' END)"""
_CLOSED_AND_SHOWN = "SELECT id FROM questions WHERE state != 'open' AND is_shown = 1"


@dataclass
class Person:
    addresses: dict
    opted_out: set = field(default_factory=set)
    active: bool = True
    quiet_from: int | None = None
    """The first of three quiet hours."""
    paused_until: float = 0
    has_digest: bool = False
    """For news, at midnight."""


class World:
    def __init__(self, site):
        PROVIDERS.clear()
        self.site = site
        site.clock.wall = site.clock.running = 1_800_000_000.0
        self.people = {name: Person({c: f"{c}:{name}" for c in CHANNELS}) for name in PEOPLE}
        self.passwords = dict.fromkeys(CHANNELS, 0)
        self.removed = set()
        self.has_types = True
        self.events = []
        self.cancelled = set()
        self.acknowledged = set()
        self.answers = {}
        """By question: the answer that was taken, and whose it was."""
        self.mutes = {}
        """By id: what each silences, and its end."""
        self.blocked = set()
        self._bounced = Counter()
        """By message: how many reports have taken back its arrival."""
        self._latest = {}
        """By thread, channel and person: the newest event that has been tried."""
        self._resolved = {}
        """By thread: its latest resolution, as of the last step."""
        self._may_revive = False
        """The move under way is a replay."""
        self.daemon = None
        self._closed = set()
        """The questions that were closed as of the last step."""
        self._checked_tries = Counter()
        self._states = {}
        declare(site, _TYPES)
        site.configure(
            routes=[*_SORTING, _ESCALATION],
            retention={"history": "1h", "dead_letters": "1d", "feedback": "100d"},
            breaker={"threshold": 2},
            heartbeats={"backup": {"every": "1h", "grace": "10m", "to": "ana"}},
        )

    def channels(self):
        tables = {
            "chat": scripted_editor(fallback="email", ordered=True, queue_limit=4),
            "email": scripted_mail(concurrency=2),
        }
        if "email" in self.removed:
            del tables["chat"]["fallback"]
        return {
            name: table | {"timeout": "1h", "password": f"password {self.passwords[name]}"}
            for name, table in tables.items()
            if name not in self.removed
        }

    async def start(self):
        """Run the daemon in a task of its own, since its cancel scopes end where they began."""
        started, self._stop = asyncio.Event(), asyncio.Event()

        async def run():
            async with self.site.run(channels=self.channels()) as self.daemon:
                started.set()
                await self._stop.wait()

        self._task = asyncio.create_task(run())
        waiting = asyncio.create_task(started.wait())
        await asyncio.wait([self._task, waiting], return_when=asyncio.FIRST_COMPLETED)
        if self._task.done():
            waiting.cancel()
            self._task.result()

    async def kill(self):
        crash(self.daemon)
        self._stop.set()
        await self._task

    async def reload(self):
        server = {"types_dir": "types"} if self.has_types else {}
        self.site.configure(channels=self.channels(), server=server)
        await self.daemon.post("/v1/reload")

    async def save(self, name):
        person = self.people[name]
        start = person.quiet_from
        quiet = "off" if start is None else f"{start}:00-{(start + 3) % 24}:00"
        profile = {"addresses": person.addresses, "active": person.active, "quiet_hours": quiet}
        await self.daemon.put(f"/v1/recipients/{name}", profile | {"groups": ["team"]})

    async def publish(self, kind, to, channels, **fields):
        channels = [channel for channel in channels if channel not in self.removed] or None
        event = await self.daemon.publish(kind, type=kind, to=to, channels=channels, **fields)
        self.events.append(event)
        await self.step()

    async def publish_at_once(self, kinds, to, channels):
        """So that they share a commit, and are routed together."""
        channels = [channel for channel in channels if channel not in self.removed] or None
        events = [Submission(title=kind, type=kind, to=to, channels=channels) for kind in kinds]
        publish = partial(self.daemon.services.publisher.publish, Origin("default", "admin"))
        receipts = await asyncio.gather(*(publish([event]) for event in events))
        self.events += [str(receipt.ids[0]) for receipt in receipts]

    async def call_as(self, name, method, path, body=None):
        """Returns whether they could: an inactive person has no session."""
        if is_active := self.people[name].active:
            token = (await self.daemon.post(f"/v1/recipients/{name}/sessions"))["token"]
            await self.daemon.call(method, path, body, headers=bearer(token))
        return is_active

    async def give_answer(self, name, event, choice):
        if not self.people[name].active:
            return
        token = (await self.daemon.post(f"/v1/recipients/{name}/sessions"))["token"]
        path, body = f"/v1/events/{event}/answer", {"answer": choice}
        reply = await self.daemon.http.post(path, json=body, headers=bearer(token))
        assert reply.status_code in (200, 404, 409)
        if reply.is_success:
            [(question,)] = self.site.query(f"SELECT question FROM events WHERE id = {event}")
            assert self.answers.setdefault(question, (choice, name)) == (choice, name)
            assert event not in self.cancelled or question in self._closed

    async def send_reset(self, to, channels, delay):
        if self.has_types:
            is_to_guest = to == [GUEST] and "email" not in self.removed
            to, channels = ([{"email": GUEST}], []) if is_to_guest else (["group:team"], channels)
            send_at = self.site.clock.now() + delay
            await self.publish("reset", to, channels, payload={"code": SECRET}, send_at=send_at)

    async def bounce(self, back, status):
        for message, address, _ in PROVIDERS["email"].sent[-back:][:1]:
            raw = report(message_id_of(message), address, status)
            reply = await self.daemon.http.post("/v1/bounces", content=raw)
            self._bounced[message.id] += reply.json()["result"] != "ignored"
            if reply.json()["result"] == "blocked":
                self.blocked.add(address)

    async def unblock(self):
        for address in self.blocked:
            await self.daemon.http.delete(f"/v1/bounces/{address}")
        self.blocked.clear()

    async def advance(self, seconds):
        await self.step()
        self.site.clock.advance(seconds)
        await self.step()

    async def replay(self):
        self._may_revive = True
        await self.daemon.post("/v1/dead-letters/replay", {"all": True})
        await self.step()
        self._may_revive = False

    async def move_backlog(self, source, *, dead_too):
        [target] = set(CHANNELS) - {source}
        self._may_revive = dead_too
        wanted = {"to": target, "dead_letters": dead_too}
        reply = await self.daemon.http.post(f"/v1/channels/{source}/move", json=wanted)
        assert reply.is_success or self.removed
        await self.step()
        self._may_revive = False

    async def retry_if(self, is_wanted):
        """Have all that is queued or dead tried now."""
        if is_wanted:
            for channel in CHANNELS:
                await self.daemon.http.post(f"/v1/channels/{channel}/reset")
                await self.step()
            await self.replay()

    @asynccontextmanager
    async def mending(self, channel, trouble):
        """Once the provider works again and the operator has acted, nothing waits any longer."""
        self.answer(channel, trouble)
        await self.publish("receipt", ["group:team"], [channel], priority="critical")
        self.answer(channel, "accept")
        await self.step()
        yield
        await self.step()
        assert channel in self.removed or (await self.daemon.stats(channel))["queued"] == 0

    @asynccontextmanager
    async def unreadable(self, table, column, row):
        """Meanwhile this row cannot be parsed. What that kills may be replayed afterwards."""
        found = self.site.query(f"SELECT {column} FROM {table} WHERE id = {row}")
        self.site.execute(f"UPDATE {table} SET {column} = '{{' WHERE id = {row}")
        yield
        for (stored,) in found:
            self.site.execute(f"UPDATE {table} SET {column} = '{stored}' WHERE id = {row}")

    def forget(self, name):
        """Their deliveries and their choices are about to be deleted with them."""
        self.people[name].opted_out.clear()
        kept = {a for who in set(PEOPLE) - {name} for a in self.people[who].addresses.values()}
        self.blocked &= kept | {GUEST}
        self.people[name].paused_until, self.people[name].has_digest = 0, False
        for (number,) in self.site.query(f"SELECT id FROM deliveries WHERE recipient = '{name}'"):
            del self._states[number]

    def answer(self, channel, name):
        provider = PROVIDERS[channel]
        provider.answer = ANSWERS[name]
        if name == "hang":
            provider.hanging = True
        else:
            provider.release_all(ANSWERS[name])

    @property
    def hour(self):
        return int(self.site.clock.now() // HOUR % 24)

    async def step(self):
        """Let all happen that will without time passing, and check every invariant."""
        # A loop that spins without progress never settles.
        await asyncio.sleep(0)
        await self.daemon.settle()
        assert self.daemon.services.status.troubles() == []
        assert broken_rules(self.site) == []
        assert self.site.query(_DROPPED_YET_DELIVERED) == []
        for channel in CHANNELS:
            tries = PROVIDERS[channel].tries
            for message, address, _ in tries[self._checked_tries[channel] :]:
                assert address not in self.blocked
                if address != GUEST:
                    self._check_consent(channel, message, address)
                self._check_not_ended(message)
                self._check_files_and_buttons(channel, message)
                for event in message.events:
                    self._check_not_muted(channel, event)
                    self._check_not_stale(event)
                    self._check_thread(channel, message, event)
            self._checked_tries[channel] = len(tries)
        arrived = Counter(each.message.id for c in CHANNELS for each in PROVIDERS[c].sent)
        assert set((arrived - self._bounced).values()) <= {1}, (
            "a message that was accepted went again"
        )
        self._check_endings_last()
        self._resolved |= dict(self.site.query(_RESOLUTIONS))
        assert self.site.query(_WITHOUT_A_TEXT) == []
        assert self.site.query(_SECRET_ELSEWHERE) == []
        assert self.site.query(_UNTOLD) == []
        assert self.site.query(_OUTDATED_YET_ESCALATING) == []
        assert self.site.query(_ANSWERED_YET_ESCALATING) == []
        assert self.site.query(_SETTLED_YET_AWAITED) == []
        for question, choice, by in self.site.query(_ANSWERED):
            assert (choice, by) in (self.answers[question], (self.answers[question][0], None))
        self._closed = {question for (question,) in self.site.query(_CLOSED_AND_SHOWN)}

    def orphans(self):
        """The files that are stored although no event has them."""
        return stored_ids(self.site) - {
            n for (n,) in self.site.query("SELECT file_id FROM event_files")
        }

    def pending(self):
        return [state for state in self._states.values() if state[0] in _PENDING]

    def _check_consent(self, channel, message, address):
        """A try begins right after its claim, so the model is as the claim found the store."""
        person = self.people[message.recipient]
        assert person.active
        assert address == person.addresses.get(channel)
        is_quiet = person.quiet_from is not None and (self.hour - person.quiet_from) % 24 < 3
        for event in message.events:
            assert event.type in ("receipt", "reset") or channel not in person.opted_out
            is_silent = message.update and message.update.is_silent
            may_disturb = event.priority == "critical" or is_silent or event.type == "reset"
            assert may_disturb or not is_quiet
            if not (may_disturb or event.type == "receipt"):
                self._check_own_waits(person, event)
            assert str(event.id) not in self.cancelled
            is_a_step = event.type == "alert" and (event.to, message.recipient) == (("ana",), "ben")
            assert not (is_a_step and str(event.id) in self.acknowledged)

    def _check_own_waits(self, person, event):
        now = self.site.clock.now()
        assert now >= person.paused_until or event.is_resolution
        if person.has_digest and event.type == "news" and not event.question:
            assert now // DAY > max(event.created_at, event.send_at or 0) // DAY

    def _check_files_and_buttons(self, channel, message):
        """No file is gone while a delivery needs it, and no closed question is asked."""
        files = [file.name for event in message.events for file in event.attachments]
        assert [each.name for each in message.attachments] == files
        for event in message.events:
            assert len(message.events) == 1 or not event.question
            assert event.update_kind != "closed" or (channel == "chat" and message.update.is_silent)
            if event.question in self._closed:
                assert not message.buttons
                assert "Answer in your inbox" not in message.body.plain

    def _check_not_muted(self, channel, event):
        for what, end in self.mutes.values():
            is_covered = event.type in what.get("types", ()) or channel in what.get("channels", ())
            assert not (is_covered and self.site.clock.now() < end) or event.mandatory

    def _check_not_stale(self, event):
        if event.type == "reset":
            assert self.site.clock.now() <= max(event.created_at, event.send_at or 0) + 600
            assert event.payload == {"code": SECRET}

    def _check_thread(self, channel, message, event):
        """Updates never go back in time, and only those who were sent a firing get its end."""
        if event.thread is None:
            return
        where = (event.thread, channel, message.recipient)
        # A question's end has no text of its own, and the steps of an expired one may follow it.
        text = event.replaces if event.update_kind == "closed" else event.id
        assert text >= self._latest.get(where, 0), "an older text follows a newer one"
        if event.is_resolution:
            assert event.priority != "critical"
            assert any((event.thread, c, message.recipient) in self._latest for c in CHANNELS)
        else:
            assert event.id > self._resolved.get(event.thread, 0), "it fires after it has resolved"
        self._latest[where] = text

    def _check_not_ended(self, message):
        before = self._states.get(int(message.id.partition("-")[0]))
        assert before is None or self._may_change(before), f"it was {before}, and went again"

    def _check_endings_last(self):
        states = {number: (status, reason) for number, status, reason in self.site.query(_SHOWN)}
        for number, before in self._states.items():
            now = states.get(number)
            if now is None:
                assert before[0] not in _PENDING, f"{before} has vanished"
            elif now == ("dead", "bounced") != before:
                assert self._bounced.total(), "it has bounced without a report"
            elif now != before and not self._may_change(before):
                # A dead digest's members can still be cancelled, and a gap's losses are restored.
                assert (before[0], now[0]) in {("dead", "cancelled"), ("skipped", "dead")}
        self._states = states

    def _may_change(self, state):
        status, reason = state
        is_replayed = self._may_revive and status == "dead"
        return status in _PENDING or is_replayed or reason == "shared_address"
