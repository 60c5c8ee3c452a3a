"""Read the types and attributes of arbitrary objects, which may be lazy proxies."""

import dataclasses
import datetime
from collections import deque
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import FunctionType, SimpleNamespace
from typing import Any
from uuid import UUID

from pydantic import BaseModel, SecretBytes, SecretStr

_DATA_TYPES = (
    *(str, bytes, int, float, dict, list, tuple, set, frozenset, deque, Enum),
    *(UUID, Decimal, PurePath, datetime.date, datetime.time, datetime.timedelta),
    *(BaseModel, SecretStr, SecretBytes, SimpleNamespace),
)


def has_type(value: object, base: type) -> bool:
    """Like `isinstance`, which is slow for Pydantic classes and evaluates a proxy."""
    return base in type(value).__mro__


def get_qualified_name(value_type: type) -> str:
    return f"{value_type.__module__}.{value_type.__qualname__}"


def is_data_type(value_type: Any) -> bool:
    """Return whether an instance of `value_type` can be encoded without running its own code."""
    is_proxy = any("__class__" in vars(base) for base in value_type.__mro__[:-1])
    if is_proxy or isinstance(value_type.__getattribute__, FunctionType):
        return False
    if issubclass(value_type, _DATA_TYPES) or dataclasses.is_dataclass(value_type):
        return True
    return value_type.__repr__ is object.__repr__ and not hasattr(value_type, "__getattr__")


def get_public_fields(value: object) -> dict[str, Any] | None:
    """Return the public fields of a record-like `value`, or None if it is encoded by `repr`."""
    if isinstance(value, type | Enum):
        return None
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value) if f.repr}
    has_default_repr = type(value).__repr__ is object.__repr__ and hasattr(value, "__dict__")
    if has_default_repr or isinstance(value, BaseModel | SimpleNamespace):
        fields = vars(value) | ((value.model_extra or {}) if isinstance(value, BaseModel) else {})
        return {name: item for name, item in fields.items() if not name.startswith("_")}
    return None


def read_attributes(value: object) -> dict[str, object]:
    """Return the `__dict__` and the slots of `value`, private ones included."""
    state: Any = object.__getstate__(value)
    return (state[0] or {}) | state[1] if type(state) is tuple else state or {}
