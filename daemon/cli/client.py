"""The daemon's HTTP API, over a URL or the control socket. Whatever goes wrong is a `Failure`."""

import json
import re
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from daemon.cli.failure import Failure, Misuse, Unreachable
from daemon.cli.output import Json
from daemon.ops.state_dir import socket_address

_CONNECT_SECONDS = 10.0
_ANSWER_SECONDS = 60.0
_SURROGATES = re.compile("[\ud800-\udfff]")
_PROBLEM = "application/problem+json"


class Client:
    """`{}` in a path stands for the next of `names`, which stays one part of it."""

    def __init__(self, http: httpx.Client, place: str) -> None:
        self._http = http
        self._place = place

    def get(self, path: str, *names: str, **query: str | int | None) -> Json:
        wanted = {name: _mended(str(value)) for name, value in query.items() if value is not None}
        with self.request("GET", path, *names, params=wanted) as response:
            return self._document(response)

    def post(self, path: str, *names: str, body: Json | None = None, **options: Any) -> Json:
        """What is `None` in `body` is left out."""
        fields = {name: value for name, value in (body or {}).items() if value is not None}
        content = _mended(json.dumps(fields, ensure_ascii=False))
        with self.request("POST", path, *names, content=content, **options) as response:
            return self._document(response)

    @contextmanager
    def request(
        self,
        method: str,
        path: str,
        *names: str,
        headers: Mapping[str, str | None] | None = None,
        patient: bool = False,
        **options: Any,
    ) -> Iterator[httpx.Response]:
        """A successful reply, not yet read. A `patient` request waits for it without a limit."""
        path = path.format(*(quote(_mended(name), safe="") for name in names))
        timeout = httpx.Timeout(None if patient else _ANSWER_SECONDS, connect=_CONNECT_SECONDS)
        try:
            with self._http.stream(
                method, path, headers=_headers(headers or {}), timeout=timeout, **options
            ) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except httpx.HTTPError as error:
            cause = re.sub(r"^\[Errno -?\d+\] ", "", str(error)) or type(error).__name__
            raise Unreachable(f"no answer from {self._place}: {cause}") from None

    def _document(self, response: httpx.Response) -> Json:
        if response.status_code == httpx.codes.NO_CONTENT:
            return {}
        with suppress(ValueError):
            if isinstance(document := json.loads(response.read()), dict):
                return document
        raise self._not_tidings(response)

    def _refusal(self, response: httpx.Response) -> Failure:
        if response.headers.get("content-type") != _PROBLEM:
            return self._not_tidings(response)
        problem = self._document(response)
        if response.status_code == httpx.codes.SERVICE_UNAVAILABLE:
            return Unreachable(problem["detail"])
        if response.status_code == httpx.codes.UNAUTHORIZED:
            return Failure(f"{self._place} needs a valid token: set --token or TIDINGS_TOKEN")
        details = {name: problem[name] for name in ("field", "problems") if name in problem}
        return Failure(problem["detail"], **details)

    def _not_tidings(self, response: httpx.Response) -> Failure:
        return Unreachable(
            f"{self._place} answered {response.status_code} {response.reason_phrase}, but not as "
            "Tidings does; check the URL, and any proxy in between"
        )


@contextmanager
def by_url(url: str, token: str | None, tenant: str | None) -> Iterator[Client]:
    base = httpx.URL()
    with suppress(httpx.InvalidURL, UnicodeError):
        base = httpx.URL(url.strip())
    if base.scheme not in ("http", "https") or not base.host or base.userinfo or base.query:
        raise Misuse("--url must look like https://notify.example.org, without a login or query")
    headers = {"Authorization": token and f"Bearer {token.strip()}", "Tidings-Tenant": tenant}
    # The system's authorities, so that a private one works.
    transport = httpx.HTTPTransport(verify=ssl.create_default_context())
    with httpx.Client(base_url=base, headers=_headers(headers), transport=transport) as http:
        yield Client(http, str(base))


@contextmanager
def by_socket(path: Path, tenant: str | None = None) -> Iterator[Client]:
    """Raises `Unreachable` at once if nothing listens: a killed daemon leaves its socket."""
    with ExitStack() as stack:
        try:
            address = stack.enter_context(socket_address(path))
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(_CONNECT_SECONDS)
                probe.connect(address)
        except PermissionError:
            raise Unreachable(f"no permission for {path}; use sudo, or --url and --token") from None
        except OSError as error:
            raise Unreachable(f"no answer from {path}: {error.strerror}") from None
        http = httpx.Client(
            base_url="http://tidings",
            headers=_headers({"Tidings-Tenant": tenant}),
            transport=httpx.HTTPTransport(uds=address, verify=False),  # No TLS to load roots for.
        )
        yield Client(stack.enter_context(http), str(path))


def _headers(wanted: Mapping[str, str | None]) -> dict[bytes, bytes]:
    """Checked here, because the library's own complaint would quote the token."""
    headers = {}
    for name, value in wanted.items():
        if value and not value.isprintable():
            raise Misuse(f"the value for {name} holds a line break or another control character")
        if value:
            headers[name.encode()] = value.strip().encode()
    return headers


def _mended(text: str) -> str:
    """Python hands over an argument's bytes that are not UTF-8 as lone surrogates."""
    return _SURROGATES.sub("\ufffd", text)
