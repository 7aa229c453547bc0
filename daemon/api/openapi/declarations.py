"""What a route declares for the OpenAPI document, beyond what its signature says."""

from typing import Any

from daemon.api.problems import status_of_kind
from daemon.model.errors import Refusal

Responses = dict[int | str, dict[str, Any]]

TEXT = {"type": "string"}
BYTES = {"type": "string", "format": "binary"}


def raises(*kinds: type[Refusal]) -> Responses:
    """Return `responses` for the refusals that `errors.statuses_of` does not give by rule."""
    return {status_of_kind(kind): {} for kind in kinds}


def returns_text(media_type: str, description: str) -> Responses:
    """Return `responses` for a route whose `response_class` is `Response`."""
    return {200: {"description": description, "content": {media_type: {"schema": TEXT}}}}


def returns_file(media_type: str, description: str) -> Responses:
    """Like `returns_text`, for a download."""
    name = {"description": "Has a name for the file.", "required": True, "schema": TEXT}
    content, headers = {media_type: {"schema": BYTES}}, {"Content-Disposition": name}
    return {200: {"description": description, "content": content, "headers": headers}}


def takes_file(media_type: str) -> dict[str, Any]:
    """Return `openapi_extra` for a route that reads its body itself."""
    return {"requestBody": {"required": True, "content": {media_type: {"schema": BYTES}}}}
