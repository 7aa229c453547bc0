"""A config in several files, and checking one where its secrets are not."""

import os

import pytest

from daemon.config.problems import ConfigError, Diagnostics
from daemon.loading import load_setup

INCLUDE = 'include = ["conf.d/*.toml"]\n'


@pytest.fixture
def load(tmp_path):
    folder = tmp_path / "site [1]"

    def load(main, diagnostics=None, **files):
        (folder / "conf.d").mkdir(parents=True, exist_ok=True)
        (folder / "tidings.toml").write_text(main)
        for name, content in files.items():
            (folder / "conf.d" / f"{name}.toml").write_text(content)
        try:
            return load_setup(folder / "tidings.toml", diagnostics or Diagnostics())
        except ConfigError as error:
            return [problem.replace(f"{folder}/", "") for problem in error.problems]

    load.folder = folder
    return load


def test_files_are_merged_and_routes_follow_in_the_order_of_the_names(load):
    config = load(
        INCLUDE + '[server]\nname = "Club"\n[[routes]]\ntypes = "main"\nto = "ann"',
        b='[recipients.bob]\n[[routes]]\ntypes = "b"\nto = "bob"',
        a='[server]\nstate_dir = "state"\n[recipients.ann]\n[[routes]]\ntypes = "a"\nto = "ann"',
        **{".#a": "an editor's lock"},
    ).config
    assert (config.server.name, config.server.state_dir) == ("Club", load.folder / "state")
    assert list(config.recipients) == ["ann", "bob"]
    assert [route.types for route in config.routes] == [("main",), ("a",), ("b",)]


def test_a_clash_names_both_files(load):
    assert load(
        INCLUDE + '[server]\nname = "One"',
        a='[server]\nname = "Two"\n[recipients.ann]\nname = "Ann"',
        b='[recipients.ann]\nlanguage = "fr"',
    ) == [
        "conf.d/a.toml: server.name: is already set in tidings.toml",
        "conf.d/b.toml: recipients.ann: is already set in conf.d/a.toml",
    ]


def test_a_problem_names_the_file_that_has_it(load):
    problems = load(
        INCLUDE + '[[routes]]\nto = []\n[recipients.a]\n[server]\nname = "x"',
        a='[[routes]]\nchannels = "post"\n[recipients."a.b"]\nlanguage = "Klingon"',
        b='include = "more.toml"\n[server]\nlisen = 1',
    )
    assert sorted(problem.split(": ")[:2] for problem in problems) == [
        ["conf.d/a.toml", "recipients.a.b.language"],
        ["conf.d/a.toml", "routes[0].channels"],
        ["conf.d/b.toml", "include"],
        ["conf.d/b.toml", "server.lisen"],
    ]


@pytest.mark.parametrize(
    ("main", "expected"),
    [
        ('include = "people.toml"', "people.toml: cannot be read"),
        ("include = 1", "tidings.toml: include: must be a list of paths"),
        ('include = "$NOT_SET/*.toml"', "tidings.toml: include: the environment variable NOT_SET"),
        ('[server]\ninclude = "a"', "tidings.toml: server.include: must stand at the top"),
    ],
)
def test_a_wrong_include_is_explained(load, main, expected):
    [problem] = load(main)
    assert problem.startswith(expected)


def test_no_file_is_read_twice_and_a_missing_folder_is_a_warning(load):
    diagnostics = Diagnostics()
    main = 'include = ["*.toml", "*/*.toml", "conf.d/a.toml", "empty.d/*"]\n[recipients.ann]'
    assert list(load(main, diagnostics, a="[recipients.bob]").config.recipients) == ["ann", "bob"]
    [warning] = diagnostics.warnings
    assert "there is no folder" in warning


def test_a_folder_that_cannot_be_read_is_not_taken_for_empty(load, monkeypatch):
    def refuse(folder):
        raise PermissionError(13, os.strerror(13), str(folder))

    monkeypatch.setattr("pathlib.Path.iterdir", refuse)
    assert load(INCLUDE) == ["tidings.toml: include: cannot read conf.d: Permission denied"]


SECRETS = """
[server]
database = { env = "NOT_SET" }
public_url = "https://example.org"
[smtp]
listen = "0.0.0.0:2525"
cert_file = "/nowhere/cert.pem"
[keys.a]
token = { file = "$CREDENTIALS_DIRECTORY/a" }
old_token = { file = "secrets/old" }
[channels.mail]
type = "email"
host = "127.0.0.1"
from = "a@example.org"
username = "a"
password = { file = "secrets/mail" }
[channels.tg]
type = "telegram"
token = { env = "NOT_SET_EITHER" }
[channels.hook]
type = "webhook"
url = { file = "secrets/url" }
secret = { file = "secrets/hook" }
headers = { Authorization = { env = "NOR_THIS" } }
[channels.chat]
type = "apprise"
urls = [{ env = "NOR_THAT" }]
[[routes]]
channels = ["chat"]
[recipients.ann]
addresses = { email = "ann@example.org", apprise = "slack" }
"""


def test_without_secrets_all_else_is_checked(load):
    diagnostics = Diagnostics(reads_secrets=False)
    assert list(load(SECRETS, diagnostics).channels) == ["mail", "tg", "hook"]
    unchecked = [warning.split(": ")[1] for warning in diagnostics.warnings]
    assert (unchecked, diagnostics.unread_secrets) == (
        ["smtp.cert_file", "channels.chat.urls.0"],
        9,
    )

    slips = SECRETS.replace("ann@example.org", "ann at home")
    slips = slips.replace('{ file = "secrets/url" }', '"not a URL"').replace(
        "old_token", "oldtoken"
    )
    problems = load(slips, Diagnostics(reads_secrets=False))
    assert [problem.split(": ")[1] for problem in problems] == [
        "keys.a.oldtoken",
        "channels.hook.url",
        "recipients.ann.addresses.email",
    ]
