"""Format version 2: records of runs whose stores refer to shared pools. See docs/format.md."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, json

from mwkit.trace.schema import Trace
from mwkit.trace.store import History, Message, Ref, Secrets, Snapshot, Source, Store, Value
from mwkit.trace.traversal import iter_traces, map_stores

FORMAT = "mwkit-runs"
VERSION = 2
MAX_REFERENCES = 100_000_000
"""In one file, with every range expanded. It bounds the memory that loading takes."""

_POOLS = ("messages", "values", "sources")


class _Range(Struct):
    start: int
    stop: int


class _PackedHistory(Struct, omit_defaults=True):
    parts: list[Ref | _Range | tuple[int, int]]
    base: Ref | None = None


class _PackedStore(Struct):
    histories: list[_PackedHistory]
    snapshots: list[Snapshot]
    messages: list[Ref | _Range]
    values: list[Ref | _Range]
    sources: list[Ref | _Range]


class _Record(Struct):
    """A `.json` file, or one line of a `.jsonl` file. Its pools extend those of earlier lines."""

    format: str
    version: int
    runs: list[Trace]
    stores: list[_PackedStore] = []
    """One for each run and each sub-agent's run, in the order of `iter_traces`."""
    messages: list[Message] = []
    values: list[Value] = []
    sources: list[Source] = []


class Encoder:
    """Encode the records of one file. Only a digest of each pooled entry is retained."""

    def __init__(self) -> None:
        self.reference_count = 0
        self._indexes: dict[str, dict[bytes, Ref]] = {pool: {} for pool in _POOLS}

    def encode(self, traces: Sequence[Trace]) -> bytes:
        record = _Record(FORMAT, VERSION, [map_stores(trace, lambda _: {}) for trace in traces])
        for store in (trace.store for root in traces for trace in iter_traces(root)):
            tables = {pool: self._pool_entries(store, pool, record) for pool in _POOLS}
            histories = [_PackedHistory(self._pack(h.parts), h.base) for h in store.histories]
            record.stores.append(_PackedStore(histories, store.snapshots, **tables))
        return json.encode(record) + b"\n"

    def _pool_entries(self, store: Store, pool: str, record: _Record) -> list[Any]:
        """Add the new entries of one table of `store` to `record`, and return all their indexes."""
        indexes, entries = self._indexes[pool], getattr(store, pool)
        for entry in entries:
            if entry.digest not in indexes:
                indexes[entry.digest] = len(indexes)
                getattr(record, pool).append(entry)
        return self._pack([indexes[entry.digest] for entry in entries])

    def _pack(self, parts: Sequence[Any]) -> list[Any]:
        """Replace each run of three or more consecutive indexes with a range."""
        self.reference_count += len(parts)
        packed: list[Any] = []
        for part in parts:
            if packed and type(packed[-1]) is _Range and packed[-1].stop == part:
                packed[-1].stop += 1
            elif type(part) is int and packed[-2:] == [part - 2, part - 1]:
                packed[-2:] = [_Range(part - 2, part + 1)]
            else:
                packed.append(part)
        return packed


class Decoder:
    """Decode the records of one file, in order. Raise `ValueError` for an invalid reference."""

    def __init__(self) -> None:
        self._pools: dict[str, list[Any]] = {pool: [] for pool in _POOLS}
        self._integers: list[int] = []  # Shared by all histories, which saves most of their memory.
        self._reference_count = 0
        self._secrets: dict[str, Secrets] = {}

    def decode(self, text: str) -> list[Trace]:
        record = json.decode(text, type=_Record)
        for pool, entries in self._pools.items():
            entries += getattr(record, pool)
        traces = [trace for root in record.runs for trace in iter_traces(root)]
        if len(traces) != len(record.stores):
            raise ValueError(f"it has {len(record.stores)} stores for {len(traces)} runs")
        for trace, packed in zip(traces, record.stores, strict=True):
            tables = {p: self._unpack(getattr(packed, p), self._pools[p]) for p in _POOLS}
            trace.store = store = Store(snapshots=packed.snapshots, **tables)
            self._integers += range(len(self._integers), len(store.messages))
            for history in packed.histories:
                parts = self._unpack(history.parts, self._integers)
                store.histories.append(History(parts, history.base))
            store.secrets = self._secrets.setdefault(trace.conversation or trace.id, store.secrets)
        return record.runs

    def _unpack(self, parts: list[Any], entries: list[Any]) -> list[Any]:
        unpacked: list[Any] = []
        for part in parts:
            if isinstance(part, tuple):
                unpacked.append(part)
                continue
            start, stop = (part, part + 1) if isinstance(part, int) else (part.start, part.stop)
            if not 0 <= start < stop <= len(entries):
                raise ValueError(f"it refers to entries {start} to {stop} of {len(entries)}")
            self._reference_count += stop - start
            if self._reference_count > MAX_REFERENCES:
                raise ValueError(f"it has over {MAX_REFERENCES:,} references")
            unpacked += entries[start:stop]
        return unpacked
