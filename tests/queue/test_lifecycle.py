"""The lifecycle is the one writer of a status, and its table is the one set of rules."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import pytest

from daemon.channels import Outcome
from daemon.model.delivery import Hold, Reason, Status
from daemon.queue import lifecycle
from daemon.queue.transitions import TRANSITIONS, Attempted, Cause, Change
from daemon.store.claims import Retry
from tests.catalog.support import DOCUMENT, declare, saying
from tests.support.consistency import broken_rules
from tests.support.people import DAY, change, opt_out, run_with_people, start_quiet_hours
from tests.support.scripted import scripted, scripted_push
from tests.timing.support import step_states

ROOT = Path(__file__).parents[2]
OWNER, STORE = "queue/lifecycle.py", "store/deliveries.py"
WRITING_CALLS = {
    ("deliveries", "insert"),
    ("deliveries", "update"),
    ("queue", "add"),
    ("queue", "remove"),
    ("holds", "add"),
    ("holds", "remove"),
    ("claims", "make"),
    ("claims", "put_back"),
    ("claims", "withdraw"),
}
WRITING_SQL = re.compile(
    r"(?is)INSERT INTO deliveries\b|UPDATE deliveries SET((?!WHERE).)*\bstatus ="
)


def status_writes(source, name):
    """Yields the line of each place in a module that writes a delivery's status."""
    knows_deliveries = "Delivery" in source or "deliveries" in source
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(attr="status", ctx=ast.Store()) if knows_deliveries:
                is_allowed = name == OWNER
            case ast.Call(func=ast.Attribute(ast.Attribute(attr=table), method)):
                is_allowed = name == OWNER or (table, method) not in WRITING_CALLS
            case ast.Call(ast.Name("Delivery" | "replace"), arguments, keywords):
                sets_it = len(arguments) > 6 or any(each.arg == "status" for each in keywords)
                is_allowed = name == STORE or not sets_it
            case ast.Constant(str(text)):
                is_allowed = name == STORE or not WRITING_SQL.search(text)
            case _:
                is_allowed = True
        if not is_allowed:
            yield node.lineno


def test_nothing_else_writes_a_status():
    found = [
        f"{name}:{line}"
        for path in (ROOT / "daemon").rglob("*.py")
        for name in [path.relative_to(ROOT / "daemon").as_posix()]
        for line in status_writes(path.read_text(), name)
    ]
    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        "def f(d: Delivery): d.status, d.reason = 1, 2",
        "tx.deliveries.update(rows)",
        "self._tx.queue.remove(ids)",
        "replace(d, status=1)",
        "Delivery(0, 't', 1, 'c', 'r', None, Status.SENT)",
        "run(\"UPDATE deliveries SET reason = ?, status = 'dead' WHERE id = ?\")",
    ],
)
def test_that_check_finds_each_way_to_write_one(source):
    assert list(status_writes(source, "routing/new.py")) == [1]


def state_diagram():
    labels = {}
    for cause, (sources, target) in TRANSITIONS.items():
        for source in sources:
            labels.setdefault((source, target), []).append(cause)
    arrows = (f"    {a} --> {b}: {' / '.join(causes)}" for (a, b), causes in labels.items())
    return "\n".join(["```mermaid", "stateDiagram-v2", "    [*] --> new", *arrows, "```"])


def test_the_manuals_diagram_is_drawn_from_the_table():
    diagram = state_diagram()
    assert diagram in (ROOT / "docs/architecture.md").read_text(), f"it should be:\n{diagram}"


async def one_of_each_status(daemon, providers):
    """Returns a stored delivery's id for each status, and for members of digests."""
    mail, events = providers["mail"], {}
    subscription = {"endpoint": "service/1", "keys": {}}
    await daemon.post("/v1/recipients/ana/push-subscriptions", subscription)

    async def send(name, outcome=None, **fields):
        mail.answer = outcome
        events[name] = await daemon.send(name, **{"to": "ana", "channels": "mail"} | fields)

    async def digest(name, outcome=None):
        await start_quiet_hours(daemon, "ana")
        await send("the other member")
        await send(name, outcome)
        await change(daemon, "ana", quiet_hours="off")

    await send("sent")
    await send("dead", Outcome.rejected("550"))
    await send("purged", Outcome.rejected("550"))
    [purged] = await daemon.deliveries(events["purged"])
    await daemon.post("/v1/dead-letters/purge", {"ids": [purged["id"]]})
    await send("queued", Outcome.try_later("450"))
    await send("held", send_at=daemon.clock.now() + DAY)
    await send("cancelled", send_at=daemon.clock.now() + DAY)
    await daemon.post("/v1/events/cancel", {"ids": [events["cancelled"]]})
    await send("skipped", to="nobody")
    await send("dropped", channels="push")
    await digest("merged", Outcome.try_later("450"))
    await digest("in a sent digest")
    mail.hanging = True
    await send("sending")
    await digest("in a digest being sent")
    del events["the other member"]
    return {name: int((await daemon.deliveries(event))[0]["id"]) for name, event in events.items()}


CHANNELS = {"mail": scripted(), "push": scripted_push(queue_limit=0)}


async def test_a_transition_that_the_table_does_not_allow_changes_nothing(site, providers):
    async with run_with_people(site, channels=CHANNELS) as daemon:
        ids = await one_of_each_status(daemon, providers)
        tables = ("deliveries", "queue", "holds", "inbox", "notices", "delivery_counts")
        before = [sorted(site.query(f"SELECT * FROM {table}"), key=str) for table in tables]
        [(token,)] = site.query(f"SELECT claim FROM queue WHERE delivery_id = {ids['sending']}")

        def try_all(tx):
            made = []
            for name, number in ids.items():
                [stored] = tx.deliveries.get_many([number])
                params = Attempted(token, None, Retry(0)) if name == "sending" else None
                for cause, (sources, _) in TRANSITIONS.items():
                    if name not in sources:
                        # Whatever the caller believes, it is the stored state that counts.
                        claimed = replace(stored, status=sources[-1])
                        made += lifecycle.apply(tx, [Change(claimed, cause, params=params)], 0)
            return made

        assert await daemon.services.store.write(try_all) == []
        assert [sorted(site.query(f"SELECT * FROM {t}"), key=str) for t in tables] == before


async def test_only_the_holder_of_a_claim_ends_it_and_nobody_claims_it_twice(site, providers):
    async with run_with_people(site, channels=CHANNELS) as daemon:
        ids = await one_of_each_status(daemon, providers)

        def work(tx):
            [(token, entry), _] = sorted(tx.claims.abandoned("mail", own_too=True))
            [sending], [member] = (
                tx.deliveries.get_many([ids[name]])
                for name in ("sending", "in a digest being sent")
            )
            digest_token = tx.deliveries.states([member.id])[member.id].claim
            late = [
                Change(sending, Cause.ACCEPT, params=Attempted(token - 1, None, Retry(0))),
                Change(member, Cause.ACCEPT, params=Attempted(digest_token, None, Retry(0))),
            ]
            return lifecycle.apply(tx, late, 0), lifecycle.claim(tx, [entry])[1]

        assert await daemon.services.store.write(work) == ([], [])


async def test_of_two_changes_to_one_delivery_only_the_first_is_made(site, providers):
    async with run_with_people(site, channels=CHANNELS) as daemon:
        ids = await one_of_each_status(daemon, providers)

        def work(tx):
            [queued] = tx.deliveries.get_many([ids["queued"]])
            cancel = Change(queued, Cause.CANCEL, Reason.REQUESTED)
            hold = Change(replace(queued), Cause.HOLD, Reason.SCHEDULE, params=Hold(0, 0))
            return [change.cause for change in lifecycle.apply(tx, [cancel, hold], 0)]

        assert await daemon.services.store.write(work) == [Cause.CANCEL]
        assert broken_rules(site) == []


def test_sent_and_cancelled_are_final_but_for_a_bounce():
    transitions = (each for cause, each in TRANSITIONS.items() if cause is not Cause.BOUNCE)
    sources = {source for transition in transitions for source in transition.sources}
    assert set(Status) - sources == {Status.SENT, Status.CANCELLED}


async def test_every_status_leaves_consistent_rows_and_deaths_are_counted(site, providers):
    async with run_with_people(site, channels=CHANNELS) as daemon:
        await one_of_each_status(daemon, providers)
        assert broken_rules(site) == []
        metrics = (await daemon.http.get("/metrics")).text
        assert 'tidings_deaths_total{channel="mail",reason="rejected"} 2.0' in metrics


async def test_an_emptied_digest_ends_for_the_reason_that_its_last_member_left(site, providers):
    providers["mail"].next.append(Outcome.try_later("450"))
    async with run_with_people(site) as daemon:
        await start_quiet_hours(daemon, "ana")
        events = [await daemon.send(title, to="ana") for title in "ab"]
        await change(daemon, "ana", quiet_hours="off")
        await daemon.post("/v1/events/cancel", {"ids": events})
        digests = site.query("SELECT status, reason FROM deliveries WHERE is_digest = 1")
        assert digests == [("cancelled", "requested")]


@pytest.mark.parametrize(
    ("later_to", "also", "state"),
    [
        (["ana", "ben"], None, "cancelled"),
        (["ana"], None, "waiting"),
        (["ana"], "ben opts out", "cancelled"),
        ([], "both opt out", "waiting"),
    ],
)
async def test_steps_end_only_with_an_event_that_was_taken_back_for_everybody(
    site, later_to, also, state
):
    step = {"after": "1h", "to": "ana"}
    declare(site, {"down": saying("Down", debounce="60s", escalate=[step])})
    about = {"type": "down", "subject": DOCUMENT}
    async with run_with_people(site, "ana", "ben") as daemon:
        event = await daemon.send(to=["ana", "ben"], **about)
        await daemon.send(to=later_to, **about)
        for name in {"ben opts out": ["ben"], "both opt out": ["ana", "ben"]}.get(also, []):
            await opt_out(daemon, name)
        await daemon.advance(60)
        assert await step_states(daemon, event) == [state]


async def test_steps_go_on_while_more_of_the_audience_is_to_come(site):
    route = {"to": "ana", "channels": "mail", "escalate": [{"after": "1h"}]}
    async with run_with_people(site, routes=[route]) as daemon:
        number = int(await daemon.send("Down", send_at=daemon.clock.now() + 60))

        def work(tx):
            tx.expansions.add(tx.events.get_many([number])[number], [])
            lifecycle.withdraw(tx, tx.deliveries.unsent_of_event(number), Reason.REPLACED, 0)
            return [step.state for step in tx.escalations.of_event(number)]

        assert await daemon.services.store.write(work) == ["waiting"]
