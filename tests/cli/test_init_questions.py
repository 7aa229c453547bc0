"""`tidings init` on a pseudo-terminal, against stand-ins on loopback."""

import asyncio
import json
import os
import re
import socket
import ssl
import stat
import subprocess
import sys
import tomllib
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import trustme

from daemon.cli.init.mail_presets import OTHER, PRESETS
from daemon.testing.faults import Fault
from daemon.testing.process import DaemonProcess
from daemon.testing.smtp import SmtpStandIn
from daemon.testing.telegram import TelegramStandIn
from tests.support.ntfy import TOKEN, NtfyStandIn
from tests.support.programs import require_program
from tests.support.terminal import CTRL_C, CTRL_D, python_on_terminal

ROOT = Path(__file__).parents[2]
LOGIN = ("ana@example.org", 'pa$$ "wörd" \\1')
FIRST = "Tidings is set up"
# No preset leads anywhere but to the stand-in.
LAUNCHER = """\
from daemon.cli import main
from daemon.cli.init.mail_presets import PRESETS
PRESETS[:-1] = [each._replace(host="127.0.0.1", port={port}) for each in PRESETS[:-1]]
main()
"""


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "it's here").mkdir()
    return folder


@pytest.fixture
def tls(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return context


@pytest.fixture
async def smtp(tls):
    async with SmtpStandIn(tls=tls, login=LOGIN) as server:
        yield server


@pytest.fixture
async def bot():
    async with TelegramStandIn() as server:
        yield server


@pytest.fixture
async def ntfy():
    async with NtfyStandIn() as server:
        yield server


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.fixture
def init(folder, smtp, bot, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("SUDO_USER", raising=False)
    (temporary := tmp_path / "tmp").mkdir()

    @asynccontextmanager
    async def run(*arguments, port=smtp.port):
        command = (LAUNCHER.format(port=port), "init", "--telegram-api", bot.url, *arguments)
        env = os.environ | {"TMPDIR": str(temporary), "PYTHONUTF8": "1"}
        async with python_on_terminal(*command, cwd=folder, env=env) as terminal:
            yield terminal
        assert not re.search("Traceback|unexpected|Warning", terminal.screen), terminal.screen
        assert list(temporary.iterdir()) == []

    return run


async def skip(terminal, *questions):
    for question in questions:
        await terminal.answer(question)


async def answer_for_gmail(terminal, password=LOGIN[1]):
    await terminal.answer("Mail provider", "gmail")
    await terminal.answer("The account's address", LOGIN[0])
    await terminal.answer("App password", password)
    await terminal.answer("Your address")


def config_in(folder):
    return tomllib.loads((folder / "tidings.toml").read_text())


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("systemd", [False, True], ids=["plain", "systemd"])
async def test_from_nothing_to_a_curl_line_that_works(
    init, folder, smtp, bot, ntfy, systemd, monkeypatch, tmp_path
):
    require_program("curl")
    monkeypatch.setenv("TIDINGS_SERVER__LISTEN", "127.0.0.1:1")
    async with init(*["--systemd"] * systemd) as terminal:
        await terminal.answer("Your name", 'Ana "SECRETS" Núñez \\1')
        await answer_for_gmail(terminal)
        await terminal.answer("Bot token", bot.token)
        await terminal.expect("https://t.me/stand_in_bot")
        await bot.wait_for(calls=2, timeout=120)
        bot.write(1001, "/start")
        await terminal.answer("Send to the private chat with Ana, id 1001?")
        await terminal.answer("The topic's URL", f"{ntfy.url}/desk")
        await terminal.answer("Access token", TOKEN)
        assert await terminal.status() == 0, terminal.screen

    assert [mail.subject for mail in smtp.received] == ["Test from Tidings", FIRST]
    assert [each.text.splitlines()[0] for each in bot.received] == ["Test from Tidings", FIRST]
    assert [each["title"] for each in ntfy.received] == ["Test from Tidings", FIRST]
    told = re.findall(r"(?m)^(\w+) {2,}(\w+) to ", terminal.screen)
    assert sorted(told) == [("sent", "mail"), ("sent", "ntfy"), ("sent", "tg")]
    assert config_in(folder)["recipients"]["admin"] == {
        "name": 'Ana "SECRETS" Núñez \\1',
        "addresses": {"email": LOGIN[0], "telegram": "1001", "ntfy": "desk"},
    }
    config, files = folder / "tidings.toml", list((folder / "secrets").iterdir())
    secrets = {file.read_text().strip() for file in files}
    assert secrets > {LOGIN[1], bot.token, TOKEN}
    assert [each for each in secrets if each in terminal.screen + config.read_text()] == []
    assert {mode(file) for file in files} == {0o600}
    assert mode(config) == (0o644 if systemd else 0o600)
    assert not (tmp_path / "xdg").exists()

    env = {"TIDINGS_SERVER__LISTEN": "127.0.0.1:0"}
    if systemd:
        assert "tidings.service.d" in terminal.screen
        env["CREDENTIALS_DIRECTORY"] = str(load_credentials(folder, tmp_path / "credentials"))
    [line] = re.findall(r"(?m)^  (curl .* )http://127.0.0.1:1(/\S+)$", terminal.screen)
    async with DaemonProcess(config, env) as daemon:
        # The port is the only change: one that was free a moment ago may be taken by now.
        curl = await asyncio.create_subprocess_shell(daemon.url.join(line), stdout=subprocess.PIPE)
        assert "id" in json.loads((await curl.communicate())[0])
        await bot.wait_for(messages=3, timeout=120)
    assert bot.received[-1].text == "Hello"


def load_credentials(folder, target):
    """Copies what the unit and the drop-in name, as systemd would."""
    target.mkdir()
    drop_in = (folder / "init-credentials.conf").read_text()
    named = re.findall(r"(?m)^LoadCredential=(.+?):(.+)", drop_in)
    for name, path in [*named, ("admin-token", folder / "secrets/admin-token")]:
        (target / name).write_bytes(Path(path).read_bytes())
    return target


async def test_skipping_everything_gives_the_starter_config(init, folder, tidings, tmp_path, bot):
    async with init() as terminal:
        await skip(terminal, "Your name", "Mail provider", "Bot token", "The topic's URL")
        assert await terminal.status() == 0
    await tidings("init", other := tmp_path / "other/tidings.toml")
    assert (folder / "tidings.toml").read_text() == other.read_text()
    assert "http://127.0.0.1:8470/v1/events" in terminal.screen
    assert bot.calls == []


@pytest.mark.parametrize("edit", ["", "# Mine\n"], ids=["unedited", "edited"])
async def test_the_packages_config_is_replaced_only_if_unedited(init, folder, tidings, edit):
    await tidings("init", "--systemd", config := folder / "tidings.toml")
    config.write_text(before := config.read_text() + edit)
    token = (folder / "secrets/admin-token").read_text()
    async with init() as terminal:
        if not edit:
            await terminal.answer("Your name", "Ana")
            await skip(terminal, "Mail provider", "Bot token", "The topic's URL")
        assert await terminal.status() == (1 if edit else 0)
    assert (config.read_text() == before, mode(config)) == (bool(edit), 0o644)
    assert "$CREDENTIALS_DIRECTORY/admin-token" in config.read_text()
    assert (folder / "secrets/admin-token").read_text() == token


@pytest.mark.parametrize("preset", PRESETS[:-1], ids=lambda preset: preset.name)
async def test_each_preset_logs_in_and_sends(init, tls, preset):
    login = (preset.username or LOGIN[0], LOGIN[1]) if preset.has_login else None
    secure = {"tls": tls, "implicit_tls": preset.tls == "implicit"} if preset.tls != "none" else {}
    async with SmtpStandIn(login=login, **secure) as server, init(port=server.port) as terminal:
        await skip(terminal, "Your name")
        await terminal.answer("Mail provider", PRESETS.index(preset) + 1)
        if preset.has_regions:
            await terminal.answer("SMTP server [127.0.0.1]")
        if login and not preset.username:
            question = "The account's address" if preset.is_mailbox else "SMTP user name"
            await terminal.answer(question, login[0])
        if login:
            await terminal.answer(preset.password, login[1])
        if not preset.is_mailbox:
            await terminal.answer("Address to send from", LOGIN[0])
        await terminal.answer("Your address", "ben@example.org")
        await terminal.asked("Bot token")
    [mail] = server.received
    assert (mail.sender, mail.recipients) == (LOGIN[0], ["ben@example.org"])


async def test_mail_answers_that_fail_are_explained_and_asked_again(init, folder, smtp):
    async with init() as terminal:
        await terminal.answer("Your name", "Ana\x1b[D")
        await terminal.answer("Your name", "N\udcfa\udcf1ez")
        await terminal.answer("Your name", "Ana")
        await terminal.answer("Mail provider", "99")
        await terminal.expect("give a number from 1 to")
        await terminal.answer("Mail provider", OTHER.name)
        await terminal.answer("SMTP server", "127.0.0.1:25")
        await terminal.expect("must be a name or an IP address alone")
        await terminal.answer("SMTP server", "127.0.0.1")
        await terminal.answer("Encryption", "ssl")
        await terminal.answer("Encryption")
        await terminal.answer("Port", "70000")
        await terminal.answer("Port", smtp.port)
        await terminal.answer("User name", LOGIN[0])
        await terminal.answer("Password", "a wrong one")
        await terminal.answer("Address to send from", "nobody")
        await terminal.expect("is not an email address")
        await terminal.answer("Address to send from", "Home <home@example.org>")
        await terminal.answer("Your address, to send to [home@example.org]", "ana@example.org")
        await terminal.expect("535 .*\n  Hint: Check `username` and `password`")
        await skip(terminal, "Mail provider", "SMTP server", "Encryption", "Port", "User name")
        await terminal.answer("Password", LOGIN[1])
        await skip(terminal, "Address to send from", "Your address", "Bot token", "The topic's URL")
        assert await terminal.status() == 0
    assert "a wrong one" not in terminal.screen
    assert config_in(folder)["channels"]["mail"] == smtp.settings | {
        "from": "Home <home@example.org>",
        "password": {"file": "secrets/smtp-password"},
    }


async def test_a_channel_that_keeps_failing_can_be_left_out(init, folder, ntfy, closed_port):
    ntfy.refusal = 40101
    async with init(port=closed_port) as terminal:
        await skip(terminal, "Your name")
        await answer_for_gmail(terminal)
        await terminal.expect("Hint: Check `host`, `port` and `tls`")
        await terminal.answer("Mail provider [Gmail]", "-")
        await skip(terminal, "Bot token")
        await terminal.answer("The topic's URL", "desk")
        await terminal.expect("give the server and the topic")
        await terminal.answer("The topic's URL", f"{ntfy.url}/my desk")
        await terminal.expect("1 to 64 letters")
        await terminal.answer("The topic's URL", f"{ntfy.url}/desk")
        await terminal.answer("Access token", "two words")
        await terminal.expect("must be the token alone")
        await skip(terminal, "Access token")
        await terminal.expect("Hint: check `token`")
        await terminal.answer("The topic's URL", "-")
        assert await terminal.status() == 0
    assert "channels" not in config_in(folder)
    assert [file.name for file in (folder / "secrets").iterdir()] == ["admin-token"]


async def test_a_wrong_token_a_strangers_chat_and_a_blocked_bot(init, folder, bot):
    bot.write(666, "hi", name="Stranger")
    bot.block(1002)
    async with init() as terminal:
        await skip(terminal, "Your name", "Mail provider")
        await terminal.answer("Bot token", "123456:revoked")
        await terminal.expect("401 Unauthorized .*@BotFather shows the current one")
        await terminal.answer("Bot token", bot.token)
        await terminal.answer("Send to the private chat with Stranger", "no")
        await terminal.expect("Waiting for another chat")
        terminal.type("1002\n")
        await terminal.expect("has to open the bot in Telegram and press Start")
        await terminal.answer("Send to the private chat with Stranger", "no")
        bot.write(-1005, "hi", name="Family")
        await terminal.answer("Send to the supergroup Family", "y")
        await skip(terminal, "The topic's URL")
        assert await terminal.status() == 0
    assert "revoked" not in terminal.screen
    assert {each.chat_id for each in bot.received} == {"-1005"}
    assert len(bot.updates) == 2  # They are left for whoever polls the bot.


async def test_a_bot_with_a_webhook_needs_its_chat_typed(init, folder, bot):
    bot.has_webhook = True
    async with init() as terminal:
        await skip(terminal, "Your name", "Mail provider")
        await terminal.answer("Bot token", bot.token)
        await terminal.expect("this bot has a webhook")
        await terminal.answer("The chat's id", "1001")
        await skip(terminal, "The topic's URL")
        assert await terminal.status() == 0
    assert config_in(folder)["recipients"]["admin"]["addresses"] == {"telegram": "1001"}


async def test_enter_ends_the_wait_for_a_chat(init, folder, bot):
    async with init() as terminal:
        await skip(terminal, "Your name", "Mail provider")
        await terminal.answer("Bot token", bot.token)
        await terminal.expect("Waiting for your message")
        terminal.type("\n")
        await skip(terminal, "The topic's URL")
        assert await terminal.status() == 0
    assert "channels" not in config_in(folder)


@pytest.mark.parametrize("moment", ["question", "end of input", "test", "wait for the chat"])
async def test_an_interruption_leaves_nothing(init, folder, smtp, bot, moment):
    smtp.fault = Fault.HANG if moment == "test" else None
    async with init("new/tidings.toml") as terminal:
        await skip(terminal, "Your name")
        await answer_for_gmail(terminal)
        if moment == "test":
            await smtp.wait_until(lambda: smtp.connections, timeout=120)
        elif moment == "wait for the chat":
            await terminal.answer("Bot token", bot.token)
            await bot.wait_for(calls=2, timeout=120)
        else:
            await terminal.asked("Bot token")
        terminal.type(CTRL_D if moment == "end of input" else CTRL_C)
        assert await terminal.status() == 130
    assert terminal.screen.endswith("Nothing was written.\n")
    assert list(folder.iterdir()) == []


async def test_a_secret_that_is_there_is_neither_overwritten_nor_used(init, folder):
    (folder / "secrets").mkdir()
    (old := folder / "secrets/smtp-password").write_text("mine")
    async with init() as terminal:
        await skip(terminal, "Your name")
        await answer_for_gmail(terminal)
        await skip(terminal, "Bot token", "The topic's URL")
        assert await terminal.status() == 0
    assert old.read_text() == "mine"
    assert config_in(folder)["channels"]["mail"]["password"] == {"file": "secrets/smtp-password-2"}


async def test_a_config_that_appears_meanwhile_stays_and_nothing_is_added(init, folder):
    async with init() as terminal:
        await skip(terminal, "Your name")
        await answer_for_gmail(terminal)
        (config := folder / "tidings.toml").write_text("mine")
        await skip(terminal, "Bot token", "The topic's URL")
        assert await terminal.status() == 1
    assert (list(folder.iterdir()), config.read_text()) == ([config], "mine")


async def test_a_first_notification_that_fails_is_told_and_the_config_kept(init, folder, smtp):
    async with init() as terminal:
        await skip(terminal, "Your name")
        await answer_for_gmail(terminal)
        await skip(terminal, "Bot token")
        smtp.script("RCPT", "550 5.1.1 No such user")
        await skip(terminal, "The topic's URL")
        await terminal.expect("(?s)No such user.*The config is kept.*curl")
        assert await terminal.status() == 1
    assert "mail" in config_in(folder)["channels"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--json"], 0, '"token_file"'),
        (["taken"], 1, "already there"),
        (["taken/tidings.toml"], 1, "not a folder"),
        (["--telegram-api", "nowhere"], 2, "--telegram-api must"),
    ],
)
async def test_nothing_is_asked(init, folder, arguments, status, words):
    (folder / "taken").touch()
    async with init(*arguments) as terminal:
        assert await terminal.status() == status
    assert words in terminal.screen
    assert "Your name" not in terminal.screen


def test_other_commands_do_not_import_it():
    code = "import sys, daemon.cli.init; print([m for m in sys.modules if 'cli.init.' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "[]\n"
