from pathlib import Path

import pytest
from pydantic import ValidationError

from daemon.channels import ChannelContext, ChannelSettings
from daemon.channels.email import EmailChannel, EmailSettings

LEAST = {"host": "localhost", "from": "tidings@example.org", "tls": "none"}


def check_address(address):
    settings = EmailSettings.model_validate(LEAST)
    return EmailChannel(settings, ChannelContext("mail")).check_address(address)


@pytest.mark.parametrize(("tls", "port"), [("STARTTLS", 587), ("Implicit", 465), ("none", 25)])
def test_the_port_follows_the_mode_unless_it_is_given(tls, port):
    assert EmailSettings.model_validate(LEAST | {"tls": tls}).server_port == port
    assert EmailSettings.model_validate(LEAST | {"tls": tls, "port": 2525}).server_port == 2525


def test_by_default_tls_is_required_and_the_server_gets_the_time_that_the_rfc_gives_it():
    settings = EmailSettings.model_validate({"host": "localhost", "from": "a@example.org"})
    assert (settings.tls, settings.timeout, settings.concurrency) == ("starttls", 600, 20)


@pytest.mark.parametrize("host", ["::1", "127.0.0.1", "mail_relay", "smtp.example.org."])
def test_a_host_is_a_name_or_an_ip_address(host):
    assert EmailSettings.model_validate(LEAST | {"host": host}).host == host


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("host", "smtp.example.org:587", "`port`"),
        ("host", "", "a name or an IP address"),
        ("port", 70000, "65535"),
        ("tls", "ssl", "'starttls', 'implicit' or 'none'"),
        ("from", "Tidings", "exactly one @"),
        ("reply_to", "a@example.org, b@example.org", "exactly one @"),
        ("helo_name", "my host\r\nRSET", "not a domain name"),
        ("username", "tidings", "both `username` and `password`"),
        ("password", "lonely-password", "both `username` and `password`"),
        ("ca_file", __file__, "no certificate"),
        ("timeout", "0", "greater than 0"),
        ("connect_timeout", "0s", "greater than 0"),
    ],
)
def test_a_bad_setting_is_refused_in_words(key, value, words):
    with pytest.raises(ValidationError) as refusal:
        EmailSettings.model_validate(LEAST | {key: value})
    assert words in str(refusal.value)
    assert key in str(refusal.value)


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs/email.md").read_text()
    for name, field in EmailSettings.model_fields.items():
        assert name in ChannelSettings.model_fields or f"| `{field.alias or name}` |" in page


@pytest.mark.parametrize(
    ("written", "usual"),
    [
        (" Ana.B+x@Example.ORG ", "Ana.B+x@example.org"),
        ("root@localhost", "root@localhost"),
        ("ana@faß.example", "ana@xn--fa-hia.example"),
        ("zoë@example.org", "zoë@example.org"),
        ("Ops, Team <ops@example.org>", "ops@example.org"),
        ("a" * 64 + "@example.org", "a" * 64 + "@example.org"),
    ],
)
def test_an_address_gets_its_usual_spelling(written, usual):
    assert check_address(written) == usual
    assert check_address(usual) == usual


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("ana", "exactly one @"),
        ("a@example.org, B <b@example.org>", "exactly one @"),
        ("@example.org", "nothing comes before"),
        ("a..b@example.org", "stray dot"),
        ("a\r\nDATA@example.org", "control character"),
        ("a\u2028b@example.org", "control character"),
        ("a\ud800@example.org", "control character"),
        ("=?utf-8?q?x?=@example.org", "has =? in it"),
        ("é" * 33 + "@example.org", "64 bytes"),
        ("a@" + "b" * 60 + ("." + "b" * 60) * 4, "254 bytes"),
        ("a@example.org>\r\nRSET", "not a domain name"),
        ("a@-example.org", "not a domain name"),
        ("a@☃\ud800.example", "not a domain name"),
        ("a@", "not a domain name"),
    ],
)
def test_a_bad_address_is_refused_in_words(address, words):
    with pytest.raises(ValueError, match="is not an email address") as refusal:
        check_address(address)
    assert words in str(refusal.value)
    assert str(refusal.value).isprintable()
