"""Tool schemas for the wire. One is made strict only if that keeps its meaning."""

import json
from collections.abc import Callable

from bot.agent.tool import ToolSpec
from bot.models.draft import Json

STRICT_KEYWORDS = {
    *("type", "description", "enum", "const", "anyOf", "$ref", "$defs", "default", "pattern", "format"),
    *("properties", "required", "additionalProperties", "items", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
STRICT_FORMATS = {None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
NULL = {"type": "null"}


class CannotBeStrict(Exception):
    pass


def loose_function(spec: ToolSpec) -> Json:
    parameters = {"type": "object", "properties": {}} | _untitled(spec.parameters)
    return {"name": spec.name, "description": spec.description, "parameters": parameters}


def strict_function(spec: ToolSpec) -> Json:
    function: Json = loose_function(spec) | {"strict": False}
    if not spec.strict:
        return function
    try:
        parameters = _strict(function["parameters"])
    except CannotBeStrict:
        return function
    # Null stands for an argument left out. Tools read it so at the top level only.
    for name in parameters["properties"].keys() - spec.parameters.get("required", []):
        parameters["properties"][name] = _nullable(parameters["properties"][name])
    return function | {"parameters": parameters, "strict": True}


def _untitled(schema: Json) -> Json:
    return {key: value for key, value in _map_children(schema, _untitled).items() if key != "title"}


def _strict(schema: Json) -> Json:
    kind = schema.get("type")
    if (
        not schema.keys() <= STRICT_KEYWORDS
        or not schema.keys() & {"type", "anyOf", "$ref"}
        or schema.get("format") not in STRICT_FORMATS
        or (kind == "object" and (schema.get("additionalProperties") or "properties" not in schema))
        or (kind == "array" and "items" not in schema)
    ):
        raise CannotBeStrict
    schema = _map_children(schema, _strict)
    if (default := schema.pop("default", None)) is not None:
        schema["description"] = f"{schema.get('description', '')} (default: {json.dumps(default)})".lstrip()
    if "$ref" in schema and len(schema) > 1:
        schema["anyOf"] = [{"$ref": schema.pop("$ref")}]
    if kind == "object":
        schema |= {"required": list(schema["properties"]), "additionalProperties": False}
    return schema


def _nullable(schema: Json) -> Json:
    described = {"description": schema.pop("description")} if "description" in schema else {}
    options = schema.get("anyOf", [schema])
    return {"anyOf": options if NULL in options else [*options, NULL]} | described


def _map_children(schema: Json, change: Callable[[Json], Json]) -> Json:
    def apply(child: object) -> object:
        return change(child) if isinstance(child, dict) else child

    result = dict(schema)
    for key, value in schema.items():
        if key in ("properties", "$defs") and isinstance(value, dict):
            result[key] = {name: apply(child) for name, child in value.items()}
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems") and isinstance(value, list):
            result[key] = [apply(child) for child in value]
        elif key in ("items", "additionalProperties"):
            result[key] = apply(value)
    return result
