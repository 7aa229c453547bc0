"""The channels' HTTP client: httpx's interface on aiohttp's connections."""

import logging
import ssl
from collections.abc import Mapping
from functools import cache

import aiohttp
import httpx
import yarl
from httpx_aiohttp import AiohttpTransport
from httpx_aiohttp.transport import AiohttpResponseStream, map_aiohttp_exceptions

from daemon.channels.answers import with_bounded_body
from daemon.channels.sockets import ProxyFailure
from daemon.config.proxy import Proxy

_KEEPALIVE_SECONDS = 15
_NOT_HTTP = "the answer was not HTTP"
_NO_BODY = httpx.ByteStream(b"")
_NO_TIMEOUT = aiohttp.ClientTimeout()
_AUTOMATIC_HEADERS = ("User-Agent", "Accept", "Accept-Encoding", "Content-Type")


def make_client(proxy: Proxy | None = None) -> httpx.AsyncClient:
    """Return a client without redirects, cookies, a timeout or the environment's proxies."""
    logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs every URL in full
    transport = _ProxiedTransport(proxy) if proxy else _Transport()
    headers = {"User-Agent": "Tidings", "Accept-Encoding": "gzip"}
    return Client(transport=transport, timeout=None, trust_env=False, headers=headers)


@cache
def _tls_context() -> ssl.SSLContext:
    """Return the TLS context that all clients share, since its certificates take a megabyte."""
    return httpx.create_ssl_context()


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Ignore cookies: no send depends on an earlier one, and parsing them is slow."""


class _EmptyResponse(httpx.Response):
    content = b""  # httpx is slow to read even an empty body.


class Client(httpx.AsyncClient):
    cookies = _NoCookies()  # type: ignore[override]

    async def post_as_is(
        self, url: str, content: bytes, headers: Mapping[str, str]
    ) -> httpx.Response:
        """Post without httpx's layers, unless the request has to go through a proxy."""
        if type(self._transport) is _Transport and not self.is_closed:
            return await self._transport.post(url, content, headers)
        return await self.send(httpx.Request("POST", url, headers=headers, content=content))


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
            raise httpx.RemoteProtocolError(_NOT_HTTP) from None
        return await with_bounded_body(response, request)

    async def post(self, url: str, content: bytes, headers: Mapping[str, str]) -> httpx.Response:
        if not isinstance(self.client, aiohttp.ClientSession):
            self.client = self.get_client()
        try:
            with map_aiohttp_exceptions():
                answer = await self.client.post(
                    yarl.URL(url, encoded=True),
                    data=content,
                    headers=headers,
                    skip_auto_headers=_AUTOMATIC_HEADERS,
                    allow_redirects=False,
                    auto_decompress=False,
                    timeout=_NO_TIMEOUT,
                    ssl=self.ssl_context,
                )
        except aiohttp.ClientResponseError:
            raise httpx.RemoteProtocolError(_NOT_HTTP) from None
        if answer.status // 100 == 2 and answer.content.at_eof():
            answer.release()
            return _EmptyResponse(answer.status, headers=answer.raw_headers, stream=_NO_BODY)
        request = httpx.Request("POST", url, headers=headers)
        stream = AiohttpResponseStream(answer)
        response = httpx.Response(answer.status, headers=answer.raw_headers, stream=stream)
        response = await with_bounded_body(response, request)
        response.request = request
        await response.aread()
        return response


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
