"""The SMTP servers of the common mail providers."""

from typing import NamedTuple


class Preset(NamedTuple):
    name: str
    host: str
    tls: str = "starttls"
    port: int | None = None
    """`None` for the usual one with `tls`."""
    password: str = "Password"
    """What the provider calls it."""
    note: str = ""
    is_mailbox: bool = False
    """Whether the user name is an address that the account may send as."""
    username: str = ""
    """The one that every account has."""
    has_regions: bool = False
    """Whether `host` is only one of several."""
    has_login: bool = True


OTHER = Preset("Another server", "")
PRESETS = [
    Preset(
        "Gmail",
        "smtp.gmail.com",
        password="App password",
        note="Make an app password in your Google account. That needs 2-Step Verification.",
        is_mailbox=True,
    ),
    Preset(
        "Fastmail",
        "smtp.fastmail.com",
        "implicit",
        password="App password",
        note="Make an app password in Fastmail's settings.",
        is_mailbox=True,
    ),
    Preset(
        "iCloud",
        "smtp.mail.me.com",
        password="App-specific password",
        note="Make an app-specific password in your Apple account.",
        is_mailbox=True,
    ),
    Preset(
        "Yahoo",
        "smtp.mail.yahoo.com",
        "implicit",
        password="App password",
        note="Make an app password in your account's security settings.",
        is_mailbox=True,
    ),
    Preset(
        "Microsoft 365",
        "smtp.office365.com",
        note="If your organisation allows no passwords for SMTP, skip this and set up `oauth2`.",
        is_mailbox=True,
    ),
    Preset(
        "Amazon SES",
        "email-smtp.us-east-1.amazonaws.com",
        password="SMTP password",
        note="Name your region's server, and use SMTP credentials instead of an access key.",
        has_regions=True,
    ),
    Preset("Brevo", "smtp-relay.brevo.com", password="SMTP key"),
    Preset(
        "Mailgun",
        "smtp.mailgun.org",
        password="SMTP password",
        note="For a domain in the EU, the server is smtp.eu.mailgun.org.",
        has_regions=True,
    ),
    Preset("SendGrid", "smtp.sendgrid.net", password="API key", username="apikey"),
    Preset("This machine's mail server", "localhost", "none", has_login=False),
    OTHER,
]


def find_preset(answer: str) -> Preset:
    """Return the preset with this number, or the only one whose name starts so."""
    found = [
        preset
        for number, preset in enumerate(PRESETS, 1)
        if answer == str(number) or preset.name.lower().startswith(answer.lower())
    ]
    if len(found) != 1:
        raise ValueError(f"give a number from 1 to {len(PRESETS)}, or a name from the list")
    return found[0]
