"""A private PostgreSQL server on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.programs import require_program

PASSWORD = "postgres-pass-phrase"


def find_pg_ctl() -> Path | str | None:
    """Returns the path of pg_ctl, which Debian keeps off the PATH."""
    installed = Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")
    return max(installed, default=None) or shutil.which("pg_ctl")


def _programs():
    return Path(find_pg_ctl() or require_program("pg_ctl")).resolve().parent


class Postgres:
    """A server with its data under `folder`, which any user must be able to enter.

    When the tests run as root, the server runs as `nobody`.
    """

    def __init__(self, folder: Path | None = None, *, durable: bool = True) -> None:
        self._programs = _programs()
        self._folder = Path(tempfile.mkdtemp(prefix="tidings-postgres-", dir=folder))
        self._user = "nobody" if os.geteuid() == 0 else None
        self._names = itertools.count()
        self._durable = durable
        # Bound but not listening: the server can share it, and no other socket is given the port.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port = self._reservation.getsockname()[1]
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb",
            "data",
            "-U",
            "postgres",
            "-A",
            "md5",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-sync",
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''" + ("" if self._durable else " -F")
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        """Stops it as a crash would: no checkpoint, and every connection is cut."""
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def restart(self) -> None:
        self.stop()
        self.start()

    def process_ids(self) -> list[int]:
        first = int((self._folder / "data/postmaster.pid").read_text().split()[0])
        return [first, *map(int, Path(f"/proc/{first}/task/{first}/children").read_text().split())]

    def new_url(self) -> str:
        """Returns the URL of an empty schema that belongs to a user without special rights."""
        name = f"site{next(self._names)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as admin:
            admin.execute(f"CREATE USER {name} PASSWORD '{PASSWORD}'")
            admin.execute(f"CREATE SCHEMA AUTHORIZATION {name}")
        return self._url(name)

    def corruption(self) -> list[str]:
        """Returns what amcheck finds wrong with the tables and their indexes."""
        command = [self._programs / "pg_amcheck", "--install-missing", "--heapallindexed"]
        done = subprocess.run([*command, self._url("postgres")], capture_output=True, text=True)
        return (done.stdout + done.stderr).splitlines() if done.returncode else []

    def close(self):
        if (self._folder / "data/postmaster.pid").exists():
            self.stop()
        self._reservation.close()
        shutil.rmtree(self._folder)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.close()

    def _url(self, user):
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def _run(self, program, *arguments):
        subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._folder,
            user=self._user,
            env={"LC_ALL": "C"},
            check=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            timeout=120,
        )
