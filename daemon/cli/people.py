"""`tidings people`."""

import json
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from daemon.cli.commands import group
from daemon.cli.failure import Failure, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, say, say_fields, say_warnings, table
from daemon.cli.people_files import export, import_file

Id = Annotated[str, Argument(metavar="ID")]
_PATH = "/v1/recipients/{}"


def list_people(
    run: GlobalOptions,
    in_group: Annotated[
        str | None, Option("--group", metavar="NAME", help="Only those directly in it.")
    ] = None,
) -> None:
    """List the people."""
    people = list(run.daemon.get_all("/v1/recipients"))
    if in_group is not None:
        people = [each for each in people if in_group.removeprefix("group:") in each["groups"]]
    run.show({"items": people, "next_cursor": None}, _print_people)


def show(run: GlobalOptions, person: Id) -> None:
    """Show a person, with their addresses, groups and preferences."""
    found = run.daemon.get(_PATH, person)
    found["preferences"] = run.daemon.get(f"{_PATH}/preferences", person)
    run.show(found, _print_person)


def set_person(
    run: GlobalOptions,
    person: Id,
    name: Annotated[str | None, Option(help="For the greeting.")] = None,
    email: Annotated[str | None, Option(metavar="ADDRESS")] = None,
    telegram: Annotated[str | None, Option(metavar="CHAT")] = None,
    addresses: Annotated[
        list[str] | None,
        Option("--address", metavar="KIND=ADDRESS", help="By a channel's id or type. Repeatable."),
    ] = None,
    language: Annotated[str | None, Option(help="Such as fr or pt-BR.")] = None,
    timezone: Annotated[str | None, Option(help="Such as Europe/Paris.")] = None,
    quiet_hours: Annotated[str | None, Option(help="Such as 22:00-07:00.")] = None,
    join: Annotated[
        list[str] | None, Option("--group", metavar="NAME", help="Add them to it. Repeatable.")
    ] = None,
    leave: Annotated[
        list[str] | None, Option("--leave", metavar="NAME", help="Take them out of this group.")
    ] = None,
    active: Annotated[
        bool | None, Option("--active/--inactive", help="The inactive get nothing.")
    ] = None,
    exact_case: Annotated[
        bool, Option("--exact-case", help="Take an id that differs from another only in case.")
    ] = False,
) -> None:
    """Add a person, or change only what you name. An empty value clears it."""
    kinds = {"email": email, "telegram": telegram}
    for given in addresses or ():
        kind, has_sign, address = given.partition("=")
        if not (kind and has_sign):
            raise UsageError("--address must be KIND=ADDRESS, such as sms=+15550100")
        kinds[kind] = address
    fields = {"name": name, "language": language, "timezone": timezone, "quiet_hours": quiet_hours}
    change = _given(fields) | {"addresses": _given(kinds), "join": join or [], "leave": leave or []}
    change |= {"exact_case": exact_case} | ({} if active is None else {"active": active})
    run.show(run.daemon.call("PATCH", _PATH, person, body=change), _print_change)


def remove(
    run: GlobalOptions,
    person: Id,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Delete a person for good, with their inbox and history."""
    found = run.daemon.get(_PATH, person)
    if not yes and sys.stdin and sys.stdin.isatty() and not found["from_config"]:
        question = f"Delete {person!r} with their inbox and history? `set --inactive` keeps those"
        if not typer.confirm(question, err=True):
            raise Failure("nothing was deleted")
    run.daemon.call("DELETE", _PATH, person, no_timeout=True)
    run.show({"ok": True, "id": person}, lambda _: say(f"Deleted {person}."))


def _given(values: dict[str, str | None]) -> Json:
    return {name: value.strip() or None for name, value in values.items() if value is not None}


def _print_people(page: Json) -> None:
    if not page["items"]:
        say("Nobody. `tidings people set` and `tidings people import` add people.")
        return
    rows = (
        [
            each["id"],
            each["name"],
            "active" if each["active"] else "inactive",
            each["language"],
            ", ".join(each["groups"]) or None,
            ", ".join(f"{kind} {address}" for kind, address in each["addresses"].items()) or None,
        ]
        for each in page["items"]
    )
    table(["ID", "NAME", "STATE", "LANGUAGE", "GROUPS", "ADDRESSES"], rows)


def _print_change(person: Json) -> None:
    say(f"{'Added' if person['is_new'] else 'Saved'} {person['id']}.", "bold")
    _print_person(person)
    say_warnings(person["warnings"])


def _print_person(person: Json) -> None:
    attributes, off = person["attributes"], []
    for pattern, choice in person.get("preferences", {}).items():
        switches = choice if isinstance(choice, dict) else {"*": choice}
        off += [pattern if c == "*" else f"{pattern} on {c}" for c in switches if not switches[c]]
    say_fields(
        [
            ("Id", person["id"] + (" (from the config file)" if person["from_config"] else "")),
            ("Name", person["name"]),
            ("State", "active" if person["active"] else "inactive"),
            ("Groups", ", ".join(person["groups"])),
            ("Language", person["language"]),
            ("Time zone", person["timezone"]),
            ("Quiet hours", person["quiet_hours"]),
            *person["addresses"].items(),
            ("Turned off", ", ".join(off)),
            ("Attributes", attributes and json.dumps(attributes, ensure_ascii=False)),
        ]
    )


app = group(
    "The people who get notifications.",
    list=list_people,
    show=show,
    set=set_person,
    remove=remove,
    export=export,
    **{"import": import_file},
)
