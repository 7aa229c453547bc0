"""One try at a delivery: render, then send."""

from typing import NamedTuple

import structlog

from daemon.breaker import Verdict
from daemon.catalog.renderer import Renderer
from daemon.catalog.templates import TemplateFailure
from daemon.channels.instance import ChannelInstance
from daemon.config.redaction import describe_error, redact
from daemon.loading import format_of
from daemon.model.delivery import INTERRUPTED, TEMPLATE_ERROR, Reason
from daemon.model.errors import Invalid
from daemon.model.outcome import Outcome, OutcomeKind
from daemon.model.text import cut_middle
from daemon.queue.claiming import SendJob

log = structlog.get_logger()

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

    @property
    def verdict(self) -> Verdict:
        return _VERDICTS.get(self.outcome.kind, Verdict.NEUTRAL)


INTERRUPTED_RESULT = AttemptResult(
    Outcome.try_later("the daemon stopped before the answer came", uncertain=True), INTERRUPTED
)


async def try_once(job: SendJob, instance: ChannelInstance, renderer: Renderer) -> AttemptResult:
    """Render a claimed delivery and hand it to the channel. It raises nothing."""
    try:
        message = renderer.message(job.claim.delivery, job.content, format_of(instance))
    except Invalid as invalid:
        outcome = Outcome.rejected(redact(f"{invalid.field}: {invalid}"))
        return AttemptResult(outcome, outcome.kind.value, Reason.UNRENDERABLE)
    except TemplateFailure as failure:
        return AttemptResult(
            Outcome.try_later(cut_middle(str(failure), _LONGEST_ERROR)), TEMPLATE_ERROR
        )
    except Exception as error:
        log.exception("rendering failed", delivery=job.claim.delivery.id)
        return AttemptResult(
            Outcome.try_later(cut_middle(describe_error(error), _LONGEST_ERROR)), TEMPLATE_ERROR
        )
    outcome = await instance.send(message, job.endpoint)
    return AttemptResult(outcome, outcome.kind.value)
