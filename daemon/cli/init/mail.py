"""Asks for a mail provider and an account."""

from collections.abc import Iterator
from dataclasses import dataclass

from daemon.channels.email.settings import EmailSettings
from daemon.cli.init.answers import ChannelAnswers, SecretAnswer
from daemon.cli.init.mail_presets import OTHER, PRESETS, Preset, find_preset
from daemon.cli.init.prompts import ask, check_of, require
from daemon.cli.output import say
from daemon.model.mailbox import parse_mailbox


@dataclass
class _Account:
    """The answers so far, which are the defaults when they are asked for again."""

    preset: Preset
    host: str
    tls: str
    port: str
    username: str
    password: str = ""
    sender: str = ""
    address: str = ""

    @classmethod
    def at(cls, preset: Preset) -> "_Account":
        return cls(preset, preset.host, preset.tls, str(preset.port or ""), preset.username)


def ask_for_mail() -> Iterator[ChannelAnswers]:
    """Yield answers to try, asking again each time. Raises `Skipped`."""
    for number, preset in enumerate(PRESETS, 1):
        say(f"{number:4}  {preset.name}")
    account = None
    while True:
        last = account.preset.name if account else ""
        preset = find_preset(require("Mail provider", last, find_preset))
        # One provider's password must not be sent to another.
        if account is None or account.preset != preset:
            account = _Account.at(preset)
            if preset.note:
                say(preset.note)
        _ask_for_server(account)
        if preset.has_login:
            _ask_for_login(account)
        _ask_for_addresses(account)
        yield _answers_of(account)


def _ask_for_server(account: _Account) -> None:
    if account.preset is OTHER or account.preset.has_regions:
        host = require("SMTP server", account.host, check_of(EmailSettings, "host"))
        if host != account.host:
            account.host, account.password = host, ""
    if account.preset is OTHER:
        question = "Encryption: starttls, implicit or none"
        tls = ask(question, account.tls, check_of(EmailSettings, "tls"))
        account.tls = tls.lower() or OTHER.tls
        question = "Port, unless it is the usual one"
        account.port = ask(question, account.port, _check_port)


def _check_port(answer: str) -> None:
    if not answer.isdecimal():
        raise ValueError("must be a number")
    check_of(EmailSettings, "port")(answer)


def _ask_for_login(account: _Account) -> None:
    preset = account.preset
    if preset is OTHER:
        account.username = ask("User name, if it needs a login", account.username)
    elif preset.is_mailbox:
        account.username = require("The account's address", account.username, parse_mailbox)
    elif not preset.username:
        account.username = require("SMTP user name", account.username)
    if account.username:
        if account.tls == "none":
            say("Without encryption, the password can be read on its way.", "yellow")
        account.password = require(preset.password, account.password, is_secret=True)


def _ask_for_addresses(account: _Account) -> None:
    if account.preset.is_mailbox:
        account.sender = account.username
    else:
        account.sender = require("Address to send from", account.sender, parse_mailbox)
    default = account.address or parse_mailbox(account.sender).address
    account.address = require("Your address, to send to", default, parse_mailbox)


def _answers_of(account: _Account) -> ChannelAnswers:
    sender = parse_mailbox(account.sender)
    settings: dict[str, str | int] = {
        "type": "email",
        "host": account.host,
        "port": int(account.port or 0),
        "tls": account.tls,
        "from": account.sender if sender.name else f"Tidings <{sender.address}>",
        "username": account.username,
    }
    return ChannelAnswers(
        "mail",
        {key: value for key, value in settings.items() if value},
        parse_mailbox(account.address).address,
        SecretAnswer("password", "smtp-password", account.password) if account.username else None,
    )
