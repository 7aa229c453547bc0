"""Mailpit: an SMTP server that we did not write, with TLS from a private CA and a login."""

import json
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass

import trustme

from tests.support.programs import require_program

USERNAME = "tidings"
PASSWORD = "mailpit-pass-phrase"


@dataclass
class Mailpit:
    settings: dict
    """The table of an email channel that sends here."""
    url: str

    def messages(self):
        """Each as Mailpit has parsed it (`Subject`, `To`, `Text`, `HTML`, …), oldest first."""
        listed = self._get("messages?limit=500")["messages"]
        return [self._get(f"message/{summary['ID']}") for summary in reversed(listed)]

    def _get(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}/api/v1/{path}", timeout=10) as response:
            return json.load(response)


@contextmanager
def run_mailpit(folder, tls="starttls"):
    """A running `Mailpit` that insists on `tls` ("starttls" or "implicit") and on its login."""
    program = require_program("mailpit")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "mailpit-ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "mailpit.pem")
    (folder / "mailpit-users").write_text(f"{USERNAME}:{PASSWORD}\n")
    smtp_port, http_port = _free_ports()
    command = [
        program,
        f"--smtp=127.0.0.1:{smtp_port}",
        f"--listen=127.0.0.1:{http_port}",
        "--disable-version-check",
        "--smtp-disable-rdns",
        "--database=mailpit.db",
        "--smtp-tls-cert=mailpit.pem",
        "--smtp-tls-key=mailpit.pem",
        "--smtp-auth-file=mailpit-users",
        "--smtp-require-starttls" if tls == "starttls" else "--smtp-require-tls",
    ]
    with (
        (folder / "mailpit.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env={}, stdout=log, stderr=log) as process,
    ):
        try:
            wait_for_ports(process, folder / "mailpit.log", smtp_port, http_port)
            settings = {
                "type": "email",
                "host": "127.0.0.1",
                "port": smtp_port,
                "tls": tls,
                "ca_file": str(folder / "mailpit-ca.pem"),
                "username": USERNAME,
                "password": PASSWORD,
                "from": "Tidings <tidings@example.org>",
            }
            yield Mailpit(settings, f"http://127.0.0.1:{http_port}")
        finally:
            process.kill()


def _free_ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return one.getsockname()[1], two.getsockname()[1]


def wait_for_ports(process, log, *ports):
    # Its log announces a port before it listens there, so there is no signal to wait on.
    deadline = time.monotonic() + 20
    for port in ports:
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
