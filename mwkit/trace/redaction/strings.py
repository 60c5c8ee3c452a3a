"""Copy recorded data, mapping each string with the sensitivity of the name that it is under."""

import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from mwkit.trace.redaction.names import Sensitivity, get_sensitivity, is_random
from mwkit.trace.store import Json, Store

type StringMapper = Callable[[str, Sensitivity | None], str]
"""The sensitivity is None for an identifier: a dict key, a name, a role or an id."""

_ENTRY_DATA_FIELDS = {"content", "args", "extra", "data", "within", "text"}
_DATA_FIELDS = {*_ENTRY_DATA_FIELDS, "events", "message", "attributes", "value", "detail"}
"""The struct fields that hold a user's data. Strings in all other fields are identifiers."""

# The JSON schema of a `password` argument holds a credential only as a default or an example.
_SCHEMA_CONTAINERS = ("properties", "$defs", "definitions")
_SCHEMA_VALUES = ("default", "const", "enum", "example", "examples")
_is_annotation = re.compile(
    r"type|title|description|format|pattern|required|\$ref|m(in|ax)\w+"
).fullmatch
_is_short_key = re.compile(r"(?![A-Za-z]+(_[A-Za-z\d]+)+$)(?=\D*\d)\S{4,200}").fullmatch


def map_structure(
    node: Any, function: StringMapper, sensitivity: Sensitivity = Sensitivity.NONE
) -> Any:
    """Map a part of the trace schema, except a `Store`. `sensitivity` applies to its data."""
    if type(node) is str:  # An enum member stays as it is.
        return function(node, None)
    if isinstance(node, list | tuple):
        return type(node)([map_structure(item, function) for item in node])
    if isinstance(node, dict):
        return {function(key, None): map_structure(item, function) for key, item in node.items()}
    if not isinstance(node, Struct) or isinstance(node, Store):
        return node
    fields = {}
    for name in node.__struct_fields__:
        if name in _DATA_FIELDS:
            fields[name] = map_data(getattr(node, name), function, sensitivity)
        elif type(value := getattr(node, name)) not in (int, float, bool, type(None)):
            fields[name] = map_structure(value, function)
    return replace(node, **fields)


def map_data(
    data: Json, function: StringMapper, sensitivity: Sensitivity, in_schema: bool = False
) -> Json:
    """Map a user's JSON value, which is stored under a name of the given `sensitivity`."""
    match data:
        case str():
            return function(data, sensitivity)
        case dict():
            return _map_dict(data, function, sensitivity, in_schema)
        case [str(name), str(value)] if _is_header(name, value):
            return [function(name, sensitivity), function(value, Sensitivity.ANY)]
        case list():
            return [map_data(item, function, sensitivity, in_schema) for item in data]
        case int() | float() if sensitivity and type(data) is not bool:
            text = function(str(data), sensitivity)
            return data if text == str(data) else text
        case Struct():
            return map_structure(data, function, sensitivity)
    return data


def _map_dict(
    data: dict[str, Json], function: StringMapper, outer: Sensitivity, in_schema: bool
) -> Json:
    is_schema = not outer and data.get("type") == "object"
    mapped = {}
    for key, item in data.items():
        sensitivity = max(get_sensitivity(key), outer)
        if key == "__class__" or (in_schema and _is_annotation(key) and type(item) is not dict):
            sensitivity = Sensitivity.NONE
        elif key in ("value", "Value"):
            sensitivity = max(sensitivity, _get_entry_sensitivity(data))
        elif key == "auth" and type(item) is list and len(item) == 2:  # A user and a password.
            user = map_data(item[0], function, sensitivity)
            mapped[key] = [user, map_data(item[1], function, Sensitivity.ANY)]
            continue
        is_part = (
            key not in _SCHEMA_VALUES if in_schema else is_schema and key in _SCHEMA_CONTAINERS
        )
        mapped[function(key, None)] = map_data(item, function, sensitivity, is_part)
    return mapped


def _is_header(name: str, value: str) -> bool:
    """Return True for `["x-api-key", "…"]`, and False for two names or two sentences."""
    if len(name) > 200 or re.search(r": |[\n=]", name) or not get_sensitivity(name):
        return False
    is_short_key = get_sensitivity(name) is Sensitivity.ANY and _is_short_key(value)
    return bool(is_short_key or is_random(value.rpartition(" ")[2]))


def _get_entry_sensitivity(entry: dict[str, Json]) -> Sensitivity:
    """Return the sensitivity of the value in `{"name": "API_KEY", "value": "…"}`."""
    names = (entry.get(key) for key in ("name", "key", "Name", "Key"))
    name = next((name for name in names if isinstance(name, str) and " " not in name), "")
    return min(get_sensitivity(name), Sensitivity.ANY if name.isupper() else Sensitivity.TOKEN)
