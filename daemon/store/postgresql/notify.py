"""Carries the bus's topics between nodes, and watches over the server and its write lock."""

import asyncio
import json
from collections.abc import Callable, Collection, Iterator
from typing import Any

import psycopg
from tenacity import AsyncRetrying, retry_if_exception_type, wait_fixed

from daemon.model.bus import Bus, Topic
from daemon.store.postgresql.connection import cut
from daemon.store.postgresql.schema import INSTALLATION, LOCK_CLASS

CHANNEL = f"'tidings' || {INSTALLATION}"
_LARGEST_PAYLOAD = 7900
_LOOK_SECONDS = 1.0
_ANSWER_SECONDS = 5.0
# A node that is frozen or cut off in the middle of a write would keep everyone from writing.
_END_STALLED_WRITER = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
    AND classid = {LOCK_CLASS} AND objid = {INSTALLATION}::oid AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - %s * interval '1 second'"""


def payloads(node: str, topics: Collection[Topic]) -> Iterator[str]:
    """Yield the sender, then a topic a line, in pieces that NOTIFY takes."""
    payload = node
    for topic in topics:
        line = json.dumps(topic, ensure_ascii=False)
        if len(payload.encode()) + len(line.encode()) > _LARGEST_PAYLOAD:
            yield payload
            payload = node
        payload += f"\n{line}"
    if payload != node:
        yield payload


class Listener:
    def __init__(
        self,
        settings: dict[str, Any],
        node: str,
        lease: float,
        bus: Bus,
        on_silence: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._node = node
        self._stall_seconds = min(max(lease / 3, 1), 10)
        self._bus = bus
        self._on_silence = on_silence

    async def run(self) -> None:
        """Listen for good, connecting again after each failure. Writes fail too, and tell of it."""
        failure = retry_if_exception_type((TimeoutError, psycopg.Error))
        await AsyncRetrying(retry=failure, wait=wait_fixed(_LOOK_SECONDS))(self._connect_and_listen)

    async def _connect_and_listen(self) -> None:
        try:
            connection = await psycopg.AsyncConnection.connect(autocommit=True, **self._settings)
            try:
                await self._listen(connection)
            finally:
                await connection.close()
        except (TimeoutError, psycopg.errors.ConnectionTimeout):
            self._on_silence()
            raise

    async def _listen(self, connection: psycopg.AsyncConnection[Any]) -> None:
        [(channel,)] = await _ask(connection, f"SELECT {CHANNEL}")
        await _ask(connection, f'LISTEN "{channel}"')
        # Anything may have been announced while nobody listened.
        self._bus.publish_all()
        while True:
            async for notification in connection.notifies(timeout=_LOOK_SECONDS):
                sender, *lines = notification.payload.split("\n")
                if sender != self._node:
                    self._bus.publish(tuple(json.loads(line)) for line in lines)
            await _ask(connection, _END_STALLED_WRITER, self._stall_seconds)


async def _ask(connection: psycopg.AsyncConnection[Any], query: str, *values: object) -> list[Any]:
    """Run a query. Raises `TimeoutError` if the server is silent, which no socket error shows."""
    asking = asyncio.create_task(connection.execute(query, values or None))
    try:
        # Not `asyncio.timeout`: psycopg answers a cancellation by waiting for the server.
        await asyncio.wait([asking], timeout=_ANSWER_SECONDS)
        if not asking.done():
            raise TimeoutError
        cursor = asking.result()
        return await cursor.fetchall() if cursor.description else []
    finally:
        if not asking.done():
            cut(connection)
        await asyncio.gather(asking, return_exceptions=True)
