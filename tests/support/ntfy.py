"""ntfy servers to publish to: a stand-in for faults, and the real one."""

import json
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import anyio
import httpx
from aiohttp import web

from daemon.testing.faults import Fault
from daemon.testing.http_server import HttpStandIn
from tests.compat.support import free_port
from tests.support.mailpit import wait_for_ports
from tests.support.programs import require_program

PASSWORD = "ntfy-pass-phrase"
TOKEN = "tk_" + "0123456789" * 2 + "abcdefghi"
_HASH = "$2a$10$QPBBn1RwCEvgVfffgK5rCOZjJbFn.OVFF3r1/yjTUaPQGpoDr60I6"


class NtfyStandIn(HttpStandIn):
    """Takes JSON, and refuses files as a server without a cache for them does."""

    def __init__(self):
        super().__init__()
        self.fault = self.refusal = None
        self.received = []

    @property
    def settings(self):
        return {"type": "ntfy", "url": self.url, "token": TOKEN, "to": "desk"}

    async def handle(self, request):
        body = await request.read()
        if self.fault is Fault.HANG:
            await anyio.sleep_forever()
        code = self.refusal or {Fault.FAIL: 50301, Fault.THROTTLE: 42901}.get(self.fault)
        if code := code or (40014 if request.method == "PUT" else None):
            return web.json_response({"code": code, "error": "no"}, status=code // 100)
        self.received.append(json.loads(body))
        if self.fault is Fault.CUT:
            request.transport.abort()
        return web.json_response({"id": "abc"})


@contextmanager
def run_ntfy(folder, *options):
    """The real server, on which only `tidings` may write, and not to topics like `closed`."""
    program, port = require_program("ntfy"), free_port()
    url = f"http://127.0.0.1:{port}"
    env = {
        "NTFY_AUTH_USERS": f"tidings:{_HASH}:user",
        "NTFY_AUTH_ACCESS": "tidings:*:rw,tidings:closed:deny",
        "NTFY_AUTH_TOKENS": f"tidings:{TOKEN}",
    }
    command = [program, "serve", "--config=/dev/null", f"--listen-http=127.0.0.1:{port}"]
    command += [f"--base-url={url}", "--auth-file=users.db", "--auth-default-access=read-only"]
    with (
        (folder / "ntfy.log").open("w") as log,
        subprocess.Popen(
            [*command, *options], cwd=folder, env=env, stdout=log, stderr=log
        ) as server,
        httpx.Client(base_url=url, trust_env=False, verify=False) as http,
    ):

        def messages(topic="desk"):
            return [json.loads(line) for line in http.get(f"/{topic}/json?poll=1").iter_lines()]

        try:
            wait_for_ports(server, folder / "ntfy.log", port)
            settings = {"type": "ntfy", "url": url, "token": TOKEN}
            yield SimpleNamespace(settings=settings, messages=messages, http=http)
        finally:
            server.kill()
