"""Opens TCP connections for channels that do not speak HTTP, directly or through a proxy."""

import asyncio
import socket
from base64 import b64encode

from daemon.config.proxy import Proxy
from daemon.config.settings import HostPort

_LONGEST_ANSWER = 16 * 1024


class ProxyFailure(ConnectionError):
    """The proxy cannot be reached, or has not connected us. Nothing has been sent."""

    hint = "check `proxy`, and that it allows this destination"

    def __init__(self, proxy: Proxy, cause: object) -> None:
        super().__init__(f"the proxy at {proxy.address} did not connect: {cause}")


async def open_socket(host: str, port: int, proxy: Proxy | None) -> socket.socket:
    """Return a connected, non-blocking socket. The caller sets the time limit."""
    if proxy is None:
        return await _connect(host, port)
    try:
        return await (_through_socks if proxy.is_socks else _through_http)(proxy, host, port)
    except Exception as error:
        raise ProxyFailure(proxy, str(error) or type(error).__name__) from None


async def _connect(host: str, port: int) -> socket.socket:
    from aiohappyeyeballs import start_connection

    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return await start_connection(found, happy_eyeballs_delay=0.25)


async def _through_socks(proxy: Proxy, host: str, port: int) -> socket.socket:
    from python_socks import ProxyType
    from python_socks.async_.asyncio import Proxy as Socks

    socks = Socks(ProxyType.SOCKS5, proxy.host, proxy.port, proxy.username, proxy.password, True)
    return await socks.connect(host, port)


async def _through_http(proxy: Proxy, host: str, port: int) -> socket.socket:
    """Ask for a tunnel. python-socks would swallow a greeting that came with the answer."""
    loop, target = asyncio.get_running_loop(), HostPort(host, port)
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if proxy.username or proxy.password:
        login = b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {login}")
    connection, answer = await _connect(proxy.host, proxy.port), b""
    try:
        await loop.sock_sendall(connection, "\r\n".join([*lines, "", ""]).encode())
        while not answer.endswith((b"\n\r\n", b"\n\n")):
            byte = await loop.sock_recv(connection, 1)
            if not byte or len(answer) > _LONGEST_ANSWER:
                raise ConnectionError("its answer was not HTTP")
            answer += byte
        status = answer.partition(b" ")[2][:3].decode(errors="replace")
        if not status.startswith("2"):
            raise ConnectionError(f"HTTP {status}")
    except BaseException:
        connection.close()
        raise
    return connection
