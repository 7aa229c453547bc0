"""`tidings keys`."""

import secrets
import stat
import string
import tomllib
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from daemon.cli.commands import group
from daemon.cli.failure import Failure, UsageError
from daemon.cli.global_options import GlobalOptions
from daemon.cli.output import Json, local_time, print_error, say, table
from daemon.model.access import Role


def new_token() -> str:
    """Return a random token that every sender accepts.

    shoutrrr wants 15 characters, starting with A. The other 14 hold 83 bits.
    """
    return "A" + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(14))


def list_keys(run: GlobalOptions) -> None:
    """List the keys, and when each was last used."""
    run.show(run.daemon.get("/v1/keys"), _print_keys)


def new(
    run: GlobalOptions,
    name: Annotated[str, Argument(help="Also the type of its events, where they have no topic.")],
    role: Annotated[Role, Option(help="What it may do.")] = Role.PUBLISH,
    append: Annotated[
        Path | None, Option(metavar="FILE", help="Add the table to this config file.")
    ] = None,
) -> None:
    """Make a token that every sender accepts, and its table for the config file."""
    import tomli_w

    from daemon.config.names import LONGEST_NAME
    from daemon.model.event import OWN_TYPE_PREFIX

    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise UsageError(f"a key's name is 1 to {LONGEST_NAME} printable characters")
    if name.startswith(OWN_TYPE_PREFIX):
        raise UsageError(
            f'the name is used as a type, and types under "{OWN_TYPE_PREFIX}" are taken'
        )
    token = new_token()
    settings = {"token": token, "role": role.value} | ({"tenant": run.tenant} if run.tenant else {})
    toml = tomli_w.dumps({"keys": {name: settings}})
    if append:
        _append(append, name, toml)
    run.show({"name": name, **settings, "table": toml, "file": append and str(append)}, _print)


def _append(path: Path, name: str, toml: str) -> None:
    from daemon.config.includes import read_with_includes
    from daemon.config.problems import Diagnostics, Source

    try:
        written = path.read_text(encoding="utf-8-sig")
        keys = (read_with_includes(Source(path.absolute(), Diagnostics())) or {}).get("keys")
        if isinstance(keys, dict) and name in keys:
            raise Failure(
                f"{path} already has keys.{name}; choose another name, or rotate it with old_token"
            )
        tomllib.loads(f"{written}\n{toml}")
    except ValueError as error:
        raise Failure(f"{path} would not be valid TOML, so it is unchanged: {error}") from None
    with path.open("a", encoding="utf-8") as file:
        file.write(f"\n{toml}")
    if path.stat().st_mode & stat.S_IROTH:
        print_error(f"every user can read {path}, and now the token in it")


def _print(key: Json) -> None:
    say(f"Token: {key['token']}")
    say(f"Added to {key['file']}:" if key["file"] else "Add this to the config file:")
    print(f"\n{key['table']}", end="")


def _print_keys(page: Json) -> None:
    def when(moment: str | None) -> str:
        return local_time(moment) if moment else "never"

    rows = []
    for key in page["items"]:
        old = f"last used {when(key['old_token_last_used_at'])}" if key["has_old_token"] else None
        rows.append([key["name"], key["role"], key["tenant"], when(key["last_used_at"]), old])
    table(["KEY", "ROLE", "TENANT", "LAST USED", "OLD TOKEN"], rows)
    if refused := page["refused_tokens"]:
        say(f"Tokens refused since the start: {refused:,}. The log says where they came from.")


app = group("Keys, with which programs call the daemon.", list=list_keys, new=new)
