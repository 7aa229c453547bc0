"""A tiny application with a Tidings bell in its header. README.md says how to run it."""

import html
import json
import os
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import Template
from urllib.request import Request, urlopen

TIDINGS = os.environ.get("TIDINGS_URL", "http://127.0.0.1:8470")
APP_TOKEN = os.environ["TIDINGS_TOKEN"]
PORT = int(os.environ.get("PORT", "8471"))
USER = "ana"  # In a real application: whoever is signed in.
HERE = Path(__file__).parent
POLICY = (
    f"default-src 'none'; style-src 'self'; script-src 'self' {TIDINGS}/; "
    f"img-src 'self' {TIDINGS}/; connect-src 'self' {TIDINGS}/; "
    "require-trusted-types-for 'script'"
)


def call(path: str, body: Mapping[str, object]) -> dict[str, str]:
    """The app key stays on the server. The browser gets only its own user's session token."""
    headers = {"Authorization": f"Bearer {APP_TOKEN}", "Content-Type": "application/json"}
    with urlopen(Request(TIDINGS + path, json.dumps(body).encode(), headers), timeout=10) as reply:
        return dict(json.load(reply))


def new_token() -> str:
    """Return a session token, or "" while the daemon is down: the shop works without it."""
    try:
        return call(f"/v1/recipients/{USER}/sessions", {})["token"]
    except OSError:
        return ""


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/":
            token = new_token()
            page = Template((HERE / "index.html").read_text())
            self.answer("text/html", page.substitute(tidings=html.escape(TIDINGS), token=token))
        elif self.path == "/shop.css":
            self.answer("text/css", (HERE / "shop.css").read_text())
        elif self.path == "/shop.js":
            self.answer("text/javascript", (HERE / "shop.js").read_text())
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        if self.path != "/token":
            self.place_order()
        elif token := new_token():
            self.answer("application/json", json.dumps({"token": token}))
        else:
            self.send_error(503)

    def place_order(self) -> None:
        order = {"to": [USER], "title": "Your order is on its way", "body": "It arrives tomorrow."}
        call("/v1/events", order)
        self.send_response(204)  # The browser stays on the page, and the bell rings.
        self.end_headers()

    def answer(self, media_type: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", PORT), Shop) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
