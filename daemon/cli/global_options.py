"""The values of the options that commands share, and the daemon that they select."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from daemon.cli.failure import UsageError
from daemon.cli.output import print_json

if TYPE_CHECKING:
    import typer

    from daemon.cli.client import Client

T = TypeVar("T")
GIVEN = "tidings.options"
"""The key under which a Typer context keeps the values."""


@dataclass
class GlobalOptions:
    """The shared options as the command line gave them, and the client that they select."""

    url: str | None = None
    token: str | None = None
    socket: Path | None = None
    config: Path | None = None
    tenant: str | None = None
    as_json: bool = False
    has_command: bool = False
    """Whether a further command follows on the line."""
    resources: ExitStack = field(default_factory=ExitStack)

    @classmethod
    def of(cls, context: "typer.Context") -> "GlobalOptions":
        return cls(**context.meta.get(GIVEN, {}), has_command=bool(context.invoked_subcommand))

    @property
    def config_path(self) -> Path | None:
        named = os.environ.get("TIDINGS_CONFIG")
        return self.config or (Path(named) if named else None)

    @property
    def remote_url(self) -> str | None:
        """`None` if the control socket is to be used."""
        return self.url or (None if self.socket or self.config else os.environ.get("TIDINGS_URL"))

    @cached_property
    def daemon(self) -> "Client":
        from daemon.cli import client

        if url := self.remote_url:
            token = self.token or os.environ.get("TIDINGS_TOKEN")
            return client.by_url(url, token, self.tenant)
        if self.token:
            raise UsageError("--token needs --url; the control socket takes no token")
        from daemon.cli.socket_discovery import find_socket

        socket = self.socket or find_socket(self.config_path)
        return self.resources.enter_context(client.by_socket(socket, self.tenant))

    def show(self, document: T, print_text: Callable[[T], None]) -> None:
        (print_json if self.as_json else print_text)(document)
