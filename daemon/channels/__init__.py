"""The public API for channels, built-in ones and plugins alike: docs/plugins.md describes it."""

from daemon.channels.answers import ANSWER_SECONDS, LARGEST_ANSWER, is_cut
from daemon.channels.base import Channel, FoundAddress
from daemon.channels.context import ChannelContext, ChannelState
from daemon.channels.http import (
    BAD_MESSAGE_STATUSES,
    describe_response,
    outcome_of_error,
    outcome_of_refusal,
    outcome_of_response,
    quote_answer,
    retry_after,
)
from daemon.channels.sockets import ProxyFailure
from daemon.config.channel import ChannelSettings, DeviceChannelSettings
from daemon.config.proxy import Proxy
from daemon.config.redaction import describe_error, redact, remember_secret
from daemon.config.signing_key import signing_key
from daemon.config.values import (
    Duration,
    ExistingFile,
    OneOrMany,
    PositiveDuration,
    Rate,
    RateLimit,
    Secret,
    WebUrl,
    secret_check,
)
from daemon.model.attachment import Attachment, Button, upload_seconds
from daemon.model.computing import TooManySteps, count_steps
from daemon.model.errors import Unavailable
from daemon.model.event import Event, Priority
from daemon.model.mailbox import Mailbox, ascii_domain, parse_mailbox
from daemon.model.message import Acknowledgement, Body, Message, Span, Update
from daemon.model.outcome import Outcome, OutcomeKind, Scope
from daemon.model.text import cut_middle, grapheme_start, without_controls
from daemon.sandbox import BoundedSandbox

__all__ = [
    "ANSWER_SECONDS",
    "BAD_MESSAGE_STATUSES",
    "LARGEST_ANSWER",
    "Acknowledgement",
    "Attachment",
    "Body",
    "BoundedSandbox",
    "Button",
    "Channel",
    "ChannelContext",
    "ChannelSettings",
    "ChannelState",
    "DeviceChannelSettings",
    "Duration",
    "Event",
    "ExistingFile",
    "FoundAddress",
    "Mailbox",
    "Message",
    "OneOrMany",
    "Outcome",
    "OutcomeKind",
    "PositiveDuration",
    "Priority",
    "Proxy",
    "ProxyFailure",
    "Rate",
    "RateLimit",
    "Scope",
    "Secret",
    "Span",
    "TooManySteps",
    "Unavailable",
    "Update",
    "WebUrl",
    "ascii_domain",
    "count_steps",
    "cut_middle",
    "describe_error",
    "describe_response",
    "grapheme_start",
    "is_cut",
    "outcome_of_error",
    "outcome_of_refusal",
    "outcome_of_response",
    "parse_mailbox",
    "quote_answer",
    "redact",
    "remember_secret",
    "retry_after",
    "secret_check",
    "signing_key",
    "upload_seconds",
    "without_controls",
]
