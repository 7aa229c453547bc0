"""A tenant's settings, in the config and in the API alike."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, AliasChoices, Field

from daemon.config.names import AppScheme, Names, TimeZone
from daemon.config.values import Language, Table, WebUrl
from daemon.model.mailbox import parse_mailbox
from daemon.model.recipient import Tenant

_PLAIN_HOST = re.compile(r"[A-Za-z0-9.-]+(:[0-9]+)?")


def _mailbox(value: str) -> str:
    parse_mailbox(value)
    return value.strip()


def _color(value: str) -> str:
    if not (found := re.fullmatch("#?([0-9a-f]{3}|[0-9a-f]{6})", value.strip().lower())):
        raise ValueError(f'{value[:64]!r} is not a colour such as "#0f6b66"')
    digits = found[1]
    return "#" + (digits if len(digits) == 6 else "".join(each * 2 for each in digits))


def _image_url(url: str) -> str:
    # Its host goes into the pages' Content-Security-Policy.
    if not _PLAIN_HOST.fullmatch(urlsplit(url).netloc) or not re.fullmatch("[!-~]+", url):
        raise ValueError("must be an ASCII URL with a plain host name, and no login or spaces")
    return url


MailboxSetting = Annotated[str, Field(max_length=500), AfterValidator(_mailbox)]


class TenantSettings(Table):
    name: str | None = Field(None, max_length=255)
    base_url: WebUrl | None = None
    app_scheme: AppScheme | None = None
    language: Language | None = None
    timezone: TimeZone | None = None
    sender: MailboxSetting | None = Field(None, alias="from")
    reply_to: MailboxSetting | None = None
    logo: Annotated[WebUrl, AfterValidator(_image_url)] | None = None
    color: Annotated[str, AfterValidator(_color)] | None = Field(
        None, validation_alias=AliasChoices("color", "colour")
    )
    channels: Annotated[Names, Field(max_length=100)] | None = Field(
        None, validation_alias=AliasChoices("channels", "channel")
    )
    """Each takes the place of the other channels of its type."""

    def applied_to(self, tenant: Tenant) -> Tenant:
        """Return the tenant with the settings that are given, but for `channels`."""
        return tenant._replace(**self.model_dump(exclude_unset=True, exclude={"channels"}))
