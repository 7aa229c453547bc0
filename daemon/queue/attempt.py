"""One try at a delivery: render, then send."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

import structlog

from daemon.breaker import Verdict
from daemon.catalog.message_links import StoredFiles
from daemon.catalog.render_inputs import ChannelFormat
from daemon.catalog.renderer import Renderer
from daemon.catalog.sent_text import sent_text
from daemon.catalog.templates import TemplateFailure
from daemon.channels.instance import ChannelInstance
from daemon.config.redaction import describe_error, redact
from daemon.loading import format_of
from daemon.model.attachment import FileReader
from daemon.model.computing import compute
from daemon.model.delivery import INTERRUPTED, TEMPLATE_ERROR, Reason, SentText
from daemon.model.errors import Invalid, Unavailable
from daemon.model.message import Message
from daemon.model.outcome import Outcome, OutcomeKind, Scope
from daemon.model.resources import Shortage, shortage
from daemon.model.text import cut_middle
from daemon.model.withholding import without_content
from daemon.queue.claiming import SendJob
from daemon.store.file_contents import FileContents

log = structlog.get_logger()

SHORTAGE_SECONDS = 2.0
_LONGEST_ERROR = 1000
_VERDICTS = {
    OutcomeKind.SENT: Verdict.SUCCESS,
    OutcomeKind.PARTLY_SENT: Verdict.SUCCESS,
    OutcomeKind.CHANNEL_FAULT: Verdict.FAILURE,
}


class AttemptResult(NamedTuple):
    outcome: Outcome
    label: str
    """What history calls it."""
    refusal: Reason = Reason.REJECTED
    is_shortage: bool = False
    language: str | None = None
    text: SentText | None = None

    @property
    def verdict(self) -> Verdict:
        return _VERDICTS.get(self.outcome.kind, Verdict.NEUTRAL)


INTERRUPTED_RESULT = AttemptResult(
    Outcome.try_later("the daemon stopped before the answer came", uncertain=True), INTERRUPTED
)


async def try_once(
    job: SendJob, instance: ChannelInstance, renderer: Renderer, contents: FileContents
) -> AttemptResult:
    """Render a claimed delivery and hand it to the channel. It raises nothing."""
    try:
        if any(event.attachments for event in job.content.events):
            job = await _with_stored_files(job, contents)
        message, text = await compute(_render, renderer, job, format_of(instance))
        # So that a step's messages are all rendered before the first of them is sent.
        await asyncio.sleep(0)
        outcome = await instance.send(message, job.endpoint)
    except Exception as error:
        return _waiting_for(lacking) if (lacking := shortage(error)) else _unrendered(job, error)
    if (event := message.events[0]).sensitive:
        said = (message.title, message.body.plain, message.link or "")
        outcome, text = replace(outcome, detail=without_content(outcome.detail, event, *said)), None
    if message.update and message.update.replaces and not outcome.provider_id:
        outcome = replace(outcome, provider_id=message.update.provider_id)
    if outcome.kind is OutcomeKind.CHANNEL_FAULT and (lacking := shortage()):
        waiting = _waiting_for(lacking, uncertain=outcome.uncertain)
        return waiting._replace(language=message.language, text=text)
    return AttemptResult(outcome, outcome.kind.value, language=message.language, text=text)


async def _with_stored_files(job: SendJob, contents: FileContents) -> SendJob:
    """Find the files that are gone, so that the text goes without them rather than never."""
    files = {file.id: file for event in job.content.events for file in event.attachments}
    try:
        missing = {file.id for file in files.values() if not await contents.is_whole(file)}
    except (Unavailable, OSError) as error:
        raise Shortage(f"access to attachments ({describe_error(error)})") from None
    if missing:
        log.warning("attachments are missing from the store", delivery=job.claim.delivery.id)
    stored = StoredFiles(FileReader(contents.read, asyncio.get_running_loop()), missing)
    return job._replace(content=job.content._replace(files=stored))


def _render(
    renderer: Renderer, job: SendJob, channel_format: ChannelFormat
) -> tuple[Message, SentText | None]:
    events, actors = job.content.events, renderer.actors_named(job.content)
    message = renderer.message(job.claim.delivery, job.content, channel_format)
    # History gets the text without the links for answers, with which its readers could answer.
    text = sent_text(events, actors, message.title, message.body, message.link)
    return channel_format.fit(message), text


def _waiting_for(lacking: str, *, uncertain: bool = False) -> AttemptResult:
    """Have the whole channel wait, at no attempt's cost."""
    detail = str(Shortage(lacking))
    outcome = Outcome.throttled(
        detail, wait=SHORTAGE_SECONDS, scope=Scope.CHANNEL, uncertain=uncertain
    )
    return AttemptResult(outcome, outcome.kind.value, is_shortage=True)


def _unrendered(job: SendJob, error: Exception) -> AttemptResult:
    event = job.content.events[0]  # A sensitive one is in no digest.

    def shown(text: str) -> str:
        return without_content(cut_middle(text, _LONGEST_ERROR), event)

    if isinstance(error, Invalid):
        outcome = Outcome.rejected(redact(f"{error.field}: {shown(str(error))}"))
        return AttemptResult(outcome, outcome.kind.value, Reason.UNRENDERABLE)
    if isinstance(error, TemplateFailure):
        return AttemptResult(Outcome.try_later(shown(str(error))), TEMPLATE_ERROR)
    traceback = None if event.sensitive else error
    log.error("rendering failed", delivery=job.claim.delivery.id, exc_info=traceback)
    outcome = Outcome.rejected(shown(describe_error(error)))
    return AttemptResult(outcome, outcome.kind.value, Reason.INTERNAL_ERROR)
