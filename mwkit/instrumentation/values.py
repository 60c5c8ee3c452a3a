"""Store each named value of a snapshot once, and a value that grows as a delta."""

from operator import is_
from typing import Any

from mwkit.instrumentation.fingerprint import CacheEntry, compute_fingerprint, matches_fingerprint
from mwkit.instrumentation.interning import compute_digest, intern_record
from mwkit.instrumentation.json_encoder import MAX_ITEMS, JsonEncoder
from mwkit.trace import Json, Ref, Value, is_json_equal

_MIN_BASE_LENGTHS: dict[type, int] = {list: 4, dict: 4, str: 200}

type _Encoding = tuple[Json, Any, list[Any]]
"""A value's data, its fingerprint and its lost types."""


class ValueWriter:
    def __init__(self, encoder: JsonEncoder) -> None:
        self._encoder, self._records = encoder, encoder.trace.store.values
        self._refs: dict[bytes, Ref] = {}

    def write(self, value: object, base: CacheEntry | None, generation: int) -> CacheEntry:
        """Store `value`, or return `base` if it matches that."""
        is_compared = base and base.source is value and base.generation == generation
        if base and (is_compared or matches_fingerprint(base.fingerprint, value)):
            base.source, base.generation = value, generation
            return base
        encoding = self._encode_changed_items(value, base) if base else None
        data, fingerprint, lost_types = encoding or self._encode(value)
        if base and is_json_equal(base.data, data):
            ref, data = base.ref, base.data
        else:
            delta = _compute_delta(base.data, data, base.ref) if base else None
            ref = self.add_record(delta or Value(data))
        return CacheEntry(ref, data, fingerprint, value, generation, lost_types)

    def add_record(self, record: Value) -> Ref:
        if (digest := compute_digest(record)) not in self._refs:
            self._refs[digest] = len(self._records)
            self._records.append(intern_record(digest, record))
        return self._refs[digest]

    def _encode(self, value: object) -> _Encoding:
        return self._encoder.encode(value), compute_fingerprint(value), self._encoder.lost_types

    def _encode_changed_items(self, value: Any, base: CacheEntry) -> _Encoding | None:
        """Reuse the unchanged items of a list or dict, so that a growing one is encoded once."""
        kind, old = type(value), base.fingerprint
        is_itemized = kind in (list, dict) and kind is type(old) is type(base.data)
        if not (is_itemized and len(old) == len(base.data) and len(value) < MAX_ITEMS):
            return None
        if kind is list:
            if not matches_fingerprint(old, value[: len(old)]):
                return None
            data, new, lost_types = self._encode(value[len(old) :])
            shifted = [(lost, (len(old) + index, *path)) for lost, (index, *path) in lost_types]
            fingerprint = old + new if type(new) is list else compute_fingerprint(value)
            return base.data + data, fingerprint, base.lost_types + shifted
        reusable = value.keys() & old.keys() & base.data.keys()
        unchanged = {key for key in reusable if matches_fingerprint(old[key], value[key])}
        changed = {key: item for key, item in value.items() if key not in unchanged}
        data, new, lost_types = self._encode(changed)
        if type(new) is not dict or data.keys() != changed.keys():
            return None  # A key was converted or omitted.
        lost_types += [(lost, path) for lost, path in base.lost_types if unchanged & {*path[:1]}]
        data, new = base.data | data, old | new
        return {key: data[key] for key in value}, {key: new[key] for key in value}, lost_types


def _compute_delta(old: Json, new: Json, base_ref: Ref | None = None) -> Value | None:
    """Return `new` as an extension of `old`, so that a growing log takes linear space."""
    kind = type(new)
    if type(old) is not kind or kind not in _MIN_BASE_LENGTHS:
        return None
    is_long = len(old) >= _MIN_BASE_LENGTHS[kind]
    if kind is not dict:
        is_shared = kind is list and len(new) >= len(old) and all(map(is_, old, new, strict=False))
        is_extension = is_long and (is_shared or is_json_equal(new[: len(old)], old))
        return Value(new[len(old) :], base_ref) if is_extension else None
    if list(old) != list(new)[: len(old)]:  # A delta can only append keys.
        return None
    changed = {k: v for k, v in new.items() if k not in old or not is_json_equal(old[k], v)}
    nested = {k: delta for k, v in changed.items() if (delta := _compute_delta(old.get(k), v))}
    replaced = {key: item for key, item in changed.items() if key not in nested}
    return Value(replaced, base_ref, nested) if is_long or nested else None
