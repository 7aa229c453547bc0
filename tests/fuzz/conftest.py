import socket
import traceback
from http.client import HTTPResponse

import pytest
from anyio.from_thread import start_blocking_portal
from structlog.testing import capture_logs

from tests.compat.support import AUTH, KEYS
from tests.fuzz.strategies import raw, urlencoded
from tests.support.scripted import scripted

DEADLINE = 30
_NOT_IN_A_HEADER = bytes([*range(9), *range(10, 32), 127])


class Sender:
    """Writes its own requests, since a client library would refuse or repair the odd ones."""

    def __init__(self, url, logs):
        self._address = ("127.0.0.1", int(url.rpartition(":")[2]))
        self._logs = logs
        self.statuses = []
        self.stores_each = True
        """Whether each request that is taken must leave an event."""

    def post(self, path, body=b"", *, query=None, headers=None):
        """Send a request, which must be answered in time and with a status below 500."""
        headers = AUTH | (headers or {})
        if isinstance(body, tuple):
            headers["Content-Type"], body = body
        headers |= {"Host": "localhost", "Connection": "close", "Content-Length": str(len(body))}
        lines = [raw(f"POST {path}?{urlencoded(query or {})} HTTP/1.1")]
        # With a control character, the HTTP server would refuse it before any parser of ours.
        lines += [raw(f"{n}: {v}").translate(None, _NOT_IN_A_HEADER) for n, v in headers.items()]
        self._logs.clear()
        with socket.create_connection(self._address, DEADLINE) as connection:
            connection.sendall(b"\r\n".join([*lines, b"", body]))
            with HTTPResponse(connection) as response:
                response.begin()
                response.read()
        self.statuses.append(response.status)
        assert response.status < 500, self._causes()

    def _causes(self):
        errors = (each["exc_info"] for each in self._logs if "exc_info" in each)
        return "".join("".join(traceback.format_exception(each, limit=-6)) for each in errors)


@pytest.fixture
def sender(site, providers, anyio_backend):
    """A client of one daemon for all of a test's examples. The daemon must be well afterwards.

    The daemon has a thread of its own, so that the deadline holds even if its loop is stuck.
    """
    running = site.run(
        keys=KEYS, channels={"out": scripted(to=["desk"])}, routes=[{"channels": ["out"]}]
    )
    with (
        start_blocking_portal(*anyio_backend) as portal,
        portal.wrap_async_context_manager(running) as daemon,
        capture_logs() as logs,
    ):
        yield (sender := Sender(daemon.url, logs))
        portal.call(check_all_is_well, daemon, site, providers["out"], sender)


MAY_TELL_NOBODY = ("ignored", "changed", "resolved", "partly_resolved")


async def check_all_is_well(daemon, site, provider, sender):
    statuses = sender.statuses
    await daemon.settle(4 * DEADLINE)
    assert (await daemon.get("/v1/dead-letters"))["items"] == []
    assert (await daemon.http.get("/healthz")).status_code == 200
    await daemon.get("/v1/events")  # History must be able to show what was taken.

    fates = site.query(
        """SELECT e.id, d.status, e.update_kind FROM events e
           LEFT JOIN deliveries d ON d.event_id = e.id"""
    )
    sent = {event.id for each in provider.sent for event in each.message.events}
    assert len(fates) >= statuses.count(200) * sender.stores_each
    # A delay holds an event, and a later one about the same subject may withdraw it.
    unsent = [f for f in fates if f[0] not in sent and f[1] not in ("held", "cancelled")]
    assert [f for f in unsent if f[2] not in MAY_TELL_NOBODY] == []
    for each in provider.sent:
        # A channel has to encode them, which a lone surrogate would prevent.
        (each.message.title + each.message.body.plain + each.message.body.html).encode()

    if max(statuses, default=500) < 500:
        assert 200 in statuses, "nothing was accepted, so little was tested"
