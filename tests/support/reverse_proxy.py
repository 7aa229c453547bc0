"""Runs a file of examples/proxy in the real Caddy or nginx, with TLS on loopback."""

import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import trustme

from tests.support.mailpit import wait_for_ports
from tests.support.programs import require_program

EXAMPLES = Path(__file__).parents[2] / "examples/proxy"
AUTHORITY = trustme.CA()
CERTIFICATE = AUTHORITY.issue_cert("127.0.0.1")

# Nothing here may ask another host, listen beyond loopback or open the admin endpoint.
CADDY_OPTIONS = """{{
	admin off
	auto_https disable_certs
	ocsp_stapling off
	skip_install_trust
	default_bind 127.0.0.1
	http_port {http}
	https_port {https}
	servers {{
		protocols h1 h2
	}}
}}
"""
# In place of Debian's nginx.conf. One process, so that killing it leaves no worker behind.
NGINX_MAIN = """daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    sendfile on;
    tcp_nopush on;
    gzip on;
    access_log access.log;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    include site.conf;
}
"""


class Proxy(NamedTuple):
    origin: str
    plain_origin: str
    prefix: str
    folder: Path

    @property
    def url(self):
        return self.origin + self.prefix


@contextmanager
def run_proxy(example, folder, daemon_url):
    """A running `Proxy` in front of the daemon, from the file that is named `example`."""
    name, prepare = ("caddy", _caddy) if example.endswith("Caddyfile") else ("nginx", _nginx)
    program = require_program(name)
    folder.mkdir()
    CERTIFICATE.private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
    text = (EXAMPLES / example).read_text()
    text = _replace(r"127\.0\.0\.1:8470", daemon_url.removeprefix("http://"), text)
    with _reserved_port() as http, _reserved_port() as https, (folder / "log").open("w") as log:
        command = [program, *prepare(text, folder, http, https)]
        with subprocess.Popen(
            command, cwd=folder, env={"HOME": str(folder)}, stdout=log, stderr=log
        ) as process:
            try:
                wait_for_ports(process, folder / "log", http, https)
                prefix = "/tidings" if example.startswith("sub-path") else ""
                yield Proxy(
                    f"https://127.0.0.1:{https}", f"http://127.0.0.1:{http}", prefix, folder
                )
            finally:
                process.kill()


def _caddy(text, folder, http, https):
    text = _replace(r"^(notify\.)?example\.org \{", "127.0.0.1 {\n\ttls tls.pem tls.pem", text)
    (folder / "Caddyfile").write_text(CADDY_OPTIONS.format(http=http, https=https) + text)
    return ["run", "--config", "Caddyfile"]


def _nginx(text, folder, http, https):
    text = _replace(r"/etc/letsencrypt/\S+\.pem", "tls.pem", text)
    text = _replace(r"https://(notify\.)?example\.org", f"https://127.0.0.1:{https}", text)
    text = _replace(r"(notify\.)?example\.org", "127.0.0.1", text)
    for usual, port in (80, http), (443, https):
        text = _replace(rf"listen {usual}\b", f"listen 127.0.0.1:{port}", text)
        # Not every machine has IPv6.
        text = _replace(rf"listen \[::\]:{usual}\b", f"listen 127.0.0.3:{port}", text)
    (folder / "site.conf").write_text(text)
    (folder / "nginx.conf").write_text(NGINX_MAIN)
    return ["-p", f"{folder}/", "-c", "nginx.conf", "-e", "stderr"]


def _replace(pattern, replacement, text):
    text, count = re.subn(pattern, replacement, text, flags=re.MULTILINE)
    assert count, f"the example no longer has {pattern}"
    return text


@contextmanager
def _reserved_port():
    """Bound but not listening: the proxy can take it, and no other test is given it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
