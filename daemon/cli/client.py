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

from daemon.cli.failure import DaemonFault, Failure, Unreachable, UsageError
from daemon.cli.output import Json
from daemon.ops.state_dir import socket_address

_CONNECT_SECONDS = 10.0
_ANSWER_SECONDS = 60.0
_PAGE = 1000
_SURROGATES = re.compile("[\ud800-\udfff]")
_PROBLEM = "application/problem+json"


class Client:
    """Calls the API. Each `{}` in a path is replaced by the next of `names`, quoted."""

    def __init__(self, http: httpx.Client, target: str) -> None:
        self._http = http
        self._target = target

    def get(self, path: str, *names: str, **query: str | int | None) -> Json:
        wanted = {
            name: _replace_surrogates(str(value))
            for name, value in query.items()
            if value is not None
        }
        with self.request("GET", path, *names, params=wanted) as response:
            return self._document(response)

    def get_all(self, path: str, **query: str | None) -> Iterator[Json]:
        """Yield the items of every page of a list."""
        page = self.get(path, **query, limit=_PAGE)
        yield from page["items"]
        while cursor := page["next_cursor"]:
            page = self.get(path, **query, limit=_PAGE, before=cursor)
            yield from page["items"]

    def post(self, path: str, *names: str, body: Json | None = None, **options: Any) -> Json:
        """Post `body` as JSON, without its `None` values, and return the reply."""
        fields = {name: value for name, value in (body or {}).items() if value is not None}
        return self.call("POST", path, *names, body=fields, **options)

    def call(
        self, method: str, path: str, *names: str, body: Json | None = None, **options: Any
    ) -> Json:
        """Send `body` as it is, and return the reply."""
        if body is not None:
            options["content"] = json_text(body).encode()
        with self.request(method, path, *names, **options) as response:
            return self._document(response)

    @contextmanager
    def request(
        self,
        method: str,
        path: str,
        *names: str,
        headers: Mapping[str, str | None] | None = None,
        no_timeout: bool = False,
        seconds: float = _ANSWER_SECONDS,
        **options: Any,
    ) -> Iterator[httpx.Response]:
        """Yield a successful response, not yet read, or raise `Failure`."""
        path = path.format(*(quote(_replace_surrogates(name), safe="") for name in names))
        timeout = httpx.Timeout(None if no_timeout else seconds, connect=_CONNECT_SECONDS)
        try:
            with self._http.stream(
                method, path, headers=_headers(headers or {}), timeout=timeout, **options
            ) as response:
                if not response.is_success:
                    raise self._refusal(response)
                yield response
        except httpx.HTTPError as error:
            cause = re.sub(r"^\[Errno -?\d+\] ", "", str(error)) or type(error).__name__
            raise Unreachable(f"no answer from {self._target}: {cause}") from None

    def _document(self, response: httpx.Response) -> Json:
        if response.status_code == httpx.codes.NO_CONTENT:
            return {}
        with suppress(ValueError):
            if isinstance(document := json.loads(response.read()), dict):
                return document
        raise self._not_tidings(response)

    def _refusal(self, response: httpx.Response) -> Failure:
        if "/v1/ping/" in response.url.path and response.status_code < httpx.codes.BAD_GATEWAY:
            return Failure(
                f"{response.status_code} {response.read()[:200].decode(errors='replace')}"
            )
        if response.headers.get("content-type") != _PROBLEM:
            return self._not_tidings(response)
        problem = self._document(response)
        if response.status_code in (httpx.codes.SERVICE_UNAVAILABLE, httpx.codes.TOO_MANY_REQUESTS):
            return Unreachable(problem["detail"])
        if response.status_code == httpx.codes.UNAUTHORIZED:
            return Failure(f"{self._target} needs a valid token: set --token or TIDINGS_TOKEN")
        if response.is_server_error or response.status_code == httpx.codes.REQUEST_TIMEOUT:
            return DaemonFault(problem["detail"])
        details = {
            name: problem[name]
            for name in ("field", "problems", "warnings", "errors")
            if name in problem
        }
        return Failure(problem["detail"], **details)

    def _not_tidings(self, response: httpx.Response) -> Failure:
        return Unreachable(
            f"{self._target} answered {response.status_code} {response.reason_phrase}, but not as "
            "Tidings does; check the URL, and any proxy in between"
        )


@contextmanager
def by_url(url: str, token: str | None, tenant: str | None) -> Iterator[Client]:
    base = httpx.URL()
    with suppress(httpx.InvalidURL, UnicodeError):
        base = httpx.URL(url.strip())
    if base.scheme not in ("http", "https") or not base.host or base.userinfo or base.query:
        raise UsageError(
            "--url must look like https://notify.example.org, without a login or query"
        )
    headers = {"Authorization": token and f"Bearer {token.strip()}", "Tidings-Tenant": tenant}
    # The system's authorities, so that a private one works.
    transport = httpx.HTTPTransport(verify=ssl.create_default_context())
    with httpx.Client(base_url=base, headers=_headers(headers), transport=transport) as http:
        yield Client(http, str(base))


@contextmanager
def by_socket(path: Path, tenant: str | None = None) -> Iterator[Client]:
    """Yield a client, or raise `Unreachable` at once: a killed daemon leaves its socket."""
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
    """Return the headers, checked and encoded. httpx's own error would quote the token."""
    headers = {}
    for name, value in wanted.items():
        if value and not value.isprintable():
            raise UsageError(
                f"the value for {name} holds a line break or another control character"
            )
        if value:
            headers[name.encode()] = value.strip().encode()
    return headers


def json_text(document: Json) -> str:
    return _replace_surrogates(json.dumps(document, ensure_ascii=False))


def _replace_surrogates(text: str) -> str:
    """Return `text` with U+FFFD for each surrogate, Python's form of an argument's bad bytes."""
    return _SURROGATES.sub("\ufffd", text)
