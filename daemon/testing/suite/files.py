"""The checks of attachments."""

from base64 import b64decode
from random import Random

import pytest

from daemon.channels import OutcomeKind
from daemon.config.settings import AttachmentSettings
from daemon.model.file import File
from daemon.store.file_contents import CHUNK_BYTES
from daemon.testing.faults import Fault
from daemon.testing.suite.arrivals import Arrivals
from daemon.testing.suite.calls import expect
from daemon.testing.suite.fixtures import Fixtures, Provider
from daemon.testing.suite.sender import Sender

_PNG = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
_MORE_THAN_AN_ALBUM = 12
_NAMES = {
    "unicode": ["Report Grüße 你好 🎉.txt"],
    "punctuation": ["Report \"a\"; b='c' & <d> 100% #1? [e]_*{f}.txt"],
    "longest": ["Report " + "ü" * 94 + ".txt"],
    "repeated": ["Report.txt", "Report.txt"],
}
_SIZES = {"empty": 0, "largest": int(AttachmentSettings().max_file_size)}


def sample_files(sender: Sender) -> list[File]:
    """Return an image, and a file of several chunks that is not text."""
    dump = Random(0).randbytes(CHUNK_BYTES + 1000)
    return [sender.store("snapshot.png", _PNG), sender.store("dump.bin", dump)]


class FileChecks(Fixtures):
    async def test_no_file_is_ignored(self, suite_sender: Sender) -> None:
        if not suite_sender.channel.sends_files:
            pytest.skip("the channel gets files as links")
        queued = suite_sender.queue("Motion", sample_files(suite_sender))
        outcome = await suite_sender.attempt(queued)
        if outcome.kind is not OutcomeKind.SENT:
            pytest.skip(f"the stand-in did not take the files: {outcome.detail}")
        for file in queued.message.attachments:
            assert queued.reads.has_file(file), f"{file.name!r} was neither read nor linked"

    async def test_each_file_arrives_whole_or_as_a_link(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        await _send_and_check(suite_sender, suite_arrivals, sample_files(suite_sender))

    @pytest.mark.parametrize("names", _NAMES)
    async def test_a_file_of_any_name_gets_through(
        self, suite_sender: Sender, suite_arrivals: Arrivals, names: str
    ) -> None:
        files = [suite_sender.store(name, b"Part %d" % n) for n, name in enumerate(_NAMES[names])]
        await _send_and_check(suite_sender, suite_arrivals, files)
        for name, _ in suite_arrivals.files() if suite_arrivals.files else ():
            assert name.endswith(".txt"), f"{name!r} has lost the end of its name"

    # aiohttp's advice, under `context.http`, must not fail a project whose warnings are errors.
    @pytest.mark.filterwarnings("ignore:Sending a large body:ResourceWarning")
    @pytest.mark.parametrize("size", _SIZES)
    async def test_a_file_of_any_size_gets_through(
        self, suite_sender: Sender, suite_arrivals: Arrivals, size: str
    ) -> None:
        file = suite_sender.store("dump.bin", Random(0).randbytes(_SIZES[size]))
        await _send_and_check(suite_sender, suite_arrivals, [file])

    async def test_many_files_get_through(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        if not suite_sender.channel.sends_files:
            pytest.skip("the channel gets files as links")
        numbers = range(_MORE_THAN_AN_ALBUM)
        files = [suite_sender.store(f"page{n}.txt", b"Page %d" % n) for n in numbers]
        await _send_and_check(suite_sender, suite_arrivals, files)

    async def test_without_a_public_url_each_file_arrives_or_is_named(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        suite_sender.has_public_url = False
        files = [*sample_files(suite_sender), suite_sender.store("nothing.txt", b"")]
        await _send_and_check(suite_sender, suite_arrivals, files)
        suite_arrivals.expect_no_missing_url(*(file.name for file in files))

    async def test_files_arrive_once_after_an_outage(
        self, suite_sender: Sender, suite_arrivals: Arrivals, provider: Provider
    ) -> None:
        suite_arrivals.require_files()
        queued = suite_sender.queue("Motion", sample_files(suite_sender))
        provider.fault = Fault.FAIL
        expect(await suite_sender.attempt(queued), OutcomeKind.CHANNEL_FAULT)
        provider.fault = None
        await suite_sender.send(queued)
        suite_arrivals.expect_text(queued)
        suite_arrivals.expect_files(queued)

    async def test_a_failed_read_neither_loses_nor_repeats_anything(
        self, suite_sender: Sender, suite_arrivals: Arrivals
    ) -> None:
        if not suite_sender.channel.sends_files:
            pytest.skip("the channel gets files as links")
        suite_arrivals.require_files()
        queued = suite_sender.queue("Motion", files := sample_files(suite_sender))
        suite_sender.unreadable.add(files[-1])
        outcome = await suite_sender.attempt(queued)
        expect(outcome, OutcomeKind.CHANNEL_FAULT, OutcomeKind.TRY_LATER, OutcomeKind.SENT)
        suite_sender.unreadable.clear()
        if outcome.kind is not OutcomeKind.SENT:
            await suite_sender.send(queued)
        suite_arrivals.expect_text(queued)
        suite_arrivals.expect_files(queued)


async def _send_and_check(sender: Sender, arrivals: Arrivals, files: list[File]) -> None:
    arrivals.require_files()
    queued = await sender.send(sender.queue("Motion", files))
    arrivals.expect_text(queued)
    arrivals.expect_files(queued)
