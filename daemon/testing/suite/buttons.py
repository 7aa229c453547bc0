"""The checks of buttons and questions."""

import pytest

from daemon.channels import OutcomeKind
from daemon.model.question import LONGEST_LABEL, Action
from daemon.testing.suite.arrivals import Arrivals
from daemon.testing.suite.fixtures import Fixtures
from daemon.testing.suite.sender import Sender

QUESTION = (
    Action("Unlock", id="unlock"),
    Action("Refuse", id="refuse"),
    Action("Camera", "https://example.org/camera"),
)
_ACTIONS = {
    "mixed": QUESTION,
    "answers": [Action(label, id=label.lower()) for label in ("Unlock", "Refuse", "Later")],
    "links": [Action(f"Camera{n}", f"https://example.org/{n}?a=1,2;b&c=%20") for n in range(3)],
    "punctuation": [
        Action("Unlock, \"now\"; a='b' <c> & [d](e) *_`\\", id="unlock"),
        Action("Camera Grüße 你好 🎉", "https://example.org/camera"),
    ],
    "longest": [Action("Unlock ".ljust(LONGEST_LABEL, "ü"), id="u" * LONGEST_LABEL)],
}


class ButtonChecks(Fixtures):
    async def test_no_button_is_ignored(self, suite_sender: Sender) -> None:
        if not suite_sender.channel.shows_buttons:
            pytest.skip("the channel gets buttons as links")
        queued = suite_sender.queue("Somebody rings", actions=QUESTION)
        outcome = await suite_sender.attempt(queued)
        if outcome.kind is not OutcomeKind.SENT:
            pytest.skip(f"the stand-in did not take the buttons: {outcome.detail}")
        for button in queued.message.buttons:
            assert queued.reads.has_button(button), f"{button.label!r} was given no target"

    @pytest.mark.parametrize("actions", _ACTIONS)
    async def test_each_button_is_shown_or_linked(
        self, suite_sender: Sender, suite_arrivals: Arrivals, actions: str
    ) -> None:
        suite_arrivals.require_buttons()
        queued = suite_sender.queue("Somebody rings", actions=_ACTIONS[actions])
        await suite_sender.send(queued)
        suite_arrivals.expect_text(queued)
        suite_arrivals.expect_buttons(queued)

    async def test_without_a_public_url_a_question_still_arrives(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        suite_arrivals.require_buttons()
        suite_sender.has_public_url = False
        queued = await suite_sender.send(suite_sender.queue("Somebody rings", actions=QUESTION))
        suite_arrivals.expect_text(queued)
        suite_arrivals.expect_no_missing_url(*(action.label for action in QUESTION))
        suite_arrivals.expect_buttons(queued)

    async def test_a_question_that_has_ended_says_how(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        suite_arrivals.require_buttons()
        queued = suite_sender.queue("Somebody rings", actions=QUESTION, answer="refuse")
        await suite_sender.send(queued)
        suite_arrivals.expect_text(queued)
        assert suite_arrivals.shows("Refuse"), "`question_status` is not shown"
        suite_arrivals.expect_buttons(queued)
