"""Exits with 0 if the daemon's `/healthz` answers 200. It is the container's health check.

It uses a bare socket, since importing the daemon or an HTTP client costs more than the check.
"""

import os
import socket
import sys

_LOOPBACK = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


def main() -> None:
    # The image sets this variable, and it overrides any config file.
    host, _, port = os.environ["TIDINGS_SERVER__LISTEN"].strip().rpartition(":")
    host = host.strip("[]")
    try:
        with socket.create_connection((_LOOPBACK.get(host, host), int(port)), 5) as connection:
            connection.sendall(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n")
            reply = connection.makefile("rb").read(4096).decode(errors="replace")
    except OSError as error:
        sys.exit(f"the daemon does not answer: {error}")
    if reply.split()[1:2] != ["200"]:
        sys.exit(reply.partition("\r\n\r\n")[2] or "the daemon gave no answer")


if __name__ == "__main__":
    main()
