"""The answers from which a config is written."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class SecretAnswer:
    """A password or token, which gets a file of its own."""

    setting: str
    file_name: str
    value: str = field(repr=False)


class ChannelAnswers(NamedTuple):
    id: str
    settings: dict[str, str | int]
    """Its table in the config, without the secret."""
    address: str
    """The admin's address on it."""
    secret: SecretAnswer | None = None


class Answers(NamedTuple):
    name: str = ""
    channels: tuple[ChannelAnswers, ...] = ()
