"""The checks of updates."""

from collections.abc import Callable

import pytest

from daemon.channels import OutcomeKind
from daemon.model.delivery import Tone
from daemon.model.event import UpdateKind
from daemon.testing.faults import Fault
from daemon.testing.suite.arrivals import Arrivals
from daemon.testing.suite.buttons import QUESTION
from daemon.testing.suite.calls import expect
from daemon.testing.suite.files import sample_files
from daemon.testing.suite.fixtures import Fixtures, Provider
from daemon.testing.suite.sender import Queued, Sender

_FIRST, _SECOND, _THIRD = "It is open", "It is closing", "It is shut"


class UpdateChecks(Fixtures):
    async def test_only_a_silent_update_is_skipped(self, suite_sender: Sender) -> None:
        first = await suite_sender.send(suite_sender.queue(_FIRST))
        for tone in (Tone.NOTICEABLE, Tone.WAKING):
            update = suite_sender.queue_update([first], _SECOND, tone=tone)
            outcome = await suite_sender.attempt(update)
            assert outcome.kind is not OutcomeKind.SKIPPED, (
                "it skipped an update that is not silent"
            )

    async def test_each_update_arrives_once(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        thread = [await _send_first(suite_sender, suite_arrivals)]
        for body in (_SECOND, _THIRD):
            thread.append(await suite_sender.send(suite_sender.queue_update(thread, body)))
            suite_arrivals.expect_text(thread[-1])

    @pytest.mark.parametrize("reason", ["wakes", "replaces_nothing"])
    async def test_an_update_that_must_be_a_new_message_is_no_edit(
        self, suite_sender: Sender, suite_arrivals: Arrivals, reason: str
    ) -> None:
        thread = [await _send_first(suite_sender, suite_arrivals)]
        if reason == "wakes":
            update = suite_sender.queue_update(thread, _SECOND, tone=Tone.WAKING)
        else:
            update = suite_sender.queue_update(thread, _SECOND, kind=UpdateKind.PARTLY_RESOLVED)
        await suite_sender.send(update)
        suite_arrivals.expect_text(update)
        assert not suite_arrivals.was_edited(_SECOND), "it was an edit, not a new message"

    async def test_an_update_arrives_without_a_provider_id(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        first = await _send_first(suite_sender, suite_arrivals)
        first.delivery.provider_id = None  # as when the line was cut before the answer
        update = await suite_sender.send(suite_sender.queue_update([first], _SECOND))
        suite_arrivals.expect_text(update)

    async def test_an_update_arrives_when_the_original_is_gone(
        self,
        suite_sender: Sender,
        suite_arrivals: Arrivals,
        delete_messages: Callable[[], object] | None,
    ) -> None:
        if not delete_messages:
            pytest.skip("if the channel edits messages, supply the fixture `delete_messages`")
        first = await _send_first(suite_sender, suite_arrivals)
        delete_messages()
        if suite_sender.channel.edits_silently:
            silent = suite_sender.queue_update([first], _SECOND, tone=Tone.SILENT)
            expect(await suite_sender.attempt(silent), OutcomeKind.SKIPPED)
        update = await suite_sender.send(suite_sender.queue_update([first], _THIRD))
        suite_arrivals.expect_text(update)

    async def test_an_update_arrives_once_after_an_outage(
        self, suite_sender: Sender, suite_arrivals: Arrivals, provider: Provider
    ) -> None:
        first = await _send_first(suite_sender, suite_arrivals)
        update = suite_sender.queue_update([first], _SECOND)
        provider.fault = Fault.FAIL
        expect(await suite_sender.attempt(update), OutcomeKind.CHANNEL_FAULT)
        provider.fault = None
        await suite_sender.send(update)
        suite_arrivals.expect_text(update)

    async def test_the_new_files_of_an_update_get_through(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        suite_arrivals.require_files()
        first = await _send_first(suite_sender, suite_arrivals)
        update = suite_sender.queue_update([first], _SECOND, sample_files(suite_sender))
        await suite_sender.send(update)
        suite_arrivals.expect_text(update)
        suite_arrivals.expect_files(update)

    async def test_a_silent_update_is_an_edit_or_is_skipped(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        if not suite_sender.channel.edits_silently:
            pytest.skip("the channel gets no silent updates")
        first = await _send_first(suite_sender, suite_arrivals)
        update = suite_sender.queue_update([first], _SECOND, tone=Tone.SILENT)
        outcome = await suite_sender.attempt(update)
        expect(outcome, OutcomeKind.SENT, OutcomeKind.SKIPPED)
        if outcome.kind is OutcomeKind.SKIPPED:
            assert not suite_arrivals.shows(_SECOND), "it was sent, though said to be skipped"
        else:
            assert suite_arrivals.was_edited(_SECOND), "it was silent, but no edit"
            suite_arrivals.expect_text(update)

    async def test_the_end_of_a_question_takes_the_place_of_its_answers(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        channel = suite_sender.channel
        if not (channel.edits_silently or channel.replaces_messages):
            pytest.skip("the channel is not told when a question ends")
        suite_arrivals.require_updates()
        suite_arrivals.require_buttons()
        thread = [await suite_sender.send(suite_sender.queue(_FIRST, actions=QUESTION))]
        reminder = suite_sender.queue_update(thread, _SECOND, tone=Tone.WAKING)
        thread.append(await suite_sender.send(reminder))
        end = suite_sender.queue_update(
            thread, _SECOND, tone=Tone.SILENT, kind=UpdateKind.CLOSED, answer="refuse"
        )
        outcome = await suite_sender.attempt(end)
        expect(outcome, OutcomeKind.SENT, OutcomeKind.SKIPPED)
        if outcome.kind is OutcomeKind.SKIPPED:
            return
        assert suite_arrivals.shows(end.message.question_status), "`question_status` is not shown"
        if channel.edits_silently:
            suite_arrivals.expect_text(end)
            answers = [each for asked in thread for each in asked.message.buttons if each.answer]
            left = [each.label for each in answers if suite_arrivals.shows(each.url, each.code)]
            assert not left, f"{left} can still be pressed"


async def _send_first(sender: Sender, arrivals: Arrivals) -> Queued:
    arrivals.require_updates()
    return await sender.send(sender.queue(_FIRST))
