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

from daemon.cli.deliveries import warn_of_unknown
from daemon.cli.failure import DaemonFault, ExitStatus, Failure, Unreachable, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.long_input import read_ends
from daemon.cli.output import print_error
from daemon.config.paths import default_state_dir
from daemon.config.problems import Diagnostics, Source
from daemon.config.server_folders import read_folders
from daemon.model.access import token_digest
from daemon.ops.mail_spool import IN_STATE_DIR, SYSTEM_SPOOL, Envelope, new_mail_id, write_mail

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
While the daemon is away, the mail is left in its spool.

  -i, -oi     Keep a last line that is a single dot.
  -f SENDER   The sender, if the mail names none.
  -C FILE     A TOML file with url, token and spool_dir. [env: TIDINGS_SENDMAIL_CONFIG]
              [default: {SETTINGS_FILE}]

--url, --token, --tenant, --socket and --config are as for the other commands. Other options of
sendmail, such as -t, -F, -B and -oem, are accepted and change nothing."""


def main() -> None:
    sys.exit(run_sendmail(GlobalOptions(), sys.argv[1:]))


def run_sendmail(run: GlobalOptions, arguments: Sequence[str]) -> int:
    """Send the mail on standard input, and return sendmail's exit status."""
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
    spool = _connect(run, options)
    sender, *recipients = (
        each.encode(errors="replace").decode()
        for each in (options.get("-f") or options.get("-r", ""), *addresses)
    )
    # The same id for both ways: without an answer, the daemon may have taken it all the same.
    mail_id = new_mail_id()
    try:
        accepted = run.daemon.call(
            "POST",
            "/v1/inbound/mail",
            content=mail,
            params={"from": sender, "to": recipients},
            headers={"Idempotency-Key": mail_id},
        )
    except (Unreachable, DaemonFault) as failure:
        envelope = Envelope(sender, recipients, _token_digest(run), run.tenant)
        _leave_in_spool(spool or _usual_spool(run), mail_id, envelope, mail, failure)
        return
    # The mail is on disk, so a failure from here on must not make the caller send it again.
    with suppress(Failure):
        if accepted["id"]:  # A bounce becomes no event.
            warn_of_unknown(run.daemon.get("/v1/events/{}", accepted["id"]))


def _leave_in_spool(
    folder: Path | None, mail_id: str, envelope: Envelope, mail: bytes, cause: Failure
) -> None:
    if folder is None:
        raise Unreachable(f"{cause}; and there is no spool to leave the mail in: set spool_dir")
    try:
        write_mail(folder, mail_id, envelope, mail)
    except OSError as error:
        raise Unreachable(f"{cause}; and {folder} cannot take the mail: {error.strerror}") from None


def _token_digest(run: GlobalOptions) -> str | None:
    token = (run.token or os.environ.get("TIDINGS_TOKEN", "")).strip() if run.remote_url else None
    return None if token is None else token_digest(token)


def _usual_spool(run: GlobalOptions) -> Path | None:
    """Return the spool of the daemon whose config or socket is named, or else the system's."""
    folders = [SYSTEM_SPOOL]
    if run.socket:
        folders.insert(0, run.socket.parent / IN_STATE_DIR)
    elif not run.remote_url:
        source = Source(run.config_path and run.config_path.absolute(), Diagnostics())
        if (named := read_folders(source, "state_dir", "spool_dir")) is not None:
            if "spool_dir" in named:
                return named["spool_dir"]
            if "state_dir" in named:
                folders.insert(0, named["state_dir"] / IN_STATE_DIR)
            else:
                folders.append(default_state_dir() / IN_STATE_DIR)
    return next(filter(os.path.isdir, folders), None)


def _read_mail(stream: BinaryIO) -> bytes:
    """Read a mail. A long text loses its middle, but a file would be spoilt by that."""
    start = stream.read(_HEADER_BYTES)
    if not _MAY_HAVE_FILES.search(re.split(rb"\n\r?\n", start, maxsplit=1)[0]):
        return read_ends(stream, _LARGEST_TEXT, start)
    if len(mail := start + stream.read(_LARGEST_MAIL)) > _LARGEST_MAIL:
        raise Failure(f"the mail is larger than {_LARGEST_MAIL:,} bytes")
    return mail


def _connect(run: GlobalOptions, options: dict[str, str]) -> Path | None:
    """Point `run` at the daemon, and return the spool that the settings name."""
    kinds = {"url": str, "token": str, "tenant": str, "socket": Path, "config": Path}
    for name, kind in kinds.items():
        if f"--{name}" in options:
            setattr(run, name, kind(options[f"--{name}"]))
    return apply_settings_file(run, options.get("-C"))


def apply_settings_file(run: GlobalOptions, named: str | Path | None) -> Path | None:
    """Give `run` the file's URL and token unless it has a target, and return the file's spool."""
    named = named or os.environ.get("TIDINGS_SENDMAIL_CONFIG")
    has_target = run.url or run.socket or run.config
    if not named and (has_target or os.environ.get("TIDINGS_URL") or run.config_path):
        return None
    path = Path(named or SETTINGS_FILE)
    settings = _read_settings(path) if named or os.path.lexists(path) else {}
    if "url" in settings and not has_target:
        run.url, run.token = settings["url"], settings["token"]
    return path.parent / settings["spool_dir"] if "spool_dir" in settings else None


def _read_settings(path: Path) -> dict[str, str]:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else f"is not valid TOML: {error}"
        raise Failure(f"{path}: {cause}", ExitStatus.BAD_CONFIG) from None
    has_texts = settings and all(isinstance(value, str) for value in settings.values())
    if has_texts and settings.keys() - {"spool_dir"} in ({"url", "token"}, set()):
        return settings
    raise Failure(
        f"{path}: must set url and token, or spool_dir, or all three, and nothing else",
        ExitStatus.BAD_CONFIG,
    )
