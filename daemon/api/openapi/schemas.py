"""Makes pydantic's JSON schemas valid in OpenAPI, and their names fit for generated code."""

import re
from typing import Any

Schema = dict[str, Any]

# Pydantic leaves the bounds of a duration, which is a string, under its own names for them.
_NOT_KEYWORDS = ("gt", "ge", "lt", "le")
_ONE_SCHEMA = ("items", "additionalProperties", "propertyNames")
_MANY_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def readable_name(name: str) -> str:
    """Return a schema's name or reference with `Page_Item_` written as `ItemPage`."""
    return re.sub(r"\bPage_(\w+)_$", r"\1Page", name)


def cleaned(schema: Schema) -> Schema:
    """Return a copy with readable references and no titles, which generators take for names."""
    copy = {key: value for key, value in schema.items() if key not in ("title", *_NOT_KEYWORDS)}
    for key, value in copy.items():
        if key == "$ref":
            copy[key] = readable_name(value)
        elif key == "properties":
            copy[key] = {name: cleaned(inner) for name, inner in value.items()}
        elif key in _MANY_SCHEMAS:
            copy[key] = list(map(cleaned, value))
        elif key in _ONE_SCHEMA and isinstance(value, dict):
            copy[key] = cleaned(value)
    return copy


def without_null(schema: Schema) -> Schema:
    """Return the schema of a parameter or a form's field, which can be left out but not be null."""
    if "anyOf" not in schema:
        return schema
    kinds = [kind for kind in schema["anyOf"] if kind != {"type": "null"}]
    rest = {key: value for key, value in schema.items() if key != "anyOf"}
    return (kinds[0] if len(kinds) == 1 else {"anyOf": kinds}) | rest
