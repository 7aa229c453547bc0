"""The base of the stand-ins that speak HTTP."""

from typing import Self

from aiohttp import web

_LARGEST_REQUEST = 100 * 2**20


class HttpStandIn:
    """An HTTP server on a loopback port of its own, while it is entered with `async with`."""

    def __init__(self) -> None:
        self.port = 0
        self._runner: web.ServerRunner | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        raise NotImplementedError

    async def start(self) -> None:
        """Listen; after `stop`, on the same port again."""

        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            return await self.handle(request.clone(client_max_size=_LARGEST_REQUEST))

        server = web.Server(handle, access_log=None, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, reuse_address=True).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self) -> None:
        """Go down: cut the open connections and refuse new ones."""
        if self._runner:
            await self._runner.cleanup()
            self._runner = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()
