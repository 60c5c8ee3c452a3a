"""Restore Python values from their recorded JSON form.

Only classes that are already imported are used, and no constructor of a record class is called,
so a file cannot make the process import or run anything.
"""

import ast
import builtins
import copy
import datetime
import re
import sys
from collections import deque
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import cache, reduce
from operator import getitem
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from langchain_core.messages import BaseMessage, messages_from_dict
from msgspec.structs import asdict
from pydantic import BaseModel, SecretStr

from mwkit.replaying.errors import RestoreError
from mwkit.trace import Json, Message, RecordedException, Ref, Store

_ENUM_MEMBER = re.compile(r"<\w+\.(\w+): ")
_DATETIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, datetime.timezone)


def restore_snapshot(store: Store, ref: Ref, field: str | None = None) -> dict[str, Any]:
    """Return a copy of the messages and fields of `ref`. If given, only `field` is converted."""
    snapshot, messages = store.snapshots[ref], store.get_messages(ref)
    parts: dict[Any, Any] = store.get_fields(ref) | dict(enumerate(m.extra for m in messages))
    parts = copy.deepcopy(parts)
    find_once = cache(find_class)
    # In reverse order, the parts of a value are restored before the value.
    for name, *path in reversed([] if snapshot.types is None else store.get_value(snapshot.types)):
        if field in (None, str(path[0]).partition(".")[0]) or isinstance(path[0], int):
            _restore_part(parts, path, name, find_once(name))
    restored = [_restore_message(m, parts.pop(index)) for index, m in enumerate(messages)]
    return parts if snapshot.messages is None else {"messages": restored} | parts


def restore_exception(recorded: RecordedException) -> Exception:
    """Return an exception with the recorded name, message, attributes and imported base classes."""
    if not (recorded.classes or recorded.type in vars(builtins)):
        raise RestoreError(f"a version 1 file lacks the class and attributes of {recorded.type}")
    attributes = copy.deepcopy(recorded.attributes)
    arguments = attributes.pop("args", [recorded.message])
    if isinstance(response := attributes.get("response"), dict):
        attributes["response"] = SimpleNamespace(**response)
    error: Any = None
    for base in [*map(find_class, recorded.classes or [f"builtins.{recorded.type}"]), Exception]:
        if error is None and base and issubclass(base, Exception):
            with suppress(Exception):  # Some classes cannot be created without their constructor.
                error = _create_exception(base, arguments, attributes)
                if (type(error).__name__, str(error)) == (recorded.type, recorded.message):
                    return error  # type: ignore[no-any-return]
    methods = {"__str__": lambda _: recorded.message, "__module__": type(error).__module__}
    return _create_exception(type(recorded.type, (type(error),), methods), arguments, attributes)


def find_class(dotted_name: str) -> type | None:
    """Return the class `dotted_name` if it is imported. Of several, prefer the most recent."""
    module, _, name = dotted_name.rpartition(".")
    if isinstance(found := getattr(sys.modules.get(module), "__dict__", {}).get(name), type):
        return found
    # It is nested or local, or in a script, which is `__main__` unless a test imports it.
    matches: dict[bool, type] = {}
    classes: list[type] = [object]
    visited_ids = set[int]()
    for candidate in classes:
        subclasses: list[type] = type.__subclasses__(candidate)
        classes += [subclass for subclass in subclasses if id(subclass) not in visited_ids]
        visited_ids.update(map(id, subclasses))
        module, name = dotted_name.removesuffix(f".{candidate.__qualname__}"), candidate.__module__
        if module != dotted_name and (module == name or "__main__" in (module, name)):
            matches[module == name] = candidate
    return matches.get(True) or matches.get(False)


def _create_exception(error_class: Any, arguments: list[Json], attributes: Json) -> Exception:
    error: Exception = error_class.__new__(error_class, *arguments)
    error.args = tuple(arguments)
    vars(error).update(attributes)
    return error


def _restore_message(message: Message, extra: dict[str, Any]) -> BaseMessage:
    data = {"content": copy.deepcopy(message.content), "id": message.id, **extra}
    if message.tool_calls:
        data["tool_calls"] = copy.deepcopy(list(map(asdict, message.tool_calls)))
    if message.answers is not None:
        data["tool_call_id"] = message.answers
    if message.role == "remove":
        del data["content"]
    try:
        return messages_from_dict([{"type": message.role, "data": data}])[0]
    except ValueError as error:
        raise RestoreError(f"a message of type {message.role!r} is invalid: {error}") from None


def _restore_part(parts: Any, path: list[Any], name: str, value_class: type | None) -> None:
    label = ".".join(map(str, ["message", *path[1:]] if isinstance(path[0], int) else path))
    if value_class is None:
        raise RestoreError(f"{label} is a {name}, and that class is not imported")
    try:
        container = reduce(getitem, path[:-1], parts)
        container[path[-1]] = _convert(container[path[-1]], value_class)
    except LookupError, ValueError, TypeError, SyntaxError, ArithmeticError, AttributeError:
        message = f"{label} is a {name}, which the recording does not hold whole"
        raise RestoreError(message) from None


def _convert(data: Json, value_class: Any) -> Any:
    """Convert `data` to `value_class`, or raise if it does not hold the whole value."""
    if isinstance(data, dict) and "__class__" in data:
        return _create_record(value_class, {k: v for k, v in data.items() if k != "__class__"})
    if value_class is dict:  # Its keys were recorded by `repr` unless they are strings.
        return {_parse_key(key): item for key, item in data.items()}
    if issubclass(value_class, tuple):
        return tuple.__new__(value_class, data.values() if isinstance(data, dict) else data)
    if value_class in (int, float, set, frozenset, deque, SecretStr):
        return value_class(data)
    if issubclass(value_class, Enum):
        member = _ENUM_MEMBER.match(data)
        return value_class[member[1]] if member else value_class(data)
    if issubclass(value_class, (UUID, Decimal, PurePath, *_DATETIME_TYPES)):
        return _evaluate_call(ast.parse(data, mode="eval").body, value_class)
    if issubclass(value_class, str | list | dict):
        return data
    raise TypeError(value_class)


def _create_record(record_class: Any, fields: dict[str, Any]) -> Any:
    if issubclass(record_class, BaseModel):
        return record_class.model_construct(**fields)
    if record_class is SimpleNamespace:
        return SimpleNamespace(**fields)
    if hasattr(record_class, "__del__"):  # A finalizer would run on the file's values.
        raise TypeError(record_class)
    record = object.__new__(record_class)
    for name, value in fields.items():
        object.__setattr__(record, name, value)
    return record


def _parse_key(key: str) -> Any:
    try:
        return ast.literal_eval(key)
    except ValueError, SyntaxError:
        return key


def _evaluate_call(node: ast.expr, value_class: type) -> Any:
    """Evaluate a `repr` that calls `value_class` with literals, a time zone or a duration."""
    match node:
        case ast.Attribute(attr="utc"):
            return datetime.UTC
        case ast.Call(func=function, args=args, keywords=keywords):
            nested = {"timezone": datetime.timezone, "timedelta": datetime.timedelta}
            name = getattr(function, "attr", getattr(function, "id", ""))
            return (value_class if name == value_class.__name__ else nested[name])(
                *(_evaluate_call(argument, value_class) for argument in args),
                **{str(k.arg): _evaluate_call(k.value, value_class) for k in keywords},
            )
    return ast.literal_eval(node)
