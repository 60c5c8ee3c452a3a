"""The values that a run recorded. Each is stored once, and steps refer to it by index."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, reduce
from hashlib import blake2b
from itertools import count, filterfalse
from typing import Any

from msgspec import Struct, json

type Json = Any
type Ref = int
"""An index into one of the tables of a `Store`."""

_MAX_CACHED_HISTORIES = 16
_encode_sorted = json.Encoder(order="sorted").encode


def is_json_equal(left: Json, right: Json) -> bool:
    """Compare like `==`, except that 1, 1.0 and True differ."""
    return left is right or (left == right and _encode_sorted(left) == _encode_sorted(right))


class Entry(Struct, omit_defaults=True, weakref=True, dict=True):
    """An immutable object that runs share. Its `__dict__` caches results computed from it."""

    @cached_property
    def digest(self) -> bytes:
        return blake2b(json.encode(self), digest_size=16).digest()


class ToolCall(Struct, omit_defaults=True):
    name: str
    args: Json
    id: str | None = None


class Message(Entry):
    """One version of a message. An edit creates another version with the same `id`."""

    role: str
    """LangChain's message type: human, ai, tool, system or remove."""
    content: Json
    id: str | None = None
    tool_calls: list[ToolCall] = []
    answers: str | None = None
    """A tool message's `tool_call_id`."""
    extra: dict[str, Json] = {}
    """The other fields that are set, such as `name`, `status` and `artifact`."""

    @property
    def text(self) -> str:
        return get_text(self.content)


class History(Struct, omit_defaults=True):
    """A list of messages, as message indexes and `(start, stop)` slices of the history `base`."""

    parts: list[Ref | tuple[int, int]]
    base: Ref | None = None


class Value(Entry):
    """A JSON value. With a `base`, `data` extends that list or string, or updates that dict."""

    data: Json
    base: Ref | None = None
    within: dict[str, Value] = {}
    """For a dict, the entries that extend the base's entries instead of replacing them."""


class Snapshot(Struct, omit_defaults=True):
    """A state, a request or a result at one point in time: a history and named values."""

    kind: str
    """Either "state", "request", "arguments", or a result's type, such as "ModelResponse"."""
    messages: Ref | None = None
    fields: dict[str, Ref] = {}
    types: Ref | None = None
    """A value that lists `[dotted class name, *path]` for each part that JSON cannot represent."""

    @property
    def names(self) -> list[str]:
        """The keys of the state or the update."""
        return [*self.fields] if self.messages is None else ["messages", *self.fields]


class Source(Entry):
    """The source code of one hook."""

    text: str
    file: str
    line: int
    module: str = ""


class Secrets(set[str]):
    """The credentials known to a run. The runs of one conversation share one instance."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        super().__init__(values)
        self.words: set[str] = set()
        """Credentials that are also ordinary words, and so are redacted only after a name."""
        self.reserved_labels: set[str] = set()
        """The labels that the recorded data already contains, as a loaded run's does."""
        self.cached_index: tuple[int, Any] | None = None
        labels = map("[secret {}]".format, count(1))
        unused_labels = filterfalse(self.reserved_labels.__contains__, labels)
        self.labels: dict[str, str] = defaultdict(unused_labels.__next__)
        """By credential. Reading a missing entry assigns the next number."""

    @property
    def version(self) -> int:
        """A number that increases whenever a credential is added."""
        return len(self) + len(self.words)


class Store(Struct, dict=True):
    messages: list[Message] = []
    histories: list[History] = []
    values: list[Value] = []
    snapshots: list[Snapshot] = []
    sources: list[Source] = []

    @cached_property
    def secrets(self) -> Secrets:
        """The values to redact. In memory only: not saved, pickled, compared or shown by `repr`."""
        return Secrets()

    def get_messages(self, snapshot: Ref | None) -> list[Message]:
        history = None if snapshot is None else self.snapshots[snapshot].messages
        return [self.messages[ref] for ref in self.get_history(history)]

    def get_fields(self, snapshot: Ref | None) -> dict[str, Json]:
        fields = {} if snapshot is None else self.snapshots[snapshot].fields
        return {name: self.get_value(ref) for name, ref in fields.items()}

    def get_field(self, snapshot: Ref | None, name: str) -> Json:
        """Return the value called `name` in `snapshot`, or None."""
        ref = None if snapshot is None else self.snapshots[snapshot].fields.get(name)
        return None if ref is None else self.get_value(ref)

    def get_value(self, ref: Ref) -> Json:
        chain = [self.values[ref]]
        while chain[-1].base is not None:
            chain.append(self.values[chain[-1].base])
        return _merge_values(chain[::-1]) if len(chain) > 1 else chain[0].data

    def get_history(self, ref: Ref | None) -> list[Ref]:
        """Return the indexes into `messages` of history `ref`. Do not mutate the list."""
        cache, chain, base, cached = self._history_cache, list[History](), ref, None
        while base is not None and (cached := cache.get(base)) is None:
            chain.append(self.histories[base])
            base = chain[-1].base
        if ref is None or not chain:
            return cached or []
        refs = reduce(_expand_history, reversed(chain), list(cached or ()))
        if len(refs) > 1:
            if len(cache) >= _MAX_CACHED_HISTORIES:
                cache.clear()
            cache[ref] = refs
        return refs

    @cached_property
    def _history_cache(self) -> dict[Ref, list[Ref]]:
        # Callers read a run in order, so the base of the next history is usually cached.
        return {}


def get_text(content: Json) -> str:
    """Return a message's `content` as text. Any other block appears as its type, in brackets."""
    if isinstance(content, list):
        return "".join(map(get_text, content))
    if isinstance(content, dict):
        return str(content.get("text", f"[{content.get('type', 'data')}]"))
    return str(content)


def _merge_values(chain: list[Value]) -> Json:
    """Return the first value of `chain` with each extension applied. store.js mirrors this."""
    data = [value.data for value in chain]
    types = set(map(type, data)) if len(data) > 1 else None
    if types == {str}:
        return "".join(data)
    if types == {list}:
        return [item for items in data for item in items]
    if types != {dict}:
        return data[-1]
    entries: dict[str, list[Value]] = {}
    for value in chain:
        entries |= {key: [Value(item)] for key, item in value.data.items()}
        for key, extension in value.within.items():
            entries.setdefault(key, []).append(extension)
    return {key: _merge_values(entry) for key, entry in entries.items()}


def _expand_history(base: list[Ref], history: History) -> list[Ref]:
    """Return the list that `history` describes. It may be `base`, extended in place."""
    extends_base = history.parts[:1] == [(0, len(base))]
    refs = base if extends_base else []
    for part in history.parts[extends_base:]:
        refs += base[slice(*part)] if isinstance(part, tuple) else (part,)
    return refs
