"""Whose fault a refusal is.

The stage alone does not say: Postfix holds back its objections to our name and our sender until
RCPT. So the enhanced status code (RFC 3463) decides, then the wording, and the stage last.
"""

import re
from enum import StrEnum

from daemon.channels import Outcome, Scope


class Stage(StrEnum):
    CONNECT = "connect"
    GREETING = "EHLO"
    STARTTLS = "STARTTLS"
    LOGIN = "AUTH"
    RESET = "RSET"
    SENDER = "MAIL"
    RECIPIENT = "RCPT"
    DATA = "DATA"
    END_OF_DATA = "end of data"


_CHECK_SENDER = "Set `from` to an address that this server lets the account send as."
_CHECK_NAME = "Set `helo_name` to this machine's full name."
_CHECK_RELAY = "The server does not relay for this machine: check `username`, `password`, `host`."
_CHECK_QUOTA = "The sending account is over its quota or its mailbox is full: see `rate`."
_LOG_IN = "The server wants a login or encryption first: set `username`, `password` and `tls`."
HINTS = {
    Stage.CONNECT: "Check `host`, `port` and `tls`: 465 is usually implicit, 587 starttls.",
    Stage.GREETING: _CHECK_NAME,
    Stage.STARTTLS: "Check `tls` and `port`.",
    Stage.LOGIN: "Check `username` and `password`.",
    Stage.SENDER: _CHECK_SENDER,
}
"""What to check when a stage fails and nothing more is known."""

_STATUS = re.compile(r"[245]\.(\d{1,3}\.\d{1,3})\b")
_QUOTED_ADDRESS = re.compile(r"<[^<>]*>|\S*(?:@|://)\S*")
_GREYLISTED = re.compile(r"gr[ae]y.?list")
_OUR_FAULT_IN_WORDS = (
    (re.compile(r"\b(?:helo|ehlo)\b"), _CHECK_NAME),
    (re.compile(r"\bsender (?:address|verify|domain|rejected)|\bof sender\b"), _CHECK_SENDER),
    (re.compile(r"\brelay(?:ing)?\b(?! recipient)|\bclient host\b|\brcpthosts\b"), _CHECK_RELAY),
    (re.compile(r"\bauthentication (?:is )?required"), _LOG_IN),
)

# Enhanced codes without their class.
_NO_SUCH_RECIPIENT = {"1.1", "1.2", "1.3", "1.6", "1.10", "2.1"}
_TOO_BIG = {"2.3", "3.4"}
_MAILBOX_FULL = "2.2"
_TOO_MANY_RECIPIENTS = "5.3"
_OUR_FAULT_BY_STATUS = {
    "1.7": _CHECK_SENDER,
    "1.8": _CHECK_SENDER,
    "2.252": _CHECK_SENDER,
    "7.60": _CHECK_SENDER,
    "7.30": "The server takes no passwords for SMTP: set `host` to a relay that does.",
    **dict.fromkeys(
        ["7.26", "7.515"], "The domain of `from` needs SPF or DKIM records for this server."
    ),
}


def outcome_of_refusal(stage: Stage, code: int, text: str) -> Outcome:
    detail = f"{code} {text} (at {stage})"
    status = match[1] if (match := _STATUS.match(text)) else ""
    if (code, status) == (432, "3.2"):
        hint = "The server allows fewer connections: lower `concurrency`."
        return Outcome.throttled(detail, scope=Scope.CHANNEL, hint=hint)
    if code == 421 or not 400 <= code < 600:
        return Outcome.channel_fault(detail)
    if code in (530, 538):
        return Outcome.channel_fault(detail, hint=_LOG_IN)
    if status in _OUR_FAULT_BY_STATUS:
        return Outcome.channel_fault(detail, hint=_OUR_FAULT_BY_STATUS[status])
    # Without the addresses, or helo@example.org would read as a complaint about our greeting.
    words = _QUOTED_ADDRESS.sub("", text.lower())
    match stage:
        case Stage.RECIPIENT:
            return _at_recipient(code, status, words, detail)
        case Stage.DATA | Stage.END_OF_DATA if code < 500:
            return Outcome.try_later(detail)
        case Stage.END_OF_DATA:
            return _at_end_of_data(code, status, detail)
        case Stage.SENDER if code == 552 or (code >= 500 and status in _TOO_BIG):
            return Outcome.rejected(detail)
    hint = _hint_from(words) or (HINTS.get(stage, "") if code >= 500 else "")
    return Outcome.channel_fault(detail, hint=hint)


def _at_recipient(code: int, status: str, words: str, detail: str) -> Outcome:
    if code >= 500 and status in _NO_SUCH_RECIPIENT | _TOO_BIG:
        return Outcome.rejected(detail)
    if code < 500 and _GREYLISTED.search(words):
        return Outcome.try_later(detail)
    if hint := _hint_from(words):
        return Outcome.channel_fault(detail, hint=hint)
    if code < 500 or code == 552 or status in (_MAILBOX_FULL, _TOO_MANY_RECIPIENTS):
        return Outcome.try_later(detail)
    if status.startswith("7."):
        hint = "The server's policy refuses this: check `username`, `from` and `helo_name`."
        return Outcome.channel_fault(detail, hint=hint)
    if code == 504 and "recipient address" not in words:
        return Outcome.channel_fault(detail, hint=_CHECK_NAME)
    if code in (500, 502, 503) or status == "3.5":
        return Outcome.channel_fault(detail)
    return Outcome.rejected(detail)


def _at_end_of_data(code: int, status: str, detail: str) -> Outcome:
    # With 554, Microsoft 365 means the sender's mailbox and daily quota; 5.4.5 is Gmail's quota.
    if (code == 554 and status in (_MAILBOX_FULL, "2.0")) or status == "4.5":
        return Outcome.channel_fault(detail, hint=_CHECK_QUOTA)
    if status == _MAILBOX_FULL:
        return Outcome.try_later(detail)
    return Outcome.rejected(detail)


def _hint_from(words: str) -> str:
    return next((hint for event_text, hint in _OUR_FAULT_IN_WORDS if event_text.search(words)), "")
