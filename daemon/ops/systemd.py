"""Tells systemd how the daemon is doing. Outside a unit, this does nothing."""

import os
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

_STATUS_SECONDS = 5.0


def notify(*assignments: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        address = "\0" + address[1:] if address.startswith("@") else address
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, address)


def notify_reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


async def report_status(
    is_healthy: Callable[[], bool], status_line: Callable[[], Awaitable[str]]
) -> None:
    """Send the status line periodically, and the watchdog's keep-alive while healthy."""
    if "NOTIFY_SOCKET" not in os.environ:
        return
    watchdog_seconds = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
    while True:
        if watchdog_seconds and is_healthy():
            notify("WATCHDOG=1")
        interval = min(watchdog_seconds / 3 or _STATUS_SECONDS, _STATUS_SECONDS)
        with anyio.move_on_after(interval):
            notify(f"STATUS={await status_line()}")
            await anyio.sleep_forever()
