"""Fills the answers into the starter config, whose comments stay."""

import re
from collections.abc import Mapping
from pathlib import Path

import tomli_w

from daemon.cli.init.answers import Answers, ChannelAnswers

_STARTER = Path(__file__).parents[1] / "starter.toml"


def config_text(answers: Answers, secrets_folder: str) -> str:
    """Return the config. Each channel takes the place of its commented example, if it has one."""
    text = _STARTER.read_text(encoding="utf-8").replace("SECRETS", secrets_folder)
    if answers.name:
        text = _replace(text, r"^name = .*\n", _lines({"name": answers.name}))
    if addresses := {str(each.settings["type"]): each.address for each in answers.channels}:
        text = _replace(text, r"^# addresses = .*\n", f"addresses = {_inline(addresses)}\n")
    for channel in answers.channels:
        example = rf"^# \[channels\.{channel.id}\].*\n(?:#.*\n)*"
        text = _replace(text, example, _table(channel, secrets_folder))
    return text


def _replace(text: str, pattern: str, lines: str) -> str:
    """Return `text` with `lines` in place of the first match, or else at its end."""
    if found := re.search(pattern, text, re.MULTILINE):
        return text[: found.start()] + lines + text[found.end() :]
    return f"{text}\n{lines}"


def _table(channel: ChannelAnswers, secrets_folder: str) -> str:
    table = f"[channels.{channel.id}]\n{_lines(channel.settings)}"
    if secret := channel.secret:
        table += f"{secret.setting} = {_inline({'file': f'{secrets_folder}/{secret.file_name}'})}\n"
    return table


def _lines(values: Mapping[str, str | int]) -> str:
    return tomli_w.dumps(values)


def _inline(values: Mapping[str, str]) -> str:
    pairs = (_lines({key: value}).strip() for key, value in values.items())
    return f"{{ {', '.join(pairs)} }}"
