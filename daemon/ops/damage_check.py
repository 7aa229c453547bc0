"""Looks for damage in the database, which otherwise shows only when a bad page is needed."""

import anyio

from daemon.store import Store

_SECONDS_BETWEEN_CHECKS = 86400.0


async def check_daily(store: Store) -> None:
    while True:
        await store.look_for_damage()
        await anyio.sleep(_SECONDS_BETWEEN_CHECKS)
