"""Logs in to a mail server, by password or by OAuth2 token."""

from base64 import b64encode

from aiosmtplib import SMTP, SMTPAuthenticationError, SMTPNotSupported

from daemon.channels.email.oauth import Token, Tokens
from daemon.channels.email.replies import HINTS, Stage


class Login:
    """How one connection logs in. This one does not."""

    hint = HINTS[Stage.LOGIN]
    deserves_another_try = False
    """It was refused, but a new connection would log in with something else."""

    async def prepare(self) -> None:
        """Fetch what it needs, before the connection is made."""

    async def perform(self, client: SMTP) -> None:
        """Log in, or raise aiosmtplib's error."""

    def secrets(self) -> list[str]:
        """Return what it has sent that no quoted reply may contain."""
        return []


class PasswordLogin(Login):
    def __init__(self, username: str, password: str) -> None:
        self._username = username
        self._password = password

    async def perform(self, client: SMTP) -> None:
        # aiosmtplib's `login` tries a wrong password in three ways, which gets accounts locked.
        for name, method in (
            ("plain", client.auth_plain),
            ("login", client.auth_login),
            ("cram-md5", client.auth_crammd5),
        ):
            if name in client.server_auth_methods:
                await method(self._username, self._password)
                return
        raise SMTPNotSupported("the server offers no login by password")

    def secrets(self) -> list[str]:
        plain = f"\0{self._username}\0{self._password}"
        return [_base64(plain), _base64(self._password), self._password]


class TokenLogin(Login):
    hint = (
        "The server refuses a new OAuth2 token. Check that `username` is the mailbox that it is "
        "for, that the application may send mail, and that SMTP AUTH is on for the mailbox."
    )
    _token: Token

    def __init__(self, username: str, tokens: Tokens) -> None:
        self._username = username
        self._tokens = tokens

    async def prepare(self) -> None:
        self._token = await self._tokens.current()

    async def perform(self, client: SMTP) -> None:
        if "xoauth2" not in client.server_auth_methods:
            raise SMTPNotSupported("the server offers no login by OAuth2 (XOAUTH2)")
        try:
            await client.auth_xoauth2(self._username, self._token.value)
        except SMTPAuthenticationError as refusal:
            if refusal.code >= 500:
                self.deserves_another_try = not self._token.follows_refusal
                self._tokens.note_refused(self._token)
            raise
        self._tokens.note_accepted(self._token)

    def secrets(self) -> list[str]:
        sent = f"user={self._username}\1auth=Bearer {self._token.value}\1\1"
        return [_base64(sent), self._token.value]


def _base64(text: str) -> str:
    return b64encode(text.encode()).decode()
