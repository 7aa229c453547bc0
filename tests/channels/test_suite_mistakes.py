"""The suite passes a correct channel, and fails it for each mistake that is put into it."""

import inspect
from dataclasses import replace

import pytest

from daemon.channels import Channel, Outcome, OutcomeKind
from daemon.testing.harness import open_channel
from daemon.testing.suite import ChannelSuite
from daemon.testing.suite.arrivals import Arrivals
from daemon.testing.suite.sender import Sender
from daemon.testing.suite.text import TextChecks
from tests.support.chat import LARGEST_FILE, MOST_BUTTONS, MOST_FILES, Chat, ChatStandIn

MISTAKES = []


class TestCorrectChat(ChannelSuite):
    channel_class = Chat

    @pytest.fixture
    async def provider(self):
        async with ChatStandIn() as server:
            yield server

    @pytest.fixture
    def arrived(self, provider):
        return provider.texts

    @pytest.fixture
    def arrived_files(self, provider):
        return provider.files

    @pytest.fixture
    def arrived_links(self, provider):
        return provider.links

    @pytest.fixture
    def arrived_edits(self, provider):
        return provider.edits

    @pytest.fixture
    def delete_messages(self, provider):
        return provider.messages.clear


def fails(check, words, *, optional_fixtures=True, **parameters):
    """Declare that the suite's `test_<check>` fails this channel, with `words` in its message."""

    def declare(channel_class):
        values = channel_class, f"test_{check}", words, optional_fixtures, parameters
        MISTAKES.append(pytest.param(*values, id=f"{channel_class.__name__}-{check}"))
        return channel_class

    return declare


class Plain(Chat):
    sends_files = shows_buttons = edits_silently = False
    update = Channel.update


@fails("each_file_arrives_whole_or_as_a_link", "neither sent nor linked", optional_fixtures=False)
class DropsLinkTargets(Plain):
    def text(self, message):
        return message.body.text


@fails("each_file_arrives_whole_or_as_a_link", "neither sent nor linked", optional_fixtures=False)
@fails("each_button_is_shown_or_linked", "neither shown", optional_fixtures=False, actions="mixed")
class SendsOneLine(Plain):
    def text(self, message):
        return message.body.plain.splitlines()[0]


@fails("no_file_is_ignored", "'dump.bin' was neither read", optional_fixtures=False)
@fails("each_file_arrives_whole_or_as_a_link", "'dump.bin' was neither sent nor linked")
class SendsOnlyTheFirstFile(Chat):
    def with_links(self, message):
        return replace(message, attachments=message.attachments[:1])


@fails("each_file_arrives_whole_or_as_a_link", "other content")
class SendsOnlyTheFirstChunk(Chat):
    async def content(self, file):
        return [chunk async for chunk in file.chunks()][0]  # noqa: RUF015


@fails("a_file_of_any_name_gets_through", "UnicodeEncodeError", names="unicode")
class TakesNamesForLatin1(Chat):
    def name(self, file):
        return file.name.encode("latin-1").decode("latin-1")


@fails("a_file_of_any_name_gets_through", "lost the end", names="punctuation")
class LeavesNamesUnquoted(Chat):
    def name(self, file):
        return file.name.partition('"')[0]


@fails("a_file_of_any_name_gets_through", "lost the end", names="longest")
class CutsOffTheExtension(Chat):
    def name(self, file):
        return file.name[:64]


@fails("a_file_of_any_name_gets_through", "neither sent nor linked", names="repeated")
class KeepsFilesByName(Chat):
    def with_links(self, message):
        by_name = {file.name: file for file in message.attachments}
        return replace(message, attachments=tuple(by_name.values()))


@fails("a_file_of_any_size_gets_through", "HTTP 413", size="empty")
@fails("a_file_of_any_size_gets_through", "HTTP 413", size="largest")
class UploadsAnySize(Chat):
    def fits(self, file):
        return True


@fails("a_file_of_any_size_gets_through", "neither sent nor linked", size="largest")
class DropsLargeFiles(Chat):
    def with_links(self, message):
        kept = tuple(file for file in message.attachments if file.size <= LARGEST_FILE)
        return replace(message, attachments=kept)


@fails("many_files_get_through", "'page10.txt' was neither")
class DropsFurtherFiles(Chat):
    def with_links(self, message):
        return replace(message, attachments=message.attachments[:MOST_FILES])


@fails("without_a_public_url_each_file_arrives_or_is_named", "`None` shows")
class PrintsAMissingFileUrl(Chat):
    def with_links(self, message):
        lines = [f"{file.name}: {file.url}" for file in message.attachments]
        return replace(message, title="\n".join(lines), attachments=())


@fails("files_arrive_once_after_an_outage", "neither sent nor linked")
class TakesATriedFileForSent(Chat):
    tried = frozenset()

    def with_links(self, message):
        fresh = tuple(file for file in message.attachments if file.name not in self.tried)
        self.tried |= {file.name for file in fresh}
        return replace(message, attachments=fresh)


@fails("a_failed_read_neither_loses_nor_repeats_anything", "HTTP 413")
class RetriesWithASpentStream(Chat):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.streams = {}

    async def content(self, file):
        stream = self.streams.setdefault(file.name, file.chunks())
        return b"".join([chunk async for chunk in stream])


@fails("a_failed_read_neither_loses_nor_repeats_anything", "neither sent nor linked")
class SwallowsAFailedRead(Chat):
    async def send(self, message, address):
        try:
            return await super().send(message, address)
        except Exception:
            return Outcome.sent()


@fails("a_failed_read_neither_loses_nor_repeats_anything", "'Motion' arrived 2 times")
class KeepsNoProgress(Chat):
    async def send(self, message, address):
        while (outcome := await super().send(message, address)).kind is OutcomeKind.PARTLY_SENT:
            message = replace(message, progress=outcome.progress)
        return outcome


@fails("no_button_is_ignored", "given no target", optional_fixtures=False)
class ListsOnlyLabels(Chat):
    def fields(self, message):
        return {"text": " ".join(each.label for each in message.buttons), "buttons": []}


@fails("each_button_is_shown_or_linked", "'Later' was neither", actions="answers")
@fails("each_button_is_shown_or_linked", "'Camera2' was neither", actions="links")
class DropsFurtherButtons(Chat):
    def buttons(self, message):
        return [(each.label, each.url) for each in message.buttons[:MOST_BUTTONS]]


@fails("each_button_is_shown_or_linked", "bad buttons", actions="longest")
class CountsCharactersForBytes(Chat):
    def label(self, button):
        return button.label[:64]


@fails("each_button_is_shown_or_linked", "UnicodeEncodeError", actions="punctuation")
class TakesLabelsForAscii(Chat):
    def label(self, button):
        return button.label.encode("ascii").decode()


@fails("without_a_public_url_a_question_still_arrives", "bad buttons")
class SendsAButtonWithoutAUrl(Chat):
    def buttons(self, message):
        return [(each.label, each.url) for each in message.buttons[:MOST_BUTTONS]]


@fails("without_a_public_url_a_question_still_arrives", "`None` shows")
class PrintsAMissingButtonUrl(Chat):
    def text(self, message):
        return "\n".join([message.body.plain, *(f"{b.label}: {b.url}" for b in message.buttons)])


@fails("a_question_that_has_ended_says_how", "`question_status` is not shown")
@fails("the_end_of_a_question_takes_the_place_of_its_answers", "`question_status` is not shown")
class OmitsTheStatus(Chat):
    def text(self, message):
        return super().text(replace(message, question_status=""))


@fails("the_end_of_a_question_takes_the_place_of_its_answers", "can still be pressed")
class LeavesOlderAnswers(Chat):
    async def update(self, message, address):
        update = replace(message.update, older_provider_ids=())
        return await super().update(replace(message, update=update), address)

    def buttons(self, message):
        return super().buttons(replace(message, buttons=message.buttons[:MOST_BUTTONS]))


@fails("only_a_silent_update_is_skipped", "not silent", optional_fixtures=False)
class SkipsWhatItCannotEdit(Chat):
    async def update(self, message, address):
        may_edit = self.may_edit(message.update)
        return await self.edit(message) if may_edit else Outcome.skipped("it cannot be edited")


@fails("each_update_arrives_once", "arrived 2 times")
class EditsAndSends(Chat):
    async def edit(self, message):
        await super().edit(message)


@fails("each_update_arrives_once", "'It is shut' arrived 0 times")
class TakesASecondUpdateForARepeat(Chat):
    latest = None

    async def update(self, message, address):
        is_repeat, self.latest = self.latest == message.thread, message.thread
        return Outcome.sent() if is_repeat else await super().update(message, address)


@fails("an_update_that_must_be_a_new_message_is_no_edit", "was an edit", reason="wakes")
@fails("an_update_that_must_be_a_new_message_is_no_edit", "was an edit", reason="replaces_nothing")
@fails("an_update_arrives_without_a_provider_id", "arrived 0 times")
@fails("the_new_files_of_an_update_get_through", "neither sent nor linked")
class AlwaysEdits(Chat):
    async def update(self, message, address):
        return await self.edit(message) or Outcome.sent()


@fails("an_update_arrives_when_the_original_is_gone", "HTTP 404")
class ExpectsTheOriginal(Chat):
    async def edit(self, message):
        return await self.request("PATCH", message.update.provider_id, **self.fields(message))


@fails("an_update_arrives_once_after_an_outage", "expected channel_fault")
class IgnoresAFailedEdit(Chat):
    async def edit(self, message):
        await super().edit(message)
        return Outcome.sent()


@fails("a_silent_update_is_an_edit_or_is_skipped", "no edit")
@fails("an_update_arrives_when_the_original_is_gone", "expected skipped")
class NeverEdits(Chat):
    update = Channel.update


@fails("no_signed_link_or_secret_is_in_an_outcome", "/app/files/", optional_fixtures=False)
class NamesTheFileByItsLink(Chat):
    async def send(self, message, address):
        outcome = await super().send(message, address)
        return replace(outcome, detail=" ".join(file.url for file in message.attachments))


@fails("no_signed_link_or_secret_is_in_an_outcome", "/app/answer/", optional_fixtures=False)
class QuotesARefusedRequest(Plain):
    async def request(self, method, path, **fields):
        outcome = await super().request(method, path, **fields)
        return outcome if outcome.kind is OutcomeKind.SENT else replace(outcome, hint=str(fields))


@fails("no_signed_link_or_secret_is_in_an_outcome", "a-chat-token", optional_fixtures=False)
class ShowsItsTokenInAnUpdate(Chat):
    async def update(self, message, address):
        outcome = await super().update(message, address)
        return replace(outcome, detail=self.settings.token.get_secret_value())


@pytest.mark.filterwarnings("ignore:Sending a large body:ResourceWarning")
@pytest.mark.parametrize(("channel_class", "check", "words", "optional", "parameters"), MISTAKES)
async def test_the_suite_finds_the_mistake(channel_class, check, words, optional, parameters):
    async with ChatStandIn() as chat, open_channel(channel_class, chat.settings) as channel:
        further = (chat.files, chat.links, chat.edits) if optional else ()
        fixtures = parameters | {
            "provider": chat,
            "secrets": [chat.settings["token"]],
            "delete_messages": chat.messages.clear,
            "suite_sender": Sender(channel, "room"),
            "suite_arrivals": Arrivals(channel, chat.texts, *further),
        }
        test = getattr(ChannelSuite(), check)
        # A skip is caught too, so that it fails this test.
        with pytest.raises((AssertionError, pytest.skip.Exception), match=words) as raised:
            await test(*(fixtures[name] for name in inspect.signature(test).parameters))
    assert raised.type is AssertionError


def test_each_check_of_files_buttons_and_updates_has_a_mistake_to_find():
    checks = {name for name in dir(ChannelSuite) if name.startswith("test_")}
    assert checks - set(dir(TextChecks)) == {mistake.values[1] for mistake in MISTAKES}
