"""Leads through `tidings init` on a terminal: the questions, the files, a first notification."""

from collections.abc import Iterator

import typer

from daemon.channels.telegram.settings import TelegramSettings
from daemon.cli.failure import ExitStatus, UsageError
from daemon.cli.init.answers import Answers, ChannelAnswers
from daemon.cli.init.mail import ask_for_mail
from daemon.cli.init.next_steps import print_next_steps
from daemon.cli.init.ntfy import ask_for_ntfy
from daemon.cli.init.prompts import SKIP, Skipped, ask, check_of
from daemon.cli.init.sending import send_first_notification, try_channel
from daemon.cli.init.telegram import ask_for_telegram
from daemon.cli.init.writing import Destination, write_files
from daemon.cli.output import say


def run_dialogue(destination: Destination, telegram_api: str | None) -> None:
    # Before the questions, so that no answer is typed in vain.
    destination.check_is_writable()
    _check_telegram_api(telegram_api)
    try:
        answers = _ask(destination, telegram_api)
        drop_in = write_files(destination, answers)
    except KeyboardInterrupt:
        say()
        say("Nothing was written.")
        raise
    say()
    say(f"Wrote {destination.config}. Passwords and tokens are in {destination.secrets}/.")
    try:
        _send_first(destination, answers)
    finally:
        print_next_steps(destination, drop_in)


def _check_telegram_api(url: str | None) -> None:
    try:
        if url is not None:
            check_of(TelegramSettings, "api_url")(url)
    except ValueError:
        raise UsageError("--telegram-api must look like https://bots.example.org") from None


def _ask(destination: Destination, telegram_api: str | None) -> Answers:
    say(f"A few questions for {destination.config}, which is written at the end.")
    say(f"Enter takes the answer in [brackets], or skips if there is none. {SKIP} always skips.")
    say()
    name = ask("Your name")
    channels = [
        _first_that_works("Mail", ask_for_mail()),
        _first_that_works("Telegram", ask_for_telegram(telegram_api)),
        _first_that_works("ntfy", ask_for_ntfy()),
    ]
    return Answers(name, tuple(filter(None, channels)))


def _first_that_works(title: str, attempts: Iterator[ChannelAnswers]) -> ChannelAnswers | None:
    say()
    say(title, "bold")
    try:
        while not try_channel(channel := next(attempts)):
            say(f"Try again, or answer {SKIP} to go on without {title}.")
    except Skipped:
        say(f"{title} is left out.", "dim")
        return None
    return channel


def _send_first(destination: Destination, answers: Answers) -> None:
    if not answers.channels:
        say("It has no channel yet, so notifications go only to your inbox.")
        return
    say("Sending your first notification ...")
    if not send_first_notification(destination, [each.id for each in answers.channels]):
        say("The temporary daemon has stopped, and tries no more. The config is kept.", "yellow")
        raise typer.Exit(ExitStatus.FAILED)
