"""Validates a table against its model, and words what is wrong with it."""

from collections.abc import Sequence
from typing import TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from daemon.config.paths import MissingFile
from daemon.config.problems import Source, dotted, plain_message, unknown
from daemon.config.redaction import redact
from daemon.config.values import ValidationContext

ModelT = TypeVar("ModelT", bound=BaseModel)

NOT_CHECKED = "the checks that depend on it were left out, with the secrets"
_PLAINER = {
    "missing": "is required",
    "model_type": "must be a table",
    "dict_type": "must be a table",
    "tuple_type": "must be a list",
    "string_type": "must be text in quotes",
}


def validate(source: Source, model: type[ModelT], table: object, key: str) -> ModelT | None:
    """Return the table as a `model`, or `None` after adding its problems to `source`."""
    context = ValidationContext(source.folder, reads_secrets=source.diagnostics.reads_secrets)
    try:
        return model.model_validate(table, context=context)
    except ValidationError as invalid:
        for error in invalid.errors():
            where = dotted([key, *error["loc"]])
            if not context.reads_secrets and _needs_secrets(key, error, context):
                source.warn(where, NOT_CHECKED)
            else:
                source.problem(where, _cause(model, error))
        return None
    finally:
        source.last_files = context.files
        source.diagnostics.unread_secrets += len(context.unread)
        source.diagnostics.files |= context.files


def _needs_secrets(table: str, error: ErrorDetails, context: ValidationContext) -> bool:
    """Return whether an error may only be for want of a secret, or of a certificate or key."""
    if isinstance(error.get("ctx", {}).get("error"), MissingFile):
        return table == "smtp" or table.startswith("channels.")
    return error["type"] == "value_error" and error["input"] in context.unread


def _cause(model: type[BaseModel], error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden" and error["loc"][-1] == "include":
        return "must stand at the top of the file, before the first [table]"
    if error["type"] == "extra_forbidden":
        return unknown("key", str(error["loc"][-1]), _keys_at(model, error["loc"][:-1]))
    return _PLAINER.get(error["type"]) or redact(plain_message(error))


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for index, part in enumerate(location):
        if part in fields and (inner := _model_in(fields[str(part)].annotation)):
            return _keys_at(inner, location[index + 1 :])
    return list(fields)


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
