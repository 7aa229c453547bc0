"""`tidings people import` and `export`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from daemon.cli.failure import Failure
from daemon.cli.files import atomic_write
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, print_error, say, say_warnings

_CHANGES_SHOWN = 200


def import_file(
    run: GlobalOptions,
    file: Annotated[Path, Argument(metavar="FILE", help="A CSV file; - for standard input.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
    encoding: Annotated[str, Option(help="Such as windows-1252, if it is not Unicode.")] = "utf-8",
    exact_case: Annotated[
        bool, Option("--exact-case", help="Take ids and groups that differ only in letter case.")
    ] = False,
) -> None:
    """Add or change the people in a CSV file: all of them, or none."""
    raw = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    query = {"dry_run": dry_run, "encoding": encoding, "exact_case": exact_case}
    options: Json = {"content": raw, "params": query}
    try:
        result = run.daemon.call("POST", "/v1/people/import", no_timeout=True, **options)
    except Failure as failure:
        problems = failure.details.get("problems", ())
        for warning in failure.details.get("warnings", ()):
            print_error(f"warning: {warning}")
        for problem in problems:
            print_error(f"{file}: {problem}")
        cause = "nothing was imported" if problems else f"{file}: {failure}"
        raise Failure(cause, failure.status, **failure.details) from None
    run.show(result, _print_import)


def export(
    run: GlobalOptions,
    file: Annotated[Path | None, Argument(metavar="FILE", help="Default: standard output.")] = None,
) -> None:
    """Write all people as CSV, which imports again unchanged."""
    with run.daemon.request("GET", "/v1/people/export", no_timeout=True) as response:
        if not response.content_type.startswith("text/csv"):
            raise Failure("what came back is not CSV; check the URL")
        raw = response.read()
    if file and str(file) != "-":
        with atomic_write(file) as temporary:
            temporary.write_bytes(raw)
        run.show({"file": str(file), "bytes": len(raw)}, lambda _: say(f"Wrote {file}."))
    else:
        run.show({"csv": raw.decode("utf-8-sig")}, lambda _: _write(raw))


def _write(raw: bytes) -> None:
    if sys.stdout.isatty():
        for line in raw.decode("utf-8-sig").split("\r\n"):
            say(line)
    else:
        sys.stdout.buffer.write(raw)


def _print_import(result: Json) -> None:
    for change in result["changes"][:_CHANGES_SHOWN]:
        fields = dict(change["fields"])
        values = [*fields.pop("addresses", {}).items(), *fields.items()]
        words = ", ".join(_describe(name, value) for name, value in values)
        say(f"{'add' if change['is_new'] else 'change':6} {change['id']}: {words or 'only the id'}")
    if (more := len(result["changes"]) - _CHANGES_SHOWN) > 0:
        say(f"… and {more:,} more; --json lists all.")
    if result["new_groups"]:
        say(f"New groups: {', '.join(result['new_groups'])}")
    say_warnings(result["warnings"])
    counts = "{added:,} added, {changed:,} changed, {unchanged:,} unchanged.".format(**result)
    say(f"Dry run, nothing saved. It would be {counts}" if result["dry_run"] else counts)


def _describe(field: str, value: object) -> str:
    if value is None or value == []:
        return f"no {field}"
    return f"{field} {' + '.join(value) if isinstance(value, list) else value}"
