"""Classifies a failed call: whose fault it was, and what the operator can do."""

import re

from daemon.channels import Outcome, OutcomeKind, outcome_of_error
from daemon.channels.telegram.api import ApiError, NoResponse

_CHECK_URL = "check `api_url`, and any proxy or firewall on the way to it"
_ADD_BOT = "add the bot to the chat again, or take the address out of `to` or `addresses`"
_LOGGED_OUT = "the bot was logged out of this server: set `api_url` to the one that it has moved to"
_FROZEN = "Telegram has frozen the bot or its owner: ask @SpamBot, or set `token` to another bot's"
_START_BOT = "this person has to open the bot in Telegram and press Start"
_FIND_CHAT = (
    "check the address in `to` or `addresses`: `tidings channels discover` lists the bot's chats"
)

# The first match counts. Each is tried at the start of the words, which may go on to quote a link.
_KNOWN = [
    (400, "logged out", OutcomeKind.CHANNEL_FAULT, _LOGGED_OUT),
    (400, r"frozen_\w+", OutcomeKind.CHANNEL_FAULT, _FROZEN),
    (403, "bot was blocked|bot can't initiate", OutcomeKind.ADDRESS_GONE, _START_BOT),
    (403, "bot was kicked|bot is not a member", OutcomeKind.ADDRESS_GONE, _ADD_BOT),
    (
        403,
        "user is deactivated|the group chat was deleted|(the )?bots? can't send messages to",
        OutcomeKind.ADDRESS_GONE,
        _FIND_CHAT,
    ),
    (400, "(private )?chat not found", OutcomeKind.ADDRESS_GONE, _FIND_CHAT),
    (400, "message thread not found|topic_deleted", OutcomeKind.REJECTED, _FIND_CHAT),
    (
        400,
        "topic_closed",
        OutcomeKind.TRY_LATER,
        "reopen the topic, or name another in `to` or `addresses`",
    ),
    (
        400,
        r"not enough rights|have no (write access|rights)|need administrator rights"
        r"|chat_(\w+_forbidden|restricted|admin_required)",
        OutcomeKind.TRY_LATER,
        "let the bot post in this chat; in a channel it has to be an administrator",
    ),
]
_PREFIX = "(?:bad request: |forbidden: )?"
_ABOUT_THE_KEYBOARD = re.compile(_PREFIX + "(inline keyboard button|button_url)", re.IGNORECASE)
_ABOUT_ENTITIES = re.compile(_PREFIX + "(entit|can't parse entit|wrong http url)", re.IGNORECASE)


def blames_entities(refusal: ApiError) -> bool:
    return refusal.status == 400 and bool(_ABOUT_ENTITIES.match(refusal.description))


def blames_keyboard(refusal: ApiError) -> bool:
    return refusal.status == 400 and bool(_ABOUT_THE_KEYBOARD.match(refusal.description))


def outcome_of_failure(failure: ApiError | NoResponse) -> Outcome:
    if isinstance(failure, NoResponse):
        slow = isinstance(failure.error, TimeoutError)
        hint = f"raise `timeout`, or {_CHECK_URL}" if slow else _CHECK_URL
        return outcome_of_error(failure.error, hint=hint)
    detail = failure.message
    if failure.status == 429:
        # Telegram does not say whether the chat or the bot is over its limit. Taking it for the
        # chat costs each other chat one refusal at worst; the reverse could stop all for days.
        hint = "if this is frequent, lower `chat_rate`, `group_rate` or `rate`"
        return Outcome.throttled(detail, wait=failure.wait, hint=hint)
    for status, words, kind, hint in _KNOWN:
        if failure.status == status and re.match(f"{_PREFIX}({words})", failure.description, re.I):
            return Outcome(kind, detail, hint)
    if failure.new_chat:
        return Outcome.try_later(detail)
    if failure.status == 400 and failure.description:
        return Outcome.rejected(detail)
    if failure.status == 403 and failure.description.startswith("Forbidden: "):
        return Outcome.try_later(detail, hint="check that the bot may post in this chat")
    return Outcome.channel_fault(detail, hint=_hint(failure), uncertain=failure.status < 300)


def explain(failure: ApiError | NoResponse) -> str:
    """Return one line on why a call other than sending failed."""
    outcome = outcome_of_failure(failure)
    return f"{outcome.detail} ({outcome.hint})" if outcome.hint else outcome.detail


def _hint(refusal: ApiError) -> str:
    match refusal.status:
        case 401:
            return "check `token`: @BotFather shows the current one"
        case 404:
            return "check `token`, and that `api_url` does not end in /bot"
        case 409 if "webhook" in refusal.description:
            return (
                "this bot has a webhook, so another program gets its messages; "
                "set `token` to that of a bot used only by Tidings"
            )
        case 409:
            return "another program polls this bot; stop it, or set `receive = false`"
    return _CHECK_URL if refusal.status < 500 else ""
