"""The public API for channel plugins: docs/plugins.md describes it."""

from daemon.channels.base import Channel, FoundAddress
from daemon.channels.context import ChannelContext
from daemon.channels.http import outcome_of_error, outcome_of_response
from daemon.config.channel import ChannelSettings
from daemon.config.values import Duration, ExistingFile, Rate, Secret
from daemon.model.event import Event, Priority
from daemon.model.message import Acknowledgement, Body, Message, Span
from daemon.model.outcome import Outcome, OutcomeKind, Scope
from daemon.model.text import cut_middle

__all__ = [
    "Acknowledgement",
    "Body",
    "Channel",
    "ChannelContext",
    "ChannelSettings",
    "Duration",
    "Event",
    "ExistingFile",
    "FoundAddress",
    "Message",
    "Outcome",
    "OutcomeKind",
    "Priority",
    "Rate",
    "Scope",
    "Secret",
    "Span",
    "cut_middle",
    "outcome_of_error",
    "outcome_of_response",
]
