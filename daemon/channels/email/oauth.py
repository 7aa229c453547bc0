"""Fetches and keeps the OAuth2 access tokens with which a mail channel logs in."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field, ValidationError

from daemon.channels import (
    ChannelContext,
    Outcome,
    cut_middle,
    outcome_of_error,
    outcome_of_refusal,
    redact,
)
from daemon.channels.email.oauth_settings import OAuthSettings

if TYPE_CHECKING:
    import httpx

_RENEW_SECONDS_EARLY = 300.0
# Microsoft ends a grant that has not been used for 90 days, and Google after six months.
_LONGEST_IDLE_SECONDS = 7 * 86400.0
_CHECK_SECONDS = 3600.0
_QUOTED_CHARACTERS = 400
_GRANT = "oauth2_grant"

_CHECK_CLIENT = "Check `client_id`, `client_secret` (it may have expired) and `tenant` in `oauth2`."
_HINTS = {
    "invalid_grant": "The grant was revoked or has expired. Authorize the application again, and "
    "put the new `refresh_token` in `oauth2`.",
    "invalid_client": _CHECK_CLIENT,
    "unauthorized_client": _CHECK_CLIENT,
    "invalid_scope": "Check `scope` in `oauth2`, and the application's permissions.",
}


class NoToken(Exception):
    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.detail)
        self.outcome = outcome


@dataclass(eq=False, slots=True)
class Token:
    value: str = field(repr=False)
    renew_at: float
    expires_at: float
    follows_refusal: bool
    """The mail server refused the one before it, and has not accepted this one yet."""


class _Granted(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$")
    expires_in: float = Field(3600.0, gt=0)
    refresh_token: str | None = None


class _Refused(BaseModel):
    error: str = ""
    error_description: str | None = None


class _StoredGrant(BaseModel):
    descends_from: str
    """The hash of the configured refresh token. Once that is edited, this grant is obsolete."""
    refresh_token: str | None
    """The newest, if the provider has replaced the configured one."""
    used_at: float


class Tokens:
    """One channel's access token, fetched once however many connections want it."""

    def __init__(
        self,
        settings: OAuthSettings,
        context: ChannelContext,
        timeout: float,
        now: Callable[[], float] = time.time,
    ) -> None:
        self._settings = settings
        self._context = context
        self._timeout = timeout
        self.now = now
        self._configured = settings.refresh_token and settings.refresh_token.get_secret_value()
        self._origin = sha256((self._configured or "").encode()).hexdigest()
        self._token: Token | None = None
        self._was_refused = False
        self._fetching: asyncio.Task[Token] | None = None

    async def current(self) -> Token:
        """Return a token that is not about to end. Raises `NoToken`."""
        token = self._token
        if token and self.now() < token.renew_at:
            return token
        try:
            return await self._renew()
        except NoToken:
            if token and self.now() < token.expires_at:
                return token
            raise

    def note_accepted(self, token: Token) -> None:
        token.follows_refusal = self._was_refused = False

    def note_refused(self, token: Token) -> None:
        if token is self._token:
            self._token, self._was_refused = None, True

    async def keep_alive(self) -> None:
        """Use the grant now and then, so that it lasts through months without a mail."""
        while self._configured:
            await self.use_if_idle()
            await asyncio.sleep(_CHECK_SECONDS)

    async def use_if_idle(self) -> None:
        stored = await self._stored()
        if stored is None or self.now() - stored.used_at > _LONGEST_IDLE_SECONDS:
            try:
                await self._renew()
            except NoToken as failure:
                self._context.log.warning(failure.outcome.detail, hint=failure.outcome.hint)

    def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()

    async def _renew(self) -> Token:
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
            self._fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
        # Shielded: a send that is cancelled must not lose a refresh token that was just replaced.
        return await asyncio.shield(self._fetching)

    async def _fetch(self) -> Token:
        settings, stored, asked_at = self._settings, await self._stored(), self.now()
        newest = stored.refresh_token if stored else None
        form = {
            "grant_type": settings.grant_type,
            "client_id": settings.client_id,
            "client_secret": settings.client_secret and settings.client_secret.get_secret_value(),
            "refresh_token": newest or self._configured,
            "scope": settings.wanted_scope,
        }
        granted = await self._ask({name: value for name, value in form.items() if value})
        if self._configured:
            newest = granted.refresh_token or newest
            grant = _StoredGrant(descends_from=self._origin, refresh_token=newest, used_at=asked_at)
            await self._context.state.set(_GRANT, grant.model_dump_json())
        ends_at = asked_at + granted.expires_in
        renew_at = ends_at - min(_RENEW_SECONDS_EARLY, granted.expires_in / 2)
        self._token = Token(granted.access_token, renew_at, ends_at, self._was_refused)
        return self._token

    async def _stored(self) -> _StoredGrant | None:
        text = await self._context.state.get(_GRANT)
        stored = _StoredGrant.model_validate_json(text) if text else None
        return stored if stored and stored.descends_from == self._origin else None

    async def _ask(self, form: Mapping[str, str]) -> _Granted:
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._context.http.post(self._settings.endpoint, data=form)
        except Exception as error:
            fault = outcome_of_error(error, hint="Check `token_url` in `oauth2`, and the network.")
            detail = f"no OAuth2 token: {fault.detail}"
            raise NoToken(Outcome.channel_fault(detail, hint=fault.hint)) from None
        with suppress(ValidationError):
            return _Granted.model_validate_json(response.content)
        raise NoToken(_outcome_of(response, form.get("refresh_token")))


def _outcome_of(response: "httpx.Response", refresh_token: str | None) -> Outcome:
    """Return why no token was given. Whatever the status, it is no fault of the mail's."""
    refused = _Refused()
    with suppress(ValidationError):
        refused = _Refused.model_validate_json(response.content)
    words = redact(": ".join(filter(None, [refused.error, refused.error_description])))
    if refresh_token:
        words = words.replace(refresh_token, "[secret]")
    words = cut_middle(" ".join(words.split()), _QUOTED_CHARACTERS)
    detail = f"no OAuth2 token: HTTP {response.status_code} {words}".strip()
    if response.status_code == 429 or response.is_server_error:
        return outcome_of_refusal(response, detail)
    return Outcome.channel_fault(detail, hint=_HINTS.get(refused.error, "Check `oauth2`."))
