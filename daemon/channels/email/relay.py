"""How to reach one mail server: the socket, the encryption and the login."""

from aiosmtplib import SMTP

from daemon.channels import ChannelContext, parse_mailbox
from daemon.channels.email.login import Login, PasswordLogin, TokenLogin
from daemon.channels.email.oauth import Tokens
from daemon.channels.email.settings import EmailSettings
from daemon.channels.email.tls import check_fingerprint, context_for


class Relay:
    """What all of a channel's connections share."""

    def __init__(self, settings: EmailSettings, context: ChannelContext) -> None:
        self.settings = settings
        self._context = context
        # Now, so that an instance keeps the `ca_file` that it was loaded with.
        self._tls = context_for(settings)
        # Just ahead of the daemon's own deadline, which could not say what to check.
        self.step_timeout = min(settings.connect_timeout, 0.9 * settings.timeout)
        oauth2 = settings.oauth2
        self.tokens = Tokens(oauth2, context, self.step_timeout) if oauth2 else None

    def new_client(self) -> SMTP:
        settings = self.settings
        return SMTP(
            hostname=settings.tls_server_name or settings.host,
            # The default is a DNS look-up that can hang and often ends in a name that is refused.
            local_hostname=settings.helo_name or parse_mailbox(settings.sender).domain,
            use_tls=settings.tls == "implicit",
            start_tls=False,
            tls_context=self._tls,
            timeout=None,
        )

    def new_login(self) -> Login:
        if self.tokens:
            return TokenLogin(self.settings.username, self.tokens)
        if password := self.settings.password:
            return PasswordLogin(self.settings.username, password.get_secret_value())
        return Login()

    async def connect(self, client: SMTP) -> None:
        settings = self.settings
        if settings.proxy or settings.tls_server_name:
            opened = await self._context.open_socket(settings.host, settings.server_port)
            await client.connect(sock=opened)
        else:
            await client.connect(port=settings.server_port)

    def check_certificate(self, client: SMTP) -> None:
        """Compare a pinned certificate, which must happen before anything private is sent."""
        if self.settings.tls_fingerprint:
            check_fingerprint(
                client.get_transport_info("ssl_object"), self.settings.tls_fingerprint
            )
