"""Traverse the objects that a user's middleware, tool or function refers to."""

import random
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from io import IOBase
from itertools import islice
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import RunnableSerializable

from mwkit.models.base import KeylessModel

_MAX_DEPTH = 8
_MAX_ITEMS = 1000
"""For one container. A larger one is data, which would make each traversal slow."""


def walk_references(root: Any) -> Iterator[Any]:
    """Yield `root` and what it reaches through attributes, items, closures and global names.

    The traversal is breadth-first, and does not enter provider clients or library globals.
    """
    visited: dict[int, Any] = {}  # Holding each value prevents the reuse of its id.
    queue = deque([(root, 0)])
    while queue:
        value, depth = queue.popleft()
        yield value
        if depth < _MAX_DEPTH and id(value) not in visited:
            visited[id(value)] = value
            queue.extend((referent, depth + 1) for referent in _get_referents(value))


def snapshot_state(root: Any) -> list[object]:
    """Return a list that equals an earlier one only if `root` is known to be unchanged."""
    snapshot: list[object] = []
    for value in walk_references(root):
        is_opaque = isinstance(value, Iterator | random.Random) and not isinstance(value, IOBase)
        if is_opaque or value is random:
            snapshot.append(object())
        elif isinstance(value, str | bytes | int | float | None):
            snapshot.append(value)
        else:
            snapshot.append((type(value), isinstance(value, dict | list | set) and len(value)))
    return snapshot


@cache
def is_library_module(name: str | None) -> bool:
    package = str(name).partition(".")[0]
    # A namespace package has no file, so use the module's own.
    path = getattr(sys.modules.get(str(name)), "__file__", None) or ""
    is_installed = "-packages" in path and package != "__main__"
    return is_installed or package == "mwkit" or package in sys.stdlib_module_names


def get_referenced_globals(code: CodeType, namespace: Mapping[str, Any]) -> list[Any]:
    """Return the values in `namespace` that `code` or a function nested in it names."""
    values = [namespace[name] for name in code.co_names if name in namespace]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            values += get_referenced_globals(constant, namespace)
    return values


def _get_referents(value: Any) -> list[Any]:
    match value:
        case dict():
            return [*islice(value, _MAX_ITEMS), *islice(value.values(), _MAX_ITEMS)]
        case list() | tuple() | set() | frozenset() | deque():
            return [*islice(value, _MAX_ITEMS)]
        case CodeType():
            return list(value.co_consts)
        case FunctionType():
            return _get_function_referents(value)
        case MethodType() | staticmethod() | classmethod():
            return [value.__func__, getattr(value, "__self__", None)]
        case partial():
            return [value.func, value.args, value.keywords]
        case type():
            classes = [base for base in value.__mro__ if not is_library_module(base.__module__)]
            return [member for base in classes for member in _get_public_members(base)]
        case BaseLanguageModel() if not isinstance(value, KeylessModel):
            return []
        case AgentMiddleware():  # A hook decorator stores its function on a library class.
            return [vars(value), *_get_public_members(type(value)), type(value).__base__]
        case RunnableSerializable():  # Its other attributes are cached properties.
            return [*map(vars(value).get, type(value).model_fields), type(value)]
        case SimpleNamespace():
            return [vars(value)]
    if is_library_module(type(value).__module__):
        return []
    return [object.__getstate__(value), type(value)]


def _get_public_members(cls: type) -> list[Any]:
    return [member for name, member in vars(cls).items() if not name.startswith("__")]


def _get_function_referents(function: FunctionType) -> list[Any]:
    referents: list[Any] = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable is not assigned yet.
            referents.append(cell.cell_contents)
    if not is_library_module(function.__globals__.get("__name__")):
        referents += [function.__code__, function.__defaults__, vars(function)]
        referents += get_referenced_globals(function.__code__, function.__globals__)
    return referents
