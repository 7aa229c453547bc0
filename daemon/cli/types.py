"""`tidings types`: from the files with `--config`, else from the running daemon."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from daemon.cli.commands import group
from daemon.cli.event_options import Payload, parse_payload
from daemon.cli.failure import Failure, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, say, say_block, table

if TYPE_CHECKING:
    from daemon.loading import Setup

Language = Annotated[str | None, Option("--language", "-l", help="Such as fr or pt-BR.")]


def list_types(run: GlobalOptions, language: Language = None) -> None:
    """List the declared types."""
    if config := _offline(run):
        from daemon.ops import previews

        with _loaded(config) as setup:
            found = previews.list_types(setup, _checked(language))
        page: Json = {"items": [each.model_dump() for each in found], "next_cursor": None}
    else:
        page = run.daemon.get("/v1/types", language=_checked(language))
    run.show(page, _print_types)


def preview(
    run: GlobalOptions,
    name: Annotated[str, Argument(metavar="TYPE")],
    language: Language = None,
    payload: Payload = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write the mail's HTML here.")] = None,
) -> None:
    """Show a type as each channel would send it."""
    language, data = _checked(language), parse_payload(payload)
    if config := _offline(run):
        from daemon.ops import previews

        with _loaded(config) as setup:
            found = previews.preview_type(setup, name, language, data)
        page: Json = {"items": [each.model_dump() for each in found], "next_cursor": None}
    else:
        wanted = {"language": language, "payload": data}
        page = run.daemon.post("/v1/types/{}/preview", name, body=wanted)
    if html:
        letters = [each["html"] for each in page["items"] if each["html"]]
        if not letters:
            raise Failure('--html needs a channel that sends HTML, such as type = "email"')
        html.write_text(letters[0], encoding="utf-8")
    run.show(page, _print_previews)


def _offline(run: GlobalOptions) -> Path | None:
    return None if run.url or run.socket else run.config


def _checked(language: str | None) -> str | None:
    from pydantic import TypeAdapter, ValidationError

    from daemon.config import values

    try:
        return language and TypeAdapter[str](values.Language).validate_python(language)
    except ValidationError:
        raise UsageError("--language must be a tag such as fr or pt-BR") from None


@contextmanager
def _loaded(config: Path) -> Iterator["Setup"]:
    from daemon.config.problems import ConfigError, Diagnostics
    from daemon.loading import load_setup
    from daemon.model.errors import Refusal

    try:
        yield load_setup(config, Diagnostics())
    except ConfigError as error:
        first, *others = error.problems
        more = f" (`tidings check` lists {len(others)} more)" if others else ""
        raise Failure(first + more, problems=error.problems) from None
    except Refusal as error:
        raise Failure(f"{error.field}: {error}" if error.field else str(error)) from None


def _print_types(page: Json) -> None:
    if not page["items"]:
        say("No types are declared; they come from the files in server.types_dir.")
        return
    table(
        ["TYPE", "CATEGORY", "LANGUAGES", "LABEL"],
        (
            [t["type"], t["category"]["label"], " ".join(t["languages"]) or None, t["label"]]
            for t in page["items"]
        ),
    )


def _print_previews(page: Json) -> None:
    for each in page["items"]:
        say(f"{each['channel']} ({each['language']})", "bold")
        say_block(each["text"])
        say()


app = group("The declared notification types.", list=list_types, preview=preview)
