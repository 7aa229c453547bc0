"""`tidings sendmail` and `tidings-sendmail`: a mail on standard input becomes an event.

Options and exit statuses are sendmail's, since its callers cannot be told to use others.
"""

import getopt
import os
import re
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

import typer

from daemon.cli.failure import ExitStatus, Failure, Misuse
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import complain

SETTINGS_FILE = Path("/etc/tidings/sendmail.toml")
"""Cron hands its mailer neither our options nor our variables."""

# Most are about relaying, and are only skipped.
_SHORT_OPTIONS = "A:B:b:C:d:e:F:f:Gh:iL:mN:nO:o:p:R:r:stUV:vX:"
_LONG_OPTIONS = ["url=", "token=", "tenant=", "socket=", "config=", "help"]
_STATUSES = {
    ExitStatus.USAGE: os.EX_USAGE,
    ExitStatus.UNAVAILABLE: os.EX_TEMPFAIL,
    ExitStatus.BAD_CONFIG: os.EX_CONFIG,
}
# What the daemon takes. It notes in history that it cut so long a text.
_LARGEST_MAIL = 8 * 2**20
_USAGE = f"""\
Usage: tidings sendmail [OPTIONS] [ADDRESS...] < MAIL

Hand a mail to the daemon as an event. Routes decide who gets it; the addresses are only recorded.

  -i, -oi     A line with a single dot does not end the mail.
  -f SENDER   The sender, if the mail names none.
  -C FILE     A TOML file with url and token. [env: TIDINGS_SENDMAIL_CONFIG]
              [default: {SETTINGS_FILE}]

--url, --token, --tenant, --socket and --config are as for the other commands. Other options of
sendmail, such as -t, -F, -B and -oem, are accepted and change nothing."""


def sendmail(context: typer.Context) -> None:
    """Take a mail on standard input, as sendmail does, and send it as an event."""
    raise typer.Exit(_run(GlobalOptions.of(context), context.args))


def main() -> None:
    sys.exit(_run(GlobalOptions(), sys.argv[1:]))


def _run(run: GlobalOptions, arguments: Sequence[str]) -> int:
    try:
        with run.resources:
            _send(run, arguments)
    except Failure as failure:
        complain(failure)
        return _STATUSES.get(failure.status, os.EX_UNAVAILABLE)
    except KeyboardInterrupt:
        return ExitStatus.INTERRUPTED
    return os.EX_OK


def _send(run: GlobalOptions, arguments: Sequence[str]) -> None:
    try:
        pairs, addresses = getopt.gnu_getopt(list(arguments), _SHORT_OPTIONS, _LONG_OPTIONS)
    except getopt.GetoptError as error:
        raise Misuse(error.msg) from None
    options = dict(pairs)
    if "--help" in options:
        print(_USAGE)
        return
    if options.get("-b", "m") != "m":
        raise Misuse(
            f"-b{options['-b']} is not supported: this only takes a mail on standard input"
        )
    mail = sys.stdin.buffer.read(_LARGEST_MAIL)
    # Read to the end, or the job that writes it would be killed by SIGPIPE.
    while sys.stdin.buffer.read(_LARGEST_MAIL):
        pass
    if "-i" not in options and ("-o", "i") not in pairs:
        mail = re.split(rb"(?m)^\.\r?$", mail, maxsplit=1)[0]
    _connect(run, options)
    envelope = [
        ("from", options.get("-f") or options.get("-r", "")),
        *(("to", a) for a in addresses),
    ]
    query = [(name, value.encode(errors="replace").decode()) for name, value in envelope]
    with run.daemon.request("POST", "/v1/inbound/mail", content=mail, params=query):
        pass


def _connect(run: GlobalOptions, options: dict[str, str]) -> None:
    kinds = {"url": str, "token": str, "tenant": str, "socket": Path, "config": Path}
    for name, kind in kinds.items():
        if f"--{name}" in options:
            setattr(run, name, kind(options[f"--{name}"]))
    if run.url or run.socket or run.config:
        return
    named = options.get("-C") or os.environ.get("TIDINGS_SENDMAIL_CONFIG")
    if named or not (os.environ.get("TIDINGS_URL") or run.config_path):
        run.url, run.token = _read_settings(named) or (None, run.token)


def _read_settings(named: str | None) -> tuple[str, str] | None:
    path = Path(named or SETTINGS_FILE)
    try:
        if not (named or path.exists()):
            return None
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else f"is not valid TOML: {error}"
        raise Failure(f"{path}: {cause}", ExitStatus.BAD_CONFIG) from None
    match settings:
        case {"url": str(url), "token": str(token), **others} if not others:
            return url, token
    raise Failure(f"{path}: must set url and token, and nothing else", ExitStatus.BAD_CONFIG)
