"""A run's folder: the tally of each finished part, and the nodes' state as the last one left it."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter

from benchmarks.soak.database import Database
from benchmarks.soak.tally import Tally

_TALLY = TypeAdapter(Tally)


class UnusableFolder(Exception):
    pass


class RunFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._tallies = path / "parts.jsonl"

    def node(self, index: int) -> Path:
        return self._path / f"node{index}"

    def parts(self) -> list[Tally]:
        lines = self._tallies.read_bytes().splitlines() if self._tallies.exists() else []
        return [_TALLY.validate_json(line) for line in lines]

    @contextmanager
    def claimed(self, nodes: int) -> Iterator[None]:
        """Keep other runs out. Raises `UnusableFolder` if this one cannot go on here."""
        self._path.mkdir(parents=True, exist_ok=True)
        if not self._tallies.exists() and any(self._path.iterdir()):
            raise UnusableFolder(f"{self._path} is not empty, and is not from a soak")
        with self._tallies.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UnusableFolder(f"another soak is running in {self._path}") from None
            if (parts := self.parts()) and parts[0].nodes != nodes:
                raise UnusableFolder(f"{self._path} was begun with --nodes {parts[0].nodes}")
            yield

    def restore(self, database: Database) -> None:
        """Go back to the end of the last finished part, which undoes an unfinished one."""
        for node in self._path.glob("node[0-9]*"):
            shutil.rmtree(node)
        if parts := self.parts():
            copy = self._copy_after(parts[-1])
            for index in range(parts[-1].nodes):
                shutil.copytree(copy / self.node(index).name, self.node(index))
            database.restore(copy)

    def finish(self, part: Tally, database: Database) -> None:
        """Copy the stopped nodes, and then count the part. A failed part's copy is kept."""
        copy, earlier = self._copy_after(part), self.parts()
        shutil.rmtree(copy, ignore_errors=True)
        for index in range(part.nodes):
            shutil.copytree(self.node(index), copy / self.node(index).name)
        database.save(copy)
        with self._tallies.open("ab") as file:
            file.write(_TALLY.dump_json(part) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        if earlier and not earlier[-1].problems:
            shutil.rmtree(self._copy_after(earlier[-1]))

    def _copy_after(self, part: Tally) -> Path:
        return self._path / f"after-part{part.number}"
