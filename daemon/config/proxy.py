"""The `proxy` setting: a URL, which is a secret because it may hold a password."""

from typing import Annotated, NamedTuple
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from daemon.config.redaction import remember_secret
from daemon.config.settings import HostPort
from daemon.config.values import Secret, secret_check

_USUAL_PORTS = {"http": 80, "socks5": 1080, "socks5h": 1080}


class Proxy(NamedTuple):
    """An HTTP or SOCKS5 proxy. Either kind looks up the destination's name itself."""

    is_socks: bool
    host: str
    port: int
    username: str = ""
    password: str = ""

    @classmethod
    def parse(cls, url: SecretStr) -> "Proxy":
        """Raises `ValueError`, which does not quote the URL."""
        try:
            parts = urlsplit(url.get_secret_value().strip())
            port = _USUAL_PORTS[parts.scheme] if parts.port is None else parts.port
            is_valid = parts.scheme in _USUAL_PORTS and port and parts.path in ("", "/")
        except (ValueError, KeyError):
            is_valid = False
        if not (is_valid and parts.hostname) or parts.query or parts.fragment:
            raise ValueError(
                'must read like "http://HOST:PORT" or "socks5://USER:PASSWORD@HOST:PORT", '
                'with "/", "?" and "#" in the password written as %2F, %3F and %23'
            )
        username, password = unquote(parts.username or ""), unquote(parts.password or "")
        remember_secret(password)
        if not (username + password).isascii():
            raise ValueError("its user name and password must be ASCII")
        return cls(parts.scheme != "http", parts.hostname, port, username, password)

    @property
    def address(self) -> str:
        return str(HostPort(self.host, self.port))

    def __repr__(self) -> str:
        return f"Proxy({self.address})"


ProxyUrl = Annotated[Secret, secret_check(Proxy.parse)]
