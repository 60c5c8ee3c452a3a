"""Capture states, requests and results, storing only what differs from an earlier snapshot."""

from collections.abc import Callable
from itertools import product
from typing import Any

from langchain_core.messages import BaseMessage
from msgspec import Struct

from mwkit.instrumentation.fingerprint import CacheEntry
from mwkit.instrumentation.histories import HistoryWriter
from mwkit.instrumentation.json_encoder import JsonEncoder
from mwkit.instrumentation.object_fields import get_qualified_name, has_type
from mwkit.instrumentation.serializers import Payload
from mwkit.instrumentation.values import ValueWriter
from mwkit.trace import Ref, Snapshot, Value

_TYPED_MESSAGE_FIELDS = ("artifact", "additional_kwargs")  # The others hold a provider's JSON.


class CachedSnapshot(Struct):
    """A stored snapshot of the object `source`, as it was in `generation`."""

    ref: Ref
    contents: tuple[str, Ref | None, dict[str, Ref]]
    history: CacheEntry | None
    values: dict[object, CacheEntry]
    source: Any
    generation: int


class SnapshotWriter:
    def __init__(self, encoder: JsonEncoder) -> None:
        self.generation = 0
        """Incremented after user code has run. An object is compared once in each generation."""
        self._encoder, self._store = encoder, encoder.trace.store
        self._histories = HistoryWriter(encoder)
        self._values = ValueWriter(encoder)

    def capture(
        self,
        source: Any,
        serialize: Callable[[Any], Payload],
        base: CachedSnapshot | None = None,
        related: CachedSnapshot | None = None,
    ) -> CachedSnapshot:
        """Store `serialize(source)`. If it equals `base`, the result has the same `ref`.

        `related` is a snapshot of another kind that may have the same messages or values.
        """
        if base and base.source is source and base.generation == self.generation:
            return base
        kind, messages, fields = serialize(source)
        history = None
        if messages is not None:
            history = base.history if base else None
            if related and (history is None or len(history.source) != len(messages)):
                history = related.history
            history = self._histories.write(messages, history, self.generation)
        values = {}
        for key, value in fields.items():
            entry = (base and base.values.get(key)) or (related and related.values.get(key))
            values[key] = self._values.write(value, entry or None, self.generation)
        if base and (base.contents[0], base.history, base.values) == (kind, history, values):
            return CachedSnapshot(base.ref, base.contents, history, values, source, self.generation)
        names = zip(self._encoder.encode_keys(values), values.values(), strict=True)
        contents = kind, history.ref if history else None, {name: v.ref for name, v in names}
        if base and base.contents == contents:
            ref = base.ref
        else:
            ref = len(self._store.snapshots)
            self._store.snapshots.append(Snapshot(*contents))
        return CachedSnapshot(ref, contents, history, values, source, self.generation)

    def capture_typed(self, payload: Payload, related: CachedSnapshot | None) -> CachedSnapshot:
        """Store `payload` with the Python types that replay needs to rebuild it."""
        snapshot = self.capture(payload, tuple, None, related)
        roots = [([name], entry.lost_types) for name, entry in snapshot.values.items()]
        for (index, message), name in product(enumerate(payload[1] or ()), _TYPED_MESSAGE_FIELDS):
            if has_type(message, BaseMessage) and (value := vars(message).get(name)) is not None:
                self._encoder.encode(value)
                roots.append(([index, name], self._encoder.lost_types))
        types = [
            [get_qualified_name(t), *root, *path] for root, parts in roots for t, path in parts
        ]
        if types:
            self._store.snapshots[snapshot.ref].types = self._values.add_record(Value(types))
        return snapshot
