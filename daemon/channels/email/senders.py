"""Whom a mail is from, and what it means when the relay refuses that sender."""

from dataclasses import replace
from typing import NamedTuple

from daemon.channels import Mailbox, Message, Outcome
from daemon.channels.email.replies import Stage, blames_sender, outcome_of_reply

LONGEST_TAG = len("+.") + 16 + 20
"""What signing adds to a return path: a delivery's number and its signature."""

_CHECK_RETURN_PATH = "Set `return_path` to an address that this server lets the account send as."
_DO_NOT_SIGN = "If the server takes no `+` address as the sender, set `sign_return_path = false`."


class Sender(NamedTuple):
    envelope: str
    header: str
    """The address in `From`."""
    return_path: str = ""
    """The channel's setting, if it has one."""
    is_tenants: bool = False
    """`From` is a tenant's and not the channel's, so a refusal of it says nothing of other mail."""
    needs_smtputf8_for_tenant: bool = False
    """The tenant's `from` or `reply_to` is not ASCII."""

    @property
    def is_signed(self) -> bool:
        return self.return_path not in ("", self.envelope)


def sender_of(message: Message, own: Mailbox, return_path: str | None, *, signs: bool) -> Sender:
    header = (message.sender or own).address
    envelope = return_path or header
    if return_path and signs and message.signature:
        local_part, _, domain = return_path.partition("@")
        number = message.id.partition("-")[0]
        envelope = f"{local_part}+{number}.{message.signature}@{domain}".lower()
    is_tenants = header.lower() != own.address.lower()
    is_ascii = all(each.address.isascii() for each in (message.sender, message.reply_to) if each)
    return Sender(envelope, header, return_path or "", is_tenants, not is_ascii)


class Refusal(NamedTuple):
    outcome: Outcome
    is_of_tenant: bool = False


def judge_refusal(stage: Stage, code: int, text: str, sender: Sender, recipient: str) -> Refusal:
    """Classify a 4xx or 5xx reply. One that refuses a tenant's `from` is no channel fault."""
    names_envelope = sender.envelope.lower() in text.lower()
    named = sender.envelope if names_envelope else sender.header
    outcome = outcome_of_reply(stage, code, text, named, recipient)
    if sender.is_signed:
        # History groups refusals by their words, which would differ for every mail.
        unsigned = sender.return_path.replace("@", "+…@")
        outcome = replace(outcome, detail=outcome.detail.replace(sender.envelope, unsigned))
    is_named_at_once = stage is Stage.SENDER and names_envelope and code not in (421, 530, 552)
    if not (is_named_at_once or blames_sender(stage, code, text, outcome)):
        return Refusal(outcome)
    about_path = _DO_NOT_SIGN if sender.is_signed else _CHECK_RETURN_PATH
    # Before the end of the data, the server has seen only the envelope.
    if sender.return_path and (names_envelope or stage is not Stage.END_OF_DATA):
        hints = dict.fromkeys([_CHECK_RETURN_PATH, about_path])
        return Refusal(replace(outcome, hint=" ".join(hints)))
    if sender.is_tenants:
        hint = (
            f"The server refuses the tenant's `from`, {sender.header}: allow or verify it there, "
            "give its domain SPF and DKIM records, or change it."
        )
        outcome = Outcome.try_later(outcome.detail, hint=hint)
    if sender.return_path:
        outcome = replace(outcome, hint=f"{outcome.hint} {about_path}".strip())
    return Refusal(outcome, sender.is_tenants)
