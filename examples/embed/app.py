"""A tiny shop that leaves all its messages to Tidings. README.md says how to run it."""

import html
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import Template
from urllib.error import HTTPError
from urllib.parse import parse_qsl

import messages
from feedback import FeedbackLog
from messages import TIDINGS

PORT = int(os.environ.get("PORT", "8471"))
USER = "ana"  # In a real application: whoever is signed in.
TENANTS = {"": "default", "/acme": "acme"}  # By the folder of their page.
HERE = Path(__file__).parent
POLICY = (
    f"default-src 'none'; style-src 'self'; script-src 'self' {TIDINGS}/; "
    f"img-src 'self' {TIDINGS}/; connect-src 'self' {TIDINGS}/; "
    "require-trusted-types-for 'script'"
)
FILES = {"/shop.css": "text/css", "/shop.js": "text/javascript", "/logo.svg": "image/svg+xml"}
FEEDBACK = FeedbackLog()


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        folder, _, name = self.path.rpartition("/")
        if self.path in FILES:
            self.answer(FILES[self.path], (HERE / name).read_text())
        elif folder in TENANTS and not name:
            self.answer("text/html", page_of(TENANTS[folder]))
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        folder, _, action = self.path.rpartition("/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            if self.path == "/hooks/tidings":
                self.finish_with(204 if FEEDBACK.take_post(self.headers, body) else 401)
            elif folder in TENANTS:
                self.act(TENANTS[folder], action, dict(parse_qsl(body.decode(), True)))
            else:
                self.send_error(404)
        except HTTPError as refusal:
            self.send_error(400, explain=json.load(refusal)["detail"])
        except OSError:
            self.send_error(503)

    def act(self, tenant: str, action: str, form: dict[str, str]) -> None:
        match action:
            case "token":
                if token := messages.session_token(tenant, USER):
                    return self.answer("application/json", json.dumps({"token": token}))
                return self.send_error(503)
            case "poll":
                FEEDBACK.poll()
                return self.finish_with(303, Location="./")
            case "account":
                messages.save_customer(tenant, USER, form["name"], form["email"], form["language"])
            case "order":
                messages.confirm_order(tenant, USER)
            case "reset":
                messages.send_reset_link(tenant, USER)
            case "invite":
                messages.invite(tenant, USER, form["email"], form["language"])
            case "sale":
                messages.announce_sale(tenant)
            case _:
                return self.send_error(404)
        return self.finish_with(204)  # The browser stays on the page, and the bell rings.

    def finish_with(self, status: int, **headers: str) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def answer(self, media_type: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(text.encode())


def page_of(tenant: str) -> str:
    return Template((HERE / "index.html").read_text()).substitute(
        tidings=html.escape(TIDINGS),
        token=messages.session_token(tenant, USER),
        feedback="".join(f"<li>{html.escape(line)}</li>" for line in FEEDBACK.lines(tenant)),
    )


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", PORT), Shop) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
