"""What everyone else's copy shows, wherever it was when the question closed."""

import pytest

from daemon.channels import Outcome
from tests.questions.support import answer, ask, inbox_item
from tests.support.consistency import broken_rules
from tests.support.people import HOUR, replay, start_quiet_hours
from tests.support.scripted import scripted, scripted_editor


def shown(provider, address):
    """Whether each message was an edit, and its buttons or how the question has ended."""
    messages = [each.message for each in provider.sent if each.address == address]
    return [
        (bool(m.update and m.update.is_silent), m.question_status or [b.label for b in m.buttons])
        for m in messages
    ]


ASKED, ANSWERED = (False, ["Yes", "No"]), "Ana answered: Yes"


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("answer", ANSWERED),
        ("expiry", "The time to answer has run out."),
        ("cancel", "This question was withdrawn."),
    ],
)
async def test_what_can_be_edited_is_and_nothing_else_is_sent(run, site, providers, ending, words):
    async with run() as daemon:
        event = await ask(daemon, answer_within="1h")
        await start_quiet_hours(daemon, "ben")
        if ending == "answer":
            await answer(daemon, "ana", event, "yes")
        elif ending == "cancel":
            await daemon.post("/v1/events/cancel", {"ids": [event]})
        await daemon.advance(HOUR)
        assert shown(providers["chat"], "@ben") == [ASKED, (True, words)]
        assert len(providers["mail"].sent) == 2
        item = await inbox_item(daemon, "ben")
        assert (item["event_id"], item["actions"], item["question_status"]) == (event, [], words)
        assert site.query("SELECT count(*) FROM inbox_counts WHERE revision > 0") == [(2,)]
    assert broken_rules(site) == []


@pytest.mark.parametrize("trouble", [Outcome.try_later("450"), Outcome.rejected("550"), "quiet"])
async def test_a_copy_that_had_not_gone_goes_once_with_the_answer(run, providers, trouble):
    async with run() as daemon:
        if trouble == "quiet":
            await start_quiet_hours(daemon, "ben")
        else:
            providers["chat"].answer = lambda attempt: attempt.address == "@ben" and trouble
        await answer(daemon, "ana", await ask(daemon), "yes")
        providers["chat"].answer = None
        await replay(daemon)
        await daemon.advance(4 * HOUR)
    assert shown(providers["chat"], "@ben") == [(False, ANSWERED)]


@pytest.mark.parametrize("outcome", [Outcome.sent(), Outcome.try_later("450")])
async def test_a_copy_that_was_on_its_way(run, providers, outcome):
    async with run() as daemon:
        providers["chat"].hanging = True
        await answer(daemon, "ana", await ask(daemon), "yes")
        providers["chat"].release_all(outcome)
        for _ in range(2):
            await daemon.advance(10)
        await daemon.advance(HOUR)
    arrived = outcome.kind == "sent"
    assert shown(providers["chat"], "@ben") == (
        [ASKED, (True, ANSWERED)] if arrived else [(False, ANSWERED)]
    )


async def test_a_step_after_the_time_has_run_out_says_so(run, providers):
    async with run(routes=[{"to": [], "escalate": [{"after": "1h", "to": "ben"}]}]) as daemon:
        await ask(daemon, ["ben"], answer_within="10m")
        await daemon.advance(HOUR / 2)
        await daemon.advance(HOUR)
    words = "The time to answer has run out."
    assert shown(providers["chat"], "@ben") == [ASKED, (True, words), (False, words)]


async def test_an_edit_that_fails_starts_no_fallback(run, providers):
    channels = {"mail": scripted(), "chat": scripted_editor(fallback="mail")}
    async with run(channels=channels) as daemon:
        event = await ask(daemon, channels="chat")
        providers["chat"].answer = Outcome.rejected("400")
        await answer(daemon, "ana", event, "yes")
        await daemon.advance(HOUR)
    assert [each for each in providers["mail"].sent if not each.message.events[0].is_own] == []


async def test_an_answered_alert_still_changes_and_resolves(run, providers):
    async with run(retention={"history": "1h"}) as daemon:
        event = await ask(daemon, alert={"key": "disk"})
        await answer(daemon, "ana", event, "yes")
        await daemon.advance(3 * HOUR)
        await ask(daemon, title="Deploy now?", alert={"key": "disk"})
        await daemon.send(alert={"key": "disk", "status": "resolved"})
        await daemon.advance(HOUR)
    assert shown(providers["chat"], "@ben") == [
        ASKED,
        (True, ANSWERED),
        (True, ANSWERED),
        (False, []),
    ]


async def test_a_question_is_never_part_of_a_digest(run, providers):
    routes = [{"to": "ana", "channels": "chat", "throttle": "1/1m"}]
    async with run(routes=routes) as daemon:
        for title in ("One", "Two", "Three"):
            await daemon.send(
                title, actions=[{"label": "Logs", "url": f"https://example.org/{title}"}]
            )
            await ask(daemon, None)
        await daemon.advance(60)
    messages = [each.message for each in providers["chat"].sent]
    assert sorted(len(message.buttons) for message in messages) == [0, 1, 2, 2, 2]
    [digest] = [message for message in messages if len(message.events) > 1]
    assert "Logs (https://example.org/Three)" in digest.body.plain


async def test_a_large_audience_is_shown_it_in_steps(run, site, providers):
    people = [{"id": f"p{n}", "addresses": {"chat": f"@{n}"}} for n in range(700)]
    async with run() as daemon:
        await daemon.call("PUT", "/v1/recipients", people)
        await answer(
            daemon, "ana", await ask(daemon, ["group:*"], channels=["chat", "inbox"]), "yes"
        )
        assert site.query("SELECT count(*), min(revision) FROM inbox_counts") == [(703, 1)]
    assert sum(each.message.question_status == ANSWERED for each in providers["chat"].sent) == 703
