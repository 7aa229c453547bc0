"""Every TOML sample in the manual is taken by the loader that it is written for."""

import base64
import tomllib

import pytest
import trustme

from daemon.cli.sendmail import _read_settings
from daemon.config.problems import Diagnostics
from daemon.loading import load_setup
from daemon.testing.process import write_config
from tests.support.manual import PAGES, ROOT, blocks, name_of

SAMPLES = [
    pytest.param(text, id=f"{name_of(page)}-{number}")
    for page in PAGES
    for number, text in enumerate(blocks(page, "toml"), 1)
]
MAIL = {"type": "email", "host": "smtp.example.org", "from": "notify@example.org"}
# What a sample may take for granted, since another page sets it up.
CHANNELS = {
    "mail": MAIL | {"username": "tidings", "password": "a-password"},
    "acme-mail": MAIL,
    "tg": {"type": "telegram", "token": "123456:token"},
}
SECRETS = {
    "telegram-token": "123456:token",
    "database-url": "postgresql://tidings@db.example.org/tidings",
    "ping-url": "https://monitor.example.org/ping",
    "SLACK_URL": "json://chat.example.org/all",
    "OPS_SLACK_URL": "json://chat.example.org/ops",
    "SALES_SLACK_URL": "json://chat.example.org/sales",
}


def secret_called(name):
    return SECRETS.get(name, "whsec_" + base64.b64encode(name.encode().ljust(33)).decode())


def supply_secrets(value, folder, monkeypatch):
    """Makes the files and variables that a sample names, all within the folder."""
    if isinstance(value, dict) and value.keys() == {"file"}:
        name = value["file"].rpartition("/")[2]
        (folder / name).write_text(secret_called(name))
        value["file"] = name
    elif isinstance(value, dict) and value.keys() == {"env"}:
        monkeypatch.setenv(value["env"], secret_called(value["env"]))
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            supply_secrets(each, folder, monkeypatch)


@pytest.mark.parametrize("text", SAMPLES)
def test_a_sample_loads(text, tmp_path, monkeypatch):
    config, path = tomllib.loads(text), tmp_path / "tidings.toml"
    if "sendmail.toml" in text:
        path.write_text(text)
        assert _read_settings(path)
        return
    if "types" in config:
        (tmp_path / "types").mkdir()
        (tmp_path / "types/sample.toml").write_text(text)
        config = {"server": {"types_dir": "types"}}
    elif "body_template" in config:
        config = {"channels": {"hook": config | {"type": "webhook", "url": "https://example.org"}}}
    if "cert_file" in config.get("smtp", {}):
        certificate = trustme.CA().issue_cert("notify.example.org")
        certificate.cert_chain_pems[0].write_to_path(tmp_path / config["smtp"]["cert_file"])
        certificate.private_key_pem.write_to_path(tmp_path / config["smtp"]["key_file"])
    for name in config.get("smtp", {}).get("trusted", {}).values():
        config.setdefault("keys", {})[name] = {"token": secret_called(name)}
    channels = config.setdefault("channels", {})
    for name, table in CHANNELS.items():
        if name in text and "type" not in channels.get(name, {}):
            channels[name] = table | channels.get(name, {})
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    supply_secrets(config, tmp_path, monkeypatch)
    write_config(path, config)

    assert load_setup(path, Diagnostics()).broken == {}
