"""Polls the feedback log during the faults, and reads it again afterwards."""

import asyncio

from benchmarks.soak.cluster import Cluster


class FeedbackReader:
    def __init__(self, cluster: Cluster, after: int) -> None:
        self.entries: dict[str, int] = {}
        """A hash of each entry that was handed out, by its id."""
        self._cluster = cluster
        self._start = after
        self._cursor = str(after)

    async def keep_polling(self) -> None:
        while True:
            await self._catch_up()
            await asyncio.sleep(0.1)

    async def problems(self) -> list[str]:
        """Compare what was handed out with what the log holds now. Nothing may be writing to it."""
        await self._catch_up()
        again = FeedbackReader(self._cluster, self._start)
        await again._catch_up()
        then, now = self.entries, again.entries
        found = {
            "have vanished": then.keys() - now.keys(),
            "were skipped by the cursor": now.keys() - then.keys(),
            "have changed": {each for each in then.keys() & now.keys() if then[each] != now[each]},
        }
        return [
            f"{len(ids)} feedback entries {what}, such as {min(ids)}"
            for what, ids in found.items()
            if ids
        ]

    async def _catch_up(self) -> None:
        has_more = True
        while has_more:
            page = await self._cluster.call("GET", f"/v1/feedback?limit=1000&after={self._cursor}")
            for item in page["items"]:
                self.entries.setdefault(item["id"], hash(repr(item)))
            self._cursor, has_more = page["next_cursor"], page["has_more"]
