"""`tidings groups`."""

from typing import Annotated

from typer import Argument

from daemon.cli.commands import group
from daemon.cli.failure import Failure
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, say, say_warnings, table
from daemon.model.recipient import EVERYONE, GROUP_PREFIX

Group = Annotated[str, Argument(metavar="GROUP")]
Members = Annotated[list[str], Argument(metavar="MEMBER", help="A recipient, or group:NAME.")]
_PATH = "/v1/groups/{}"


def list_groups(run: GlobalOptions) -> None:
    """List the groups."""
    run.show({"items": list(run.daemon.get_all("/v1/groups")), "next_cursor": None}, _print_groups)


def show(run: GlobalOptions, name: Group) -> None:
    """List a group's members."""
    run.show(run.daemon.get(_PATH, name), _print_group)


def add(run: GlobalOptions, name: Group, members: Members) -> None:
    """Add members. The first makes the group."""
    _change(run, name, {"add": members})


def remove(run: GlobalOptions, name: Group, members: Members) -> None:
    """Take members out."""
    _change(run, name, {"remove": members})


def delete(run: GlobalOptions, name: Group) -> None:
    """Take all members out. The people themselves stay."""
    if not run.daemon.get(_PATH, name)["members"]:
        raise Failure(f"there is no group {name} with members")
    run.daemon.call("DELETE", _PATH, name, no_timeout=True)
    if left := run.daemon.get(_PATH, name)["members"]:
        raise Failure(f"{len(left):,} of its members are in the config file; remove them there")
    run.show({"ok": True, "id": name}, lambda _: say(f"Deleted {name}."))


def _change(run: GlobalOptions, name: str, change: Json) -> None:
    run.show(run.daemon.call("PATCH", _PATH, name, body=change), _print_group)


def _print_groups(page: Json) -> None:
    def members(each: Json) -> str:
        is_cut = each["size"] > len(each["first_members"])
        return ", ".join([*each["first_members"], *["…"] * is_cut])

    if page["items"]:
        rows = ([each["id"], each["size"], members(each)] for each in page["items"])
        table(["GROUP", "SIZE", "MEMBERS"], rows)
    else:
        say("No groups.")
    say(
        f"Send to one as {GROUP_PREFIX}NAME. {GROUP_PREFIX}{EVERYONE} is every active person.",
        "dim",
    )


def _print_group(found: Json) -> None:
    say(f"{found['id']}: {', '.join(found['members']) or 'no members'}")
    say_warnings(found.get("warnings", ()))


app = group(
    "Groups of people. Without a command, it lists them.",
    list_groups,
    list=list_groups,
    show=show,
    add=add,
    remove=remove,
    delete=delete,
)
