"""Detect in-place edits: `fingerprint == value` is true until `value` is modified.

Lists and dicts are copied, so the comparison runs in C and skips shared strings by identity.
Other objects are never copied: they are compared by identity and by their contents.
"""

from collections import deque
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from itertools import chain, islice
from operator import is_
from types import MethodType, ModuleType
from typing import Any
from uuid import UUID

from langchain_core.runnables import Runnable
from msgspec import Struct

from mwkit.instrumentation.json_encoder import MAX_DEPTH, MAX_ITEMS, DataOnly
from mwkit.instrumentation.object_fields import get_public_fields, read_attributes
from mwkit.trace import Ref

# Numbers are compared by identity instead, since 1 == 1.0 == True.
_EQUALITY_TYPES = frozenset({str, bytes, type(None)})
_SCALAR_TYPES = _EQUALITY_TYPES | {int, float, bool, date, datetime, Decimal, UUID}
_OPAQUE_TYPES = (type, ModuleType, Enum, Runnable, DataOnly)
_MIN_BULK_LENGTH = 16


class CacheEntry(Struct, eq=False):
    """A stored value or history. In `generation`, the object `source` matched `fingerprint`."""

    ref: Ref
    data: Any
    """A value's JSON, or the refs of a history's messages."""
    fingerprint: Any
    source: Any
    generation: int
    lost_types: Any = ()


def compute_fingerprint(value: object) -> object:
    """Return a fingerprint of `value`. The entries of a dict can be compared individually."""
    return _Builder().build(value, MAX_DEPTH)


def matches_fingerprint(fingerprint: object, value: object) -> bool:
    try:
        return (fingerprint == value) is True
    except Exception:  # For example, an array has replaced a list.
        return False


class _Matcher:
    """Equal to each object `other` for which `predicate(expected, other)` is true."""

    __slots__ = ("__eq__",)  # With a built-in `predicate`, the comparison makes no Python call.

    def __init__(self, expected: object, predicate: Callable[[Any, Any], bool] = is_) -> None:
        self.__eq__ = MethodType(predicate, expected)  # type: ignore[method-assign]


# Sharing these keeps the fingerprints of token counts small enough for the CPU cache.
_SMALL_NUMBERS = {id(number): _Matcher(number) for number in (True, False, *range(256))}


class _Builder:
    """Build one fingerprint of bounded size. `is_private` applies inside a `repr`'s object."""

    def __init__(self, is_private: bool = False) -> None:
        self._is_private = is_private
        self._remaining_items = 2 * MAX_ITEMS  # The keys of a dict can count too.
        self._visited_ids: set[int] = set()
        self._private_builder: _Builder | None = None

    def build(self, value: Any, depth: int) -> object:
        kind = type(value)
        if kind in _EQUALITY_TYPES:
            return value
        is_past_limit = not depth or self._remaining_items <= 0
        if kind in _SCALAR_TYPES or is_past_limit or id(value) in self._visited_ids:
            return _SMALL_NUMBERS.get(id(value)) or _Matcher(value)
        is_plain = kind is list or (kind is dict and _EQUALITY_TYPES.issuperset(map(type, value)))
        if not is_plain or len(value) > 2 * MAX_ITEMS:
            try:
                return self._build_object(value, depth)
            except Exception:
                return _Matcher(value)
        self._remaining_items -= len(value)
        is_long = kind is list and len(value) >= _MIN_BULK_LENGTH
        if is_long and type(value[0]) is not str and all(map(_is_immutable, value)):
            return _Matcher(value.copy(), has_identical_items)  # Faster than one for each item.
        self._visited_ids.add(id(value))
        fingerprint = value.copy()
        for key, item in fingerprint.items() if kind is dict else enumerate(fingerprint):
            if type(item) not in _EQUALITY_TYPES:
                fingerprint[key] = self.build(item, depth - 1)
                if kind is dict and depth == MAX_DEPTH:  # Each entry must be comparable alone.
                    self._visited_ids, self._private_builder = {id(value)}, None
        self._visited_ids.discard(id(value))  # An equal copy may replace one of two references.
        return fingerprint

    def _build_object(self, value: Any, depth: int) -> _Matcher:
        if (read := self._get_reader(value)) is None:
            return _Matcher(value)
        self._visited_ids.add(id(value))
        if read is read_attributes and not self._is_private:
            contents = self._build_attributes(value, depth)
        else:
            contents = self.build(read(value), depth)
        return _Matcher(value, lambda _, other: other is value and contents == read(other))

    def _build_attributes(self, value: object, depth: int) -> object:
        """Limit each attribute separately: a `repr` may omit a large one, such as a cache."""
        builder = self._private_builder = self._private_builder or _Builder(is_private=True)
        fingerprint = {}
        for name, attribute in read_attributes(value).items():
            builder._remaining_items = MAX_ITEMS
            fingerprint[name] = builder.build(attribute, depth - 1)
        return fingerprint

    def _get_reader(self, value: Any) -> Callable[[Any], object] | None:
        """Return a function that reads all that can change the encoding of `value`, if anything."""
        kind = type(value)
        if issubclass(kind, _OPAQUE_TYPES) or _is_immutable(value):
            return None
        if issubclass(kind, dict):
            return lambda entries: list(chain.from_iterable(islice(dict.items(entries), MAX_ITEMS)))
        if issubclass(kind, (list, tuple, deque, set, frozenset)):
            return lambda items: list(islice(items, MAX_ITEMS))
        if not self._is_private and get_public_fields(value) is not None:
            return get_public_fields
        if kind.__dictoffset__ or hasattr(kind, "__slots__"):
            return read_attributes
        # An unhashable extension type, such as an array, exposes its changes only through `repr`.
        return repr if kind.__hash__ is None else None


def has_identical_items(items: list[object], other: Any) -> bool:
    has_same_length = type(other) is list and len(other) == len(items)
    return has_same_length and all(map(is_, items, other, strict=True))


def _is_immutable(value: Any) -> bool:
    kind = type(value)
    is_frozen = kind is tuple or kind is frozenset
    return _SCALAR_TYPES.issuperset(map(type, value)) if is_frozen else kind in _SCALAR_TYPES
