"""An event's actions in one language, their signed codes, and the words for a closed question."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from daemon.catalog.languages import Words
from daemon.catalog.links import Site, link_or_path
from daemon.catalog.signing import Purpose, Signer
from daemon.model.attachment import Button
from daemon.model.question import Action, Question, QuestionState
from daemon.model.recipient import RenderData
from daemon.model.text import cut_middle

ANSWER_PATH = "/app/answer"
_LONGEST_NAME = 60


class AnswerCode(NamedTuple):
    """What an answer's button, or the link to a message's page, says."""

    delivery_id: int
    choice: int | None = None
    """The answer's place among the event's answers, from 0."""
    files_until: int = 0
    """Until then, the page also gives out the event's files."""

    def sign(self, signer: Signer) -> str:
        fields = [str(self.delivery_id), "" if self.choice is None else str(self.choice)]
        until = [str(self.files_until)] if self.files_until else []
        return signer.sign(Purpose.ANSWER, *fields, *until)

    @classmethod
    def verify(cls, signer: Signer, code: str) -> "AnswerCode | None":
        if not (fields := signer.verify(Purpose.ANSWER, code)):
            return None
        delivery_id, choice, *until = fields
        return cls(int(delivery_id), int(choice) if choice else None, *map(int, until))


class ButtonMaker(NamedTuple):
    """Makes the buttons of one delivery."""

    signer: Signer
    page: AnswerCode
    base_url: str | None
    """The daemon's."""
    site: Site

    def buttons(
        self, actions: Iterable[Action], answers: list[str], *, is_open: bool
    ) -> tuple[Button, ...]:
        """Return the links, and the answers while they can be given. `answers` is their order."""
        buttons = []
        for action in actions:
            if action.id is None:
                buttons.append(link_button(action, self.site))
            elif is_open:
                page = self.page._replace(choice=answers.index(action.id))
                code = page._replace(files_until=0).sign(self.signer)
                buttons.append(Button(action.label, self._url(page), action.id, code))
        return tuple(buttons)

    def page_link(self, buttons: Iterable[Button], words: Words) -> Button:
        url = self._url(self.page)
        if choices := " / ".join(button.label for button in buttons if button.answer):
            return Button(words.say("answer" if url else "answer_in_inbox", choices=choices), url)
        return Button(words.say("open"), url)

    def _url(self, code: AnswerCode) -> str | None:
        if self.base_url is None:
            return None
        return f"{self.base_url}{ANSWER_PATH}/{code.sign(self.signer)}"


def link_button(action: Action, site: Site) -> Button:
    """Return a link's button. A path that has no base to complete it is shown as text."""
    url, path = link_or_path(action.url, site)
    return Button(action.label, url) if url else Button(f"{action.label}: {path}", None)


def question_status(
    question: Question | None, actions: Iterable[Action], render_data: RenderData, words: Words
) -> str:
    """Return how the question has ended, as a sentence. Empty while it is open."""
    if question is None or question.is_open:
        return ""
    if question.state is not QuestionState.ANSWERED:
        return words.say(f"question_{question.state}")
    labels: Mapping[str | None, str] = {action.id: action.label for action in actions}
    label = labels.get(question.answer) or question.answer
    if name := render_data.actor_names.get(question.answered_by or ""):
        name = cut_middle(" ".join(name.split()), _LONGEST_NAME)
        return words.say("answered_by", name=name, answer=label)
    return words.say("answered", answer=label)
