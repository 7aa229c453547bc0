"""The settings of a webhook channel. Errors quote no value: most of them are secrets."""

import re
from typing import Annotated, Literal, Self

import httpx
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from daemon.channels import ChannelSettings, Secret, secret_check, signing_key
from daemon.channels.webhook.body import BodyTemplate, is_json

_OUR_HEADERS = re.compile("content-(type|length)|transfer-encoding|webhook-.*", re.IGNORECASE)


def _url(value: SecretStr) -> None:
    try:
        url = httpx.URL(value.get_secret_value())
        valid = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536
    except (httpx.InvalidURL, ValueError):
        valid = False
    if not valid:
        raise ValueError("must be a URL that starts with http:// or https://")


def _headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
            raise ValueError("a header's name takes only letters, digits and -_.")
        if _OUR_HEADERS.fullmatch(name):
            raise ValueError(f"{name} is set by the channel; see `content_type` and `secret`")
        if not re.fullmatch("[ -~]+", value.get_secret_value()):
            raise ValueError(f"the value of {name} must be one line of ASCII")
    return headers


def _upper(value: object) -> object:
    return value.strip().upper() if isinstance(value, str) else value


class WebhookSettings(ChannelSettings):
    url: Annotated[Secret, secret_check(_url)]
    secret: Annotated[Secret, secret_check(signing_key)] | None = None
    """Signs each request as Standard Webhooks describes."""
    headers: Annotated[dict[str, Secret], AfterValidator(_headers)] = Field(default_factory=dict)
    method: Annotated[Literal["POST", "PUT", "PATCH"], BeforeValidator(_upper)] = "POST"
    body_template: str | None = None
    content_type: str = Field("application/json", pattern=r"^[A-Za-z]+/[ -~]+$")
    """Also decides how the values in `body_template` are escaped."""

    @model_validator(mode="after")
    def _body_matches_its_type(self) -> Self:
        if self.body_template is not None:
            BodyTemplate(self.body_template, self.content_type).check()
        elif not is_json(self.content_type):
            raise ValueError("a `content_type` other than JSON needs a `body_template`")
        return self
