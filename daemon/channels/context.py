"""The services that the daemon provides to a channel."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

import structlog
from pydantic import SecretStr

from daemon.channels.sockets import open_socket
from daemon.config.proxy import Proxy
from daemon.model.computing import compute
from daemon.model.message import Message

if TYPE_CHECKING:
    import httpx

    from daemon.channels.transport import Client

T = TypeVar("T")


class ChannelState(Protocol):
    """A small durable key-value store. It belongs to the channel's id and is in every backup."""

    async def get(self, key: str) -> str | None: ...

    async def set(self, key: str, value: str) -> None: ...

    async def setdefault(self, key: str, value: str) -> str:
        """Store `value` unless the key has one, and return the one that is stored."""

    async def update(self, key: str, change: Callable[[str | None], str]) -> None:
        """Store what `change` makes of the value, with no other daemon's write in between.

        `change` must be quick. It may run on another thread, and again if the commit fails.
        """


class MemoryState:
    """A `ChannelState` in memory, for `tidings check` and for tests."""

    def __init__(self) -> None:
        self.values: dict[str, str] = {}

    async def get(self, key: str) -> str | None:
        return self.values.get(key)

    async def set(self, key: str, value: str) -> None:
        self.values[key] = value

    async def setdefault(self, key: str, value: str) -> str:
        return self.values.setdefault(key, value)

    async def update(self, key: str, change: Callable[[str | None], str]) -> None:
        self.values[key] = change(self.values.get(key))


async def _connect_nobody(code: str, address: str) -> str | None:
    return None


async def _acknowledge_nothing(code: str) -> str | None:
    return None


async def _answer_nothing(code: str, address: str) -> str | None:
    return None


class ChannelContext:
    """One channel instance's log, HTTP client, stored state and threads."""

    def __init__(
        self,
        channel_id: str,
        *,
        threads: int = 4,
        state: ChannelState | None = None,
        connect: Callable[[str, str], Awaitable[str | None]] = _connect_nobody,
        acknowledge: Callable[[str], Awaitable[str | None]] = _acknowledge_nothing,
        answer: Callable[[str, str], Awaitable[str | None]] = _answer_nothing,
    ) -> None:
        self.id = channel_id
        self.state: ChannelState = state or MemoryState()
        self.log: structlog.typing.FilteringBoundLogger = structlog.get_logger(channel=channel_id)
        self.proxy_url: SecretStr | None = None
        self._connect = connect
        self._acknowledge = acknowledge
        self._answer = answer
        self._free_threads = asyncio.Semaphore(threads)

    @cached_property
    def http(self) -> "httpx.AsyncClient":
        """This instance's own client. It follows no redirects and is closed with the instance."""
        # Imported here so that a daemon that only sends mail never loads the libraries.
        from daemon.channels.transport import make_client

        return make_client(self.proxy)

    async def post(self, url: str, content: bytes, headers: Mapping[str, str]) -> "httpx.Response":
        """Post through `http` at less cost, with no header but these, to a URL that is encoded.

        A success without a body has no `request`.
        """
        return await cast("Client", self.http).post_as_is(url, content, headers)

    @property
    def proxy(self) -> Proxy | None:
        """The channel's `proxy`. `http` and `open_socket` go through it."""
        return Proxy.parse(self.proxy_url) if self.proxy_url else None

    async def open_socket(self, host: str, port: int) -> socket.socket:
        """Return a connected, non-blocking socket, for a protocol other than HTTP."""
        return await open_socket(host, port, self.proxy)

    async def connect(self, code: str, address: str) -> str | None:
        """Give `address` to whoever was shown `code`, once.

        Returns a confirmation in that person's language, or `None` if the code is not valid.
        """
        return await self._connect(code, address)

    async def acknowledge(self, code: str) -> str | None:
        """Acknowledge what came with `Message.acknowledgement`. Returns what `connect` does."""
        return await self._acknowledge(code)

    async def answer(self, code: str, address: str) -> str | None:
        """Give the answer with this `Button.code`, for whoever has `address` on this channel.

        Returns what to tell them, also if it did not count, or `None` if the code is not valid.
        """
        return await self._answer(code, address)

    async def compute(self, function: Callable[..., T], message: Message, *arguments: object) -> T:
        """Call `function(message, *arguments)`, off the event loop if the message is large.

        It may be called again, so it must change nothing.
        """
        return await compute(function, message, *arguments, size=message.size)

    async def run_blocking(self, function: Callable[..., T], *arguments: object) -> T:
        """Call `function` on one of this channel's threads, of which it has `concurrency`.

        A call that hangs keeps its thread after the send has timed out, so hangs cannot pile up.
        The threads are daemon threads, unlike a pool's, so they cannot hold up the exit either.
        """
        loop = asyncio.get_running_loop()
        result: Future[T] = Future()
        result.set_running_or_notify_cancel()

        def work() -> None:
            try:
                result.set_result(function(*arguments))
            except BaseException as error:
                result.set_exception(error)
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._free_threads.release)

        await self._free_threads.acquire()
        threading.Thread(target=work, name=f"channel-{self.id}", daemon=True).start()
        return await asyncio.wrap_future(result)

    async def close(self) -> None:
        if "http" in self.__dict__:
            await self.http.aclose()
