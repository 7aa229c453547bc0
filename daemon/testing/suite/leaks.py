"""The check that history gets no credential from a message with files, buttons or an update."""

from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from daemon.channels import Message
from daemon.testing.faults import Fault
from daemon.testing.suite.buttons import QUESTION
from daemon.testing.suite.files import sample_files
from daemon.testing.suite.fixtures import Fixtures, Provider
from daemon.testing.suite.sender import Queued, Sender


class LeakChecks(Fixtures):
    async def test_no_signed_link_or_secret_is_in_an_outcome(
        self, suite_sender: Sender, provider: Provider, secrets: Sequence[str]
    ) -> None:
        files = sample_files(suite_sender)
        first = suite_sender.queue("Somebody rings", files, QUESTION)
        await suite_sender.attempt(first)
        tried = [first]

        async def send_and_update() -> None:
            tried.append(suite_sender.queue("Somebody rings", files, QUESTION))
            tried.append(suite_sender.queue_update([first], "They ring again", files))
            for queued in tried[-2:]:
                await suite_sender.attempt(queued)

        for fault in (None, Fault.CUT, Fault.FAIL):
            provider.fault = fault
            await send_and_update()
        await provider.stop()
        await send_and_update()
        private = [*secrets, *(code for queued in tried for code in _signed_codes(queued.message))]
        shown = (text for queued in tried for text in _in_history(queued))
        leaks = [text for text in shown if any(each in text for each in private)]
        assert not leaks, f"a signed link or a secret shows in {leaks}"


def _in_history(queued: Queued) -> Iterator[str]:
    for outcome in queued.outcomes:
        yield from (outcome.detail, outcome.hint, str(outcome.provider_id))


def _signed_codes(message: Message) -> Iterator[str]:
    """Yield what would let a reader of history fetch the files, or answer."""
    for file in message.attachments:
        yield urlsplit(file.local_url).path.split("/")[-2]
    for button in (message.page, *(each for each in message.buttons if each.answer)):
        if button and button.url:
            yield button.url.rpartition("/")[2]
        if button and button.code:
            yield button.code
