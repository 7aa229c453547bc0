"""The settings of an ntfy channel."""

from base64 import b64encode
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, ByteSize, Field, SecretStr, model_validator

from daemon.channels import ChannelSettings, Secret, WebUrl, secret_check


def _server(url: str) -> str:
    parts = urlsplit(url)
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("must be the server alone; put a login in `token`, or `username`")
    return url


def _token(token: SecretStr) -> None:
    text = token.get_secret_value()
    if not (text.isascii() and text.isprintable()) or " " in text:
        raise ValueError('must be the token alone, which starts with "tk_"')


class NtfySettings(ChannelSettings):
    url: Annotated[WebUrl, AfterValidator(_server)]
    """The server, without a topic."""
    token: Annotated[Secret, secret_check(_token)] | None = None
    username: str = ""
    password: Secret | None = None
    markdown: bool = True
    """Whether styled text is sent as Markdown, which the iOS app shows with its marks."""
    max_file_size: Annotated[ByteSize, Field(ge=0)] = ByteSize(15 * 2**20)
    """A larger file is not offered to the server, but linked."""
    ordered: bool = True

    @property
    def login_headers(self) -> dict[str, str]:
        if self.token:
            return {"Authorization": f"Bearer {self.token.get_secret_value()}"}
        if self.password:
            login = f"{self.username}:{self.password.get_secret_value()}"
            return {"Authorization": f"Basic {b64encode(login.encode()).decode()}"}
        return {}

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if bool(self.username) != (self.password is not None):
            raise ValueError("set both `username` and `password`, or neither")
        if self.token and self.password:
            raise ValueError("set either `token`, or `username` and `password`")
        return self
