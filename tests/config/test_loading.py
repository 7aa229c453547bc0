"""Config files as people write and save them, and what is said when they are wrong."""

import pytest

from daemon.config.problems import ConfigError, Diagnostics
from daemon.loading import load_setup

SAMPLE = """\
[server]
state_dir = "state"
language = "pt_br"

[retry]
first = "1m30s"

[channels.tg]
type = "telegram"
token = { file = "token" }
min_priority = "High"
to = [-1001234, "1002"]
retry = { attempts = 3 }

[recipients.ana]
name = "Anaïs"
groups = "ops"
addresses = { telegram = 1001 }
"""
MAIL = '[channels.mail]\ntype = "email"\nhost = "127.0.0.1"\nfrom = "a@example.org"\n'


@pytest.fixture
def load(tmp_path):
    def load(content, diagnostics=None):
        (tmp_path / "token").write_bytes(b"\xef\xbb\xbf123456:abc\r\n")
        path = tmp_path / "tidings.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_setup(path, diagnostics or Diagnostics())

    return load


@pytest.fixture
def problems(load, tmp_path):
    def problems(content):
        with pytest.raises(ConfigError) as raised:
            load(content)
        prefix = f"{tmp_path / 'tidings.toml'}: "
        assert all(problem.startswith(prefix) for problem in raised.value.problems)
        return [problem.removeprefix(prefix) for problem in raised.value.problems]

    return problems


@pytest.mark.parametrize("saved", [SAMPLE, "\ufeff" + SAMPLE.replace("\n", "\r\n")])
def test_a_file_as_people_save_it_reads_like_a_clean_one(load, tmp_path, saved):
    setup = load(saved)
    channel, ana = setup.channels["tg"].settings, setup.config.recipients["ana"]
    assert (setup.config.server.state_dir, setup.config.server.language) == (
        tmp_path / "state",
        "pt-BR",
    )
    assert (channel.min_priority, channel.to) == ("high", ("-1001234", "1002"))
    assert channel.token.get_secret_value() == "123456:abc"
    assert (channel.retry.first, channel.retry.attempts) == (90, 3)
    assert (ana.name, ana.groups, ana.addresses) == ("Anaïs", ("ops",), {"telegram": "1001"})


def test_the_environment_overrides_the_file(load, monkeypatch):
    monkeypatch.setenv("TIDINGS_SERVER__LISTEN", "[::1]:9000")
    monkeypatch.setenv("TIDINGS_CHANNELS__TG__CONCURRENCY", "2")
    monkeypatch.setenv("TIDINGS_CHANNELS__TG__RETRY__FIRST", "1s")
    monkeypatch.setenv("TIDINGS_URL", "is for the commands")
    setup = load(SAMPLE)
    channel = setup.channels["tg"].settings
    assert (setup.config.server.listen, setup.config.server.language) == (("::1", 9000), "pt-BR")
    assert (channel.concurrency, channel.retry.first, channel.retry.attempts) == (2, 1, 3)


@pytest.mark.parametrize("password", ["12e45", "1.100", "123456", "-0.00", "007007"])
def test_a_password_from_the_environment_stays_as_it_is_written(load, monkeypatch, password):
    monkeypatch.setenv("TIDINGS_CHANNELS__MAIL__USERNAME", "ana")
    monkeypatch.setenv("TIDINGS_CHANNELS__MAIL__PASSWORD", password)
    assert load(MAIL).channels["mail"].settings.password.get_secret_value() == password


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("[sever]", 'sever: unknown key; the nearest is "server"'),
        (MAIL + "pasword = 1", 'channels.mail.pasword: unknown key; the nearest is "password"'),
        (
            MAIL + "retry = { frist = 1 }",
            'channels.mail.retry.frist: unknown key; the nearest is "first"',
        ),
        (MAIL + "timeout = 30", "channels.mail.timeout: 30 is not a duration"),
        (MAIL + 'timeout = "0s"', "channels.mail.timeout: must be greater than 0"),
        (MAIL + 'rate = "fast"', "channels.mail.rate: 'fast' is not a rate"),
        (MAIL + 'to = ["nobody"]', "channels.mail.to: "),
        (MAIL + "[recipients.a]\naddresses.email = 'x'", "recipients.a.addresses.email: "),
        ("[channels.x]", "channels.x.type: is required"),
        ('[channels.inbox]\ntype = "email"', "channels.inbox: this id is the built-in inbox's"),
        ('[routes]\ntypes = ["*"]', "routes: each route starts with [[routes]]"),
        ('[[routes]]\ntypes = ["a*"]', "routes[0].types[0]: 'a*': a pattern is"),
        ('[[routes]]\nchannels = ["inbx"]', 'routes[0].channels: unknown channel "inbx"'),
        (
            '[keys.a]\ntoken = { env = "NOT_SET" }',
            "keys.a.token: the environment variable NOT_SET is not set",
        ),
        (
            '[server]\nstate_dir = "${NOT_SET}/tidings"',
            "server.state_dir: the environment variable NOT_SET is not set",
        ),
        ('[keys.a]\ntoken = { file = "nowhere" }', "keys.a.token: cannot read "),
        ('[keys.a]\ntoken = "same"\n[keys.b]\ntoken = "same"', "keys.b.token: is the same as"),
        ('[server]\nlisten = "8470"', "server.listen: '8470' is not HOST:PORT"),
        ("name = “curly”", "is not valid TOML: "),
        ('\nname = "é"'.encode("cp1252"), "line 2 is not UTF-8"),
        ("[server]".encode("utf-16"), "line 1 is not UTF-8"),
    ],
)
def test_a_problem_gives_its_file_key_and_cause(problems, content, expected):
    [problem] = problems(content)
    assert problem.startswith(expected)


def test_all_problems_come_at_once_and_none_quotes_a_secret(problems):
    found = problems(
        '[server]\nlanguage = "Klingon"\n[keys.a]\ntoken = "top secret"\nrole = "boss"\n'
        + MAIL
        + 'password = ["hunter2-pass"]\n[[routes]]\nchannels = ["post"]'
    )
    assert sorted(problem.partition(":")[0] for problem in found) == [
        "channels.mail.password",
        "keys.a.role",
        "keys.a.token",
        "routes[0].channels",
        "server.language",
    ]
    assert "hunter2" not in str(found)
    assert "top secret" not in str(found)
