"""Collect the credentials that the environment and a run's objects hold, without running them."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic import SecretBytes, SecretStr

from mwkit.instrumentation.object_fields import has_type, read_attributes
from mwkit.trace.redaction.names import (
    MIN_SECRET_LENGTH,
    get_sensitivity,
    is_credential,
    is_credential_variable,
)

_MAX_DEPTH = 3
_MAX_OBJECTS = 50
_MAX_ENTRIES = 100
"""For one nested object. A longer list or dict is data, such as a cache, rather than settings."""

_IGNORED_TYPES = frozenset({type(None), bool, int, float, bytes, set})
_SKIPPED_TYPES = (type, ModuleType, FunctionType, MethodType, BaseMessage)
_DEFAULT_GETTERS = (object.__getattribute__, SimpleNamespace.__getattribute__)


def collect_credentials(*holders: object) -> set[str]:
    """Return the `SecretStr` values and key-like fields of `holders`, three levels deep."""
    values = (value for holder in holders for value in _iter_credentials(holder))
    return _drop_short_values(values)


def collect_environment_credentials() -> set[str]:
    """Return the values of the environment variables that are named like a key or a token."""
    names = _filter_credential_variables(tuple(os.environ))
    return _drop_short_values(os.environ.get(name, "") for name in names)


@lru_cache(maxsize=1)
def _filter_credential_variables(names: tuple[str, ...]) -> list[str]:
    return list(filter(is_credential_variable, names))


def _drop_short_values(values: Iterable[str]) -> set[str]:
    return {value for value in map(str.strip, values) if len(value) >= MIN_SECRET_LENGTH}


def _iter_credentials(holder: object) -> Iterator[str]:
    """Search breadth first: `self.api_key`, `self.headers["x-api-key"]`, `self.api_keys[0]`."""
    queue: list[tuple[str, object, int]] = [("", holder, 0)]
    for owner_name, owner, depth in islice(queue, _MAX_OBJECTS):
        is_collection = depth > 0 and type(owner) in (dict, list, tuple)
        for name, value in _get_entries(owner, owner_name, _MAX_ENTRIES if depth else None):
            if (value_type := type(value)) in _IGNORED_TYPES:
                continue
            if value_type is str:
                if is_credential(value, get_sensitivity(str(name))):
                    yield _extract_key(str(name).lower(), value) if is_collection else value
            elif has_type(value, SecretStr) or has_type(value, SecretBytes):
                for _, secret in _get_entries(value, "", None):
                    if isinstance(secret, str | bytes):
                        yield secret if isinstance(secret, str) else secret.decode(errors="replace")
            elif depth + 1 < _MAX_DEPTH:
                queue.append((name, value, depth + 1))


def _extract_key(name: str, value: str) -> str:
    """Return the key in a collection's entry, or "" for an FAQ entry or a list of field names."""
    if "authorization" in name:
        value = value.rpartition(" ")[2]  # Drop the scheme, such as "Bearer".
    is_prose = " " in name or " " in value or re.fullmatch(r"[a-z_-]*", value)
    return value if name == "password" or not is_prose else ""


def _get_entries(owner: Any, owner_name: str, limit: int | None) -> Iterable[tuple[Any, Any]]:
    """Return the names and values in `owner`. The items of a list are named `owner_name`."""
    owner_type: Any = type(owner)
    if issubclass(owner_type, dict):
        return list(islice(dict.items(owner), limit))
    if owner_type is list or owner_type is tuple:
        return [(owner_name, item) for item in owner[:limit]]
    is_proxy = owner_type.__getattribute__ not in _DEFAULT_GETTERS  # Reading may evaluate it.
    if is_proxy or issubclass(owner_type, _SKIPPED_TYPES):
        return []
    try:
        return list(read_attributes(owner).items())
    except Exception:  # For example, `__getattr__` raises for an unset slot.
        return []
