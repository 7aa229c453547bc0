"""Classifies an SMTP refusal: whose fault it is, and whether it names a limit.

The stage alone does not say: Postfix holds back its objections to our name and our sender until
RCPT. So the enhanced status code (RFC 3463) decides, then the wording, and the stage last.
"""

import re
from enum import Enum, StrEnum, auto

from daemon.channels import Outcome, Scope


class Limit(Enum):
    """A server's limit that a client can keep to."""

    CONNECTIONS = auto()
    """Connections at once."""
    MAILS = auto()
    """Mails on one connection."""


class Stage(StrEnum):
    """How far an SMTP session has come."""

    CONNECT = "connect"
    GREETING = "EHLO"
    STARTTLS = "STARTTLS"
    LOGIN = "AUTH"
    RESET = "RSET"
    SENDER = "MAIL"
    RECIPIENT = "RCPT"
    DATA = "DATA"
    FILES = "attachments"
    END_OF_DATA = "end of data"


_CHECK_SENDER = "Set `from` to an address that this server lets the account send as."
_CHECK_NAME = "Set `helo_name` to this machine's full name."
_CHECK_RELAY = "The server does not relay for this machine: check `username`, `password`, `host`."
_CHECK_QUOTA = "The sending account is over its quota or its mailbox is full: see `rate`."
_CHECK_POLICY = (
    "The server's policy refuses this address. If it refuses all, check `username`, `from` and "
    "`helo_name`."
)
_CHECK_ACCOUNT = "Ask the provider why it has stopped the account of `username`."
_CHECK_RIGHTS = "Allow the account of `username` to send mail, and to send it as `from`."
_VERIFY_SENDER = "Verify the address in `from`, or its domain, with the provider."
_CHECK_RECORDS = "The domain of `from` needs SPF or DKIM records for this server."
_CHECK_RATE = "If this is frequent, set `rate` to what the provider allows."
_CHECK_OTHERS = "The server refuses even one connection: see what else uses it or this account."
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
_TOO_MANY_MAILS = re.compile(
    r"\b(?:messages?|e?-?mails?|transactions?)(?: \w+){0,3}"
    r" (?:per|in|for|on|this) (?:(?:this|one|a|the|single|smtp) ){0,3}(?:session|connection)\b"
    r"|\b(?:session|connection) (?:message|mail|transaction) limit"
)
_SAYS_EXCEEDED = re.compile(r"too many|\bmax|limit|exceed|no more")
_TOO_MANY_CONNECTIONS = re.compile(
    r"\b(?:too many|max(?:imum|\.)?(?: number of)?) (?:\w+ ){0,3}(?:connections|sessions)\b"
    r"|\b(?:concurrent|simultaneous|parallel) (?:\w+ )?(?:connection|session)"
    r"|\b(?:connections?|concurrency) (?:count )?limit|\bsender thread limit"
)
_OUR_FAULT_IN_WORDS = (
    (re.compile(r"\b(?:helo|ehlo)\b"), _CHECK_NAME),
    (re.compile(r"\bsender (?:address|verify|domain|rejected)|\bof sender\b"), _CHECK_SENDER),
    (re.compile(r"\brelay(?:ing)?\b(?! recipient)|\bclient host\b|\brcpthosts\b"), _CHECK_RELAY),
    (re.compile(r"\bauthentication (?:is )?required"), _LOG_IN),
)
_TOO_FAST = re.compile(r"\bsending rate exceeded")
_ACCOUNT_FAULTS = (
    (re.compile(r"\bsending (?:is )?(?:paused|suspended|disabled)"), _CHECK_ACCOUNT),
    (re.compile(r"\bnot authorized to perform"), _CHECK_RIGHTS),
    (re.compile(r"\bverified sender"), _VERIFY_SENDER),
    (re.compile(r"\bdaily (?:\w+ ){0,2}(?:quota|limit)|\bcredits exceeded"), _CHECK_QUOTA),
)
_SOME_ACCOUNT = re.compile(r"\baccount (?:\w+ ){0,4}(?:suspended|paused|disabled|locked|blocked)")
_ADDRESS = re.compile(r"[^\s<>,]+@[\w-]+(?:\.[\w-]+)*")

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
    "7.30": "The server takes no passwords for SMTP: log in with `oauth2`.",
    "7.26": _CHECK_RECORDS,
    "7.515": _CHECK_RECORDS,
}
_SENDER_HINTS = (_CHECK_SENDER, _CHECK_RIGHTS, _CHECK_RECORDS, _VERIFY_SENDER)
_SPF_OR_DKIM = {"7.20", "7.21", "7.22", "7.23", "7.24", "7.27", "7.509"}
_SENDER_IN_WORDS = re.compile(
    r"\b(?:spf|dkim|dmarc)\b|\bfrom\W{1,2}(?:address|header|domain)|\bunverified (?:sender|domain)"
    r"|\bsender(?:'s)? (?:address|domain|identity|verif|rejected|(?:is )?not )"
    r"|\bto send (?:as|from)\b"
)


def limit_in(stage: Stage, code: int, text: str) -> Limit | None:
    """Return the limit that a refusal names, or may stand for."""
    words = _without_addresses(text)
    if _TOO_MANY_MAILS.search(words) and _SAYS_EXCEEDED.search(words):
        return Limit.MAILS
    # A 421 for a greeting is how servers turn away a connection too many, in whatever words.
    if _names_connection_limit(code, text) or (stage, code) == (Stage.CONNECT, 421):
        return Limit.CONNECTIONS
    return None


def outcome_of_reply(stage: Stage, code: int, text: str, sender: str, recipient: str) -> Outcome:
    """Return the outcome of a 4xx or 5xx reply that another connection would not change."""
    detail = f"{code} {text} (at {stage})"
    status = match[1] if (match := _STATUS.match(text)) else ""
    if _names_connection_limit(code, text):
        return Outcome.channel_fault(detail, hint=_CHECK_OTHERS)
    if code == 421:
        return Outcome.channel_fault(detail)
    if code in (530, 538):
        return Outcome.channel_fault(detail, hint=_LOG_IN)
    if status in _OUR_FAULT_BY_STATUS:
        return Outcome.channel_fault(detail, hint=_OUR_FAULT_BY_STATUS[status])
    words = _without_addresses(text)
    if stage in (Stage.DATA, Stage.END_OF_DATA) and (
        outcome := _about_the_account(code, text, detail, sender, recipient)
    ):
        return outcome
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


def blames_sender(stage: Stage, code: int, text: str, outcome: Outcome) -> bool:
    """Return whether a reply, which has this outcome, refuses the envelope sender or `From`."""
    if stage not in (Stage.SENDER, Stage.RECIPIENT, Stage.DATA, Stage.END_OF_DATA):
        return False
    words, status = _without_addresses(text), match[1] if (match := _STATUS.match(text)) else ""
    if code in (530, 538) or outcome.wait or _GREYLISTED.search(words):
        return False
    is_named = status in _SPF_OR_DKIM or bool(_SENDER_IN_WORDS.search(words))
    return is_named or outcome.hint in _SENDER_HINTS


def _without_addresses(text: str) -> str:
    """Lower-case `text` and drop its addresses: helo@example.org is no complaint about EHLO."""
    return _QUOTED_ADDRESS.sub("", text.lower())


def _names_connection_limit(code: int, text: str) -> bool:
    is_microsofts = code == 432 and text.startswith("4.3.2")  # 432 4.7.12 is about the password
    return is_microsofts or bool(_TOO_MANY_CONNECTIONS.search(_without_addresses(text)))


def _about_the_account(
    code: int, text: str, detail: str, sender: str, recipient: str
) -> Outcome | None:
    """Return the outcome if the words blame the account. Hosted relays say so only after DATA."""
    words = _without_addresses(text)
    if code < 500 and _TOO_FAST.search(words):
        return Outcome.throttled(detail, wait=1.0, scope=Scope.CHANNEL, hint=_CHECK_RATE)
    for pattern, hint in _ACCOUNT_FAULTS:
        if pattern.search(words):
            return Outcome.channel_fault(detail, hint=hint)
    if "is not verified" in words:
        # In Amazon SES's sandbox, recipients have to be verified too.
        named = set(_ADDRESS.findall(text.lower()))
        if recipient.lower() in named and sender.lower() not in named:
            return Outcome.rejected(detail)
        return Outcome.channel_fault(detail, hint=_VERIFY_SENDER)
    # Whose account it is, the sender's or the recipient's, is not said.
    return Outcome.denied(detail, hint=_CHECK_ACCOUNT) if _SOME_ACCOUNT.search(words) else None


def _at_recipient(code: int, status: str, words: str, detail: str) -> Outcome:
    if code >= 500 and status in _NO_SUCH_RECIPIENT | _TOO_BIG:
        return Outcome.rejected(detail)
    if code < 500 and _GREYLISTED.search(words):
        return Outcome.try_later(detail)
    if hint := _hint_from(words):
        # A server that takes only its own domains says the same as one that wants a login.
        is_unclear = hint is _CHECK_RELAY and "client host" not in words
        return (Outcome.denied if is_unclear else Outcome.channel_fault)(detail, hint=hint)
    if code < 500 or code == 552 or status in (_MAILBOX_FULL, _TOO_MANY_RECIPIENTS):
        return Outcome.try_later(detail)
    if status.startswith("7."):
        return Outcome.denied(detail, hint=_CHECK_POLICY)
    if code == 504 and "recipient address" not in words:
        return Outcome.channel_fault(detail, hint=_CHECK_NAME)
    if code in (500, 502, 503) or status == "3.5":
        return Outcome.channel_fault(detail)
    return Outcome.rejected(detail)


def _at_end_of_data(code: int, status: str, detail: str) -> Outcome:
    # With 554, Microsoft 365 means the sender's mailbox and daily quota; 5.4.5 is Gmail's quota.
    if (code, status) == (554, _MAILBOX_FULL):  # By RFC 3463 it is the recipient's.
        return Outcome.denied(detail, hint=_CHECK_QUOTA)
    if (code, status) == (554, "2.0") or status == "4.5":
        return Outcome.channel_fault(detail, hint=_CHECK_QUOTA)
    if status == _MAILBOX_FULL:
        return Outcome.try_later(detail)
    return Outcome.rejected(detail)


def _hint_from(words: str) -> str:
    return next((hint for pattern, hint in _OUR_FAULT_IN_WORDS if pattern.search(words)), "")
