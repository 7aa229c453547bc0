"""The daemon's HTTP API, over a URL or the control socket. Whatever goes wrong is a `Failure`."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from daemon.cli.connection import Body, Endpoint, Response, exchange, socket_endpoint, url_endpoint
from daemon.cli.failure import DaemonFault, Failure, Unreachable, UsageError
from daemon.cli.output import Json
from daemon.ops.state_dir import socket_address

_ANSWER_SECONDS = 60.0
_PAGE = 1000
_SURROGATES = re.compile("[\ud800-\udfff]")
_PROBLEM = "application/problem+json"


class Client:
    """Calls the API. Each `{}` in a path is replaced by the next of `names`, quoted."""

    def __init__(self, endpoint: Endpoint, headers: Mapping[str, str | None]) -> None:
        self._endpoint = endpoint
        self._headers = _headers({"User-Agent": "tidings", **headers})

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
        params: Mapping[str, object] | None = None,
        content: bytes | Body | None = None,
    ) -> Iterator[Response]:
        """Yield a successful response, not yet read, or raise `Failure`.

        A list in `params` repeats its name.
        """
        path = path.format(*(quote(_replace_surrogates(name), safe="") for name in names))
        with exchange(
            self._endpoint,
            method,
            f"{path}?{urlencode(params, doseq=True)}" if params else path,
            self._headers | _headers(headers or {}),
            Body.of(content) if isinstance(content, bytes) else content,
            None if no_timeout else seconds,
        ) as response:
            if not HTTPStatus.OK <= response.status < HTTPStatus.MULTIPLE_CHOICES:
                raise self._refusal(response, path)
            yield response

    def _document(self, response: Response) -> Json:
        if response.status == HTTPStatus.NO_CONTENT:
            return {}
        with suppress(ValueError):
            if isinstance(document := json.loads(response.read()), dict):
                return document
        raise self._not_tidings(response)

    def _refusal(self, response: Response, path: str) -> Failure:
        if "/v1/ping/" in path and response.status < HTTPStatus.BAD_GATEWAY:
            return Failure(f"{response.status} {response.read()[:200].decode(errors='replace')}")
        if response.content_type != _PROBLEM:
            return self._not_tidings(response)
        problem = self._document(response)
        if response.status in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS):
            return Unreachable(problem["detail"])
        if response.status == HTTPStatus.UNAUTHORIZED:
            return Failure(
                f"{self._endpoint.name} needs a valid token: set --token or TIDINGS_TOKEN"
            )
        if (
            response.status >= HTTPStatus.INTERNAL_SERVER_ERROR
            or response.status == HTTPStatus.REQUEST_TIMEOUT
        ):
            return DaemonFault(problem["detail"])
        details = {
            name: problem[name]
            for name in ("field", "problems", "warnings", "errors")
            if name in problem
        }
        return Failure(problem["detail"], **details)

    def _not_tidings(self, response: Response) -> Failure:
        return Unreachable(
            f"{self._endpoint.name} answered {response.status} {response.reason}, but not as "
            "Tidings does; check the URL, and any proxy in between"
        )


def by_url(url: str, token: str | None, tenant: str | None) -> Client:
    headers = {"Authorization": token and f"Bearer {token.strip()}", "Tidings-Tenant": tenant}
    return Client(url_endpoint(url), headers)


@contextmanager
def by_socket(path: Path, tenant: str | None = None) -> Iterator[Client]:
    """Yield a client, or raise `Unreachable` at once: a killed daemon leaves its socket."""
    with ExitStack() as stack:
        try:
            endpoint = socket_endpoint(str(path), stack.enter_context(socket_address(path)))
            with closing(endpoint.new_connection()) as probe:
                probe.connect()
        except PermissionError:
            raise Unreachable(f"no permission for {path}; use sudo, or --url and --token") from None
        except OSError as error:
            raise Unreachable(f"no answer from {path}: {error.strerror}") from None
        yield Client(endpoint, {"Tidings-Tenant": tenant})


def _headers(wanted: Mapping[str, str | None]) -> dict[str, bytes]:
    """Return the headers, checked and encoded. The library's own error would quote the token."""
    headers = {}
    for name, value in wanted.items():
        if value and not value.isprintable():
            raise UsageError(
                f"the value for {name} holds a line break or another control character"
            )
        if value:
            headers[name] = value.strip().encode()
    return headers


def json_text(document: Json) -> str:
    return _replace_surrogates(json.dumps(document, ensure_ascii=False))


def _replace_surrogates(text: str) -> str:
    """Return `text` with U+FFFD for each surrogate, Python's form of an argument's bad bytes."""
    return _SURROGATES.sub("\ufffd", text)
