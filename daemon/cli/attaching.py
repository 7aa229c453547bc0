"""Posts an event with the files of `--attach`, which are read as they are sent."""

import io
from pathlib import Path
from typing import IO, Annotated

from typer import Option

from daemon.cli.client import json_text
from daemon.cli.failure import UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.multipart import encode_form
from daemon.cli.output import Json

Attach = Annotated[
    list[Path] | None, Option("--attach", metavar="FILE", help="A file to attach. Repeatable.")
]
Opened = list[tuple[str, IO[bytes]]]

_UPLOAD_SECONDS = 300.0
_LARGEST_PIPED = 10**9


def open_files(run: GlobalOptions, paths: list[Path] | None) -> Opened:
    """Open them all, so that a wrong name is refused before any input is read."""
    opened: Opened = []
    for path in paths or ():
        try:
            content: IO[bytes] = run.resources.enter_context(path.open("rb"))
            if not (path.is_file() and path.stat().st_size):
                # A pipe, or a file under /proc, does not say how long it is.
                content = io.BytesIO(content.read(_LARGEST_PIPED))
                if content.seek(0, io.SEEK_END) == _LARGEST_PIPED:
                    raise UsageError(f"--attach: {path} does not end within a gigabyte")
        except OSError as error:
            raise UsageError(f"--attach: cannot read {path}: {error.strerror}") from None
        opened.append((path.name.encode(errors="replace").decode(), content))
    return opened


def post_event(run: GlobalOptions, event: Json, files: Opened, key: str | None) -> Json:
    headers = {"Idempotency-Key": key}
    if not files:
        return run.daemon.post("/v1/events", body=event, headers=headers)
    fields = {name: value for name, value in event.items() if value is not None}
    content_type, form = encode_form(json_text(fields), files)
    headers["Content-Type"] = content_type
    return run.daemon.call(
        "POST", "/v1/events", content=form, headers=headers, seconds=_UPLOAD_SECONDS
    )
