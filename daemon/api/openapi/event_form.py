"""Describes an event as `multipart/form-data`, which `submissions` reads without a model."""

from typing import Any

from daemon.api.openapi.declarations import BYTES, TEXT
from daemon.api.openapi.schemas import Schema, reference, without_null
from daemon.api.submissions import FIELDS_IN_JSON, LIST_FIELDS, WHOLE_EVENT
from daemon.routing.submission import Submission

_NAME = "EventForm"


def add_event_form(document: dict[str, Any]) -> None:
    schemas = document["components"]["schemas"]
    schemas[_NAME] = _form_of(schemas[Submission.__name__])
    document["paths"]["/v1/events"]["post"]["requestBody"]["content"]["multipart/form-data"] = {
        "schema": reference(_NAME),
        "encoding": {WHOLE_EVENT: {"contentType": "application/json"}},
    }


def _form_of(event: Schema) -> Schema:
    fields = {name: without_null(schema) for name, schema in event["properties"].items()}
    del fields["attachments"]
    fields |= {name: {"type": "array", "items": TEXT} for name in LIST_FIELDS}
    fields |= {name: TEXT | {"description": "As JSON."} for name in FIELDS_IN_JSON}
    files = {
        "type": "array",
        "items": BYTES,
        "description": "Each part that has a file name is attached, whatever its field's name.",
    }
    return {
        "type": "object",
        "description": (
            f"An event with files. Give it as JSON in `{WHOLE_EVENT}`, or field by field."
        ),
        "properties": {WHOLE_EVENT: reference(Submission.__name__), "file": files, **fields},
    }
