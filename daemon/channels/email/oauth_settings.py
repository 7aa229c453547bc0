"""The `oauth2` table of an email channel, and what the two large providers expect."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from daemon.channels import Secret, WebUrl

_TOKEN_URLS = {
    "microsoft": "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token",
    "google": "https://oauth2.googleapis.com/token",
}
_MICROSOFT_SCOPES = {
    "refresh_token": "https://outlook.office.com/SMTP.Send offline_access",
    "client_credentials": "https://outlook.office365.com/.default",
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _encrypted(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and parts.hostname not in _LOOPBACK:
        raise ValueError("must start with https://, since secrets are sent there")
    return url


_Provider = Annotated[
    Literal["microsoft", "google"], BeforeValidator(lambda name: str(name).strip().lower())
]


class OAuthSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    provider: _Provider | None = None
    """Supplies `token_url` and `scope`."""
    tenant: str | None = Field(None, pattern=r"^[\w.-]+$")
    """Microsoft's directory id or domain."""
    client_id: str = Field(min_length=1)
    client_secret: Secret | None = None
    refresh_token: Secret | None = None
    """Without one, the application logs in as itself, by client credentials."""
    token_url: Annotated[WebUrl, AfterValidator(_encrypted)] | None = None
    scope: str | None = None

    @property
    def grant_type(self) -> str:
        return "refresh_token" if self.refresh_token else "client_credentials"

    @property
    def endpoint(self) -> str:
        return self.token_url or _TOKEN_URLS[str(self.provider)].format(
            tenant=self.tenant or "common"
        )

    @property
    def wanted_scope(self) -> str | None:
        usual = _MICROSOFT_SCOPES[self.grant_type] if self.provider == "microsoft" else None
        return self.scope or usual

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.provider or self.token_url):
            raise ValueError('set `provider` to "microsoft" or "google", or set `token_url`')
        if self.refresh_token:
            return self
        if self.provider == "google":
            raise ValueError("Google needs a `refresh_token`: it has no client credentials")
        if not self.client_secret:
            raise ValueError("set `refresh_token`, or `client_secret` for client credentials")
        if self.provider == "microsoft" and not (self.tenant or self.token_url):
            raise ValueError("client credentials need `tenant`")
        return self
