"""The channels' HTTP client: httpx's interface on aiohttp's connections."""

import logging
import ssl
from functools import cache

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from daemon.channels.answers import with_bounded_body
from daemon.channels.sockets import ProxyFailure
from daemon.config.proxy import Proxy

_KEEPALIVE_SECONDS = 15


def make_client(proxy: Proxy | None = None) -> httpx.AsyncClient:
    """Return a client without redirects, cookies, a timeout or the environment's proxies."""
    logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs every URL in full
    transport = _ProxiedTransport(proxy) if proxy else _Transport()
    headers = {"User-Agent": "Tidings", "Accept-Encoding": "gzip"}
    return _Client(transport=transport, timeout=None, trust_env=False, headers=headers)


@cache
def _tls_context() -> ssl.SSLContext:
    """Return the TLS context that all clients share, since its certificates take a megabyte."""
    return httpx.create_ssl_context()


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Ignore cookies: no send depends on an earlier one, and parsing them is slow."""


class _Client(httpx.AsyncClient):
    cookies = _NoCookies()  # type: ignore[override]


class _Transport(AiohttpTransport):
    def __init__(self) -> None:
        # aiohttp's pool is several times faster than httpcore's, which also loses a slot for good
        # when a waiting request is cancelled. The channel's concurrency and timeout are the limits.
        limits = httpx.Limits(max_connections=None, keepalive_expiry=_KEEPALIVE_SECONDS)
        super().__init__(verify=_tls_context(), limits=limits)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.userinfo:  # by now a header as well, and aiohttp refuses to have both
            request.url = request.url.copy_with(userinfo=b"")
        try:
            response = await super().handle_async_request(request)
        except aiohttp.ClientResponseError:  # no httpx error, and it quotes the URL
            raise httpx.RemoteProtocolError("the answer was not HTTP") from None
        return await with_bounded_body(response, request)


class _ProxiedTransport(_Transport):
    """Reports each failure of the proxy as `httpx.ProxyError`."""

    def __init__(self, proxy: Proxy) -> None:
        super().__init__()
        self._through = proxy
        if not proxy.is_socks:
            login = (proxy.username, proxy.password) if proxy.username or proxy.password else None
            self.proxy = httpx.Proxy(f"http://{proxy.address}", auth=login)

    def get_client(self) -> aiohttp.ClientSession:
        if not self._through.is_socks:
            return super().get_client()
        from aiohttp_socks import ProxyConnector

        _, host, port, username, password = self._through
        connector = ProxyConnector(
            host,
            port,
            username=username,
            password=password,
            rdns=True,
            ssl=self.ssl_context,
            limit=0,
            keepalive_timeout=_KEEPALIVE_SECONDS,
        )
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

        try:
            response = await super().handle_async_request(request)
        except (
            ProxyError,
            ProxyConnectionError,
            ProxyTimeoutError,
        ) as error:
            raise self._failure(error) from None
        except httpx.TransportError as error:
            if isinstance(cause := error.__cause__, aiohttp.ClientHttpProxyError):
                raise self._failure(f"HTTP {cause.status}") from None
            if isinstance(cause, aiohttp.ClientProxyConnectionError):
                raise self._failure(cause.os_error) from None
            raise
        if response.status_code == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
            await response.aclose()
            raise self._failure("HTTP 407")
        return response

    def _failure(self, cause: object) -> httpx.ProxyError:
        return httpx.ProxyError(str(ProxyFailure(self._through, cause)))
