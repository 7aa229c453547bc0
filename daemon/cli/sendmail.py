"""`tidings sendmail` and `tidings-sendmail`: a mail on standard input becomes an event.

Options and exit statuses are sendmail's, since its callers cannot be told to use others.
"""

import getopt
import os
import re
import sys
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import typer

from daemon.cli.deliveries import warn_of_unknown
from daemon.cli.failure import ExitStatus, Failure, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.long_input import read_ends
from daemon.cli.output import print_error

SETTINGS_FILE = Path("/etc/tidings/sendmail.toml")
"""The default settings file. Cron gives its mailer neither our options nor our variables."""

# Most are about relaying, and are only skipped.
_SHORT_OPTIONS = "A:B:b:C:d:e:F:f:Gh:iL:mN:nO:o:p:R:r:stUV:vX:"
_LONG_OPTIONS = ["url=", "token=", "tenant=", "socket=", "config=", "help"]
_STATUSES = {
    ExitStatus.USAGE: os.EX_USAGE,
    ExitStatus.UNAVAILABLE: os.EX_TEMPFAIL,
    ExitStatus.BAD_CONFIG: os.EX_CONFIG,
}
# The most text that the daemon takes.
_LARGEST_TEXT = 8 * 2**20
_LARGEST_MAIL = 2**30
_HEADER_BYTES = 64 * 1024
_MAY_HAVE_FILES = re.compile(rb"(?im)^content-type:\s*+(?!text/)")
_USAGE = f"""\
Usage: tidings sendmail [OPTIONS] [ADDRESS...] < MAIL

Hand a mail to the daemon as an event. Routes decide who gets it; the addresses are only recorded.

  -i, -oi     Keep a last line that is a single dot.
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
        print_error(failure)
        return _STATUSES.get(failure.status, os.EX_UNAVAILABLE)
    except KeyboardInterrupt:
        return ExitStatus.INTERRUPTED
    return os.EX_OK


def _send(run: GlobalOptions, arguments: Sequence[str]) -> None:
    try:
        pairs, addresses = getopt.gnu_getopt(list(arguments), _SHORT_OPTIONS, _LONG_OPTIONS)
    except getopt.GetoptError as error:
        raise UsageError(error.msg) from None
    options = dict(pairs)
    if "--help" in options:
        print(_USAGE)
        return
    if options.get("-b", "m") != "m":
        raise UsageError(
            f"-b{options['-b']} is not supported: this only takes a mail on standard input"
        )
    mail = _read_mail(sys.stdin.buffer)
    if "-i" not in options and ("-o", "i") not in pairs:
        # Only at the end: sendmail's first dot would lose the output of `tree` or `find .`.
        mail = re.sub(rb"(?m)^\.[\r\n]*+\Z", b"", mail)
    _connect(run, options)
    envelope = [
        ("from", options.get("-f") or options.get("-r", "")),
        *(("to", a) for a in addresses),
    ]
    query = [(name, value.encode(errors="replace").decode()) for name, value in envelope]
    accepted = run.daemon.call("POST", "/v1/inbound/mail", content=mail, params=query)
    # The mail is on disk, so a failure from here on must not make the caller send it again.
    with suppress(Failure):
        warn_of_unknown(run.daemon.get("/v1/events/{}", accepted["id"]))


def _read_mail(stream: BinaryIO) -> bytes:
    """Read a mail. A long text loses its middle, but a file would be spoilt by that."""
    start = stream.read(_HEADER_BYTES)
    if not _MAY_HAVE_FILES.search(re.split(rb"\n\r?\n", start, maxsplit=1)[0]):
        return read_ends(stream, _LARGEST_TEXT, start)
    if len(mail := start + stream.read(_LARGEST_MAIL)) > _LARGEST_MAIL:
        raise Failure(f"the mail is larger than {_LARGEST_MAIL:,} bytes")
    return mail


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
