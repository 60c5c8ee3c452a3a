"""Convert arbitrary Python values to JSON data of bounded size."""

import math
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from hashlib import blake2b
from itertools import islice
from typing import Any

from langchain_core.runnables import Runnable
from pydantic import BaseModel, SecretBytes, SecretStr

from mwkit.instrumentation.object_fields import get_public_fields, is_data_type
from mwkit.trace import Json, Note, NoteKind, Trace

MAX_TEXT_LENGTH = 10_000_000
MAX_ITEMS = 50_000
MAX_DEPTH = 24

_MAX_SECRET_LENGTH = 10_000
_STRING_TYPE = frozenset({str})
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{1,16}(?=[^<\n]{0,200}>)")
_SURROGATE = re.compile("[\ud800-\udfff]")

type _Path = tuple[str | int, ...]


@dataclass
class DataOnly:
    """Encode only the plain data in `value`: even `repr` may do I/O on a client or a proxy."""

    value: object


def replace_surrogates(text: str) -> str:
    """Return `text` with U+FFFD for each lone surrogate, which UTF-8 cannot encode."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


class JsonEncoder:
    """Encode one run's values, unredacted. Secrets and exceeded limits are reported to `trace`."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.lost_types: list[tuple[type, _Path]] = []
        """The parts of the last encoded value that are not plain JSON, outermost first."""
        self._ancestor_ids: set[int] = set()
        self._is_data_only, self._remaining_items = False, 0

    def encode(self, value: object) -> Json:
        self._is_data_only, self._remaining_items = type(value) is DataOnly, MAX_ITEMS
        self.lost_types = []
        return self._encode_value(value.value if type(value) is DataOnly else value, ())

    def encode_text(self, text: str) -> str:
        return replace_surrogates(text if len(text) <= MAX_TEXT_LENGTH else self._truncate(text))

    def format_value(self, value: object, formatter: Callable[[object], str] = repr) -> str:
        """Return `formatter(value)` without memory addresses, which differ between runs."""
        try:
            return self.encode_text(_MEMORY_ADDRESS.sub("", formatter(value)))
        except Exception:
            return f"<{type(value).__name__} that cannot be printed>"

    def encode_keys(self, keys: Collection[Any]) -> Collection[str]:
        """Return a distinct name for each key. A name that is already used gets a " #2" suffix."""
        used = {key for key in keys if type(key) is str and key.isascii()}
        if len(used) == len(keys):
            return keys
        names, suffixes = [], Counter[str]()
        for key in keys:
            name = key
            if type(key) is not str or not key.isascii():
                name = stem = self.encode_text(key) if type(key) is str else self.format_value(key)
                while name in used:
                    suffixes[stem] += 1
                    name = f"{stem} #{suffixes[stem] + 1}"
                used.add(name)
            names.append(name)
        return names

    def _encode_value(self, value: Any, path: _Path) -> Json:
        self._remaining_items -= 1
        kind = type(value)
        if kind is str:
            return self.encode_text(value)
        is_number = (kind is int and abs(value) < 2**63) or (kind is float and math.isfinite(value))
        if is_number or value is None or kind is bool:
            return value
        if (kind is dict or kind is list) and not value:
            return kind()
        if not (kind is list or (kind is dict and _STRING_TYPE.issuperset(map(type, value)))):
            self.lost_types.append((kind, path))
        if self._is_data_only and not is_data_type(kind):
            return f"<{kind.__name__}>"
        if id(value) in self._ancestor_ids:
            return "[itself]"
        if len(path) >= MAX_DEPTH:
            self._add_note(NoteKind.DEPTH_LIMIT, MAX_DEPTH)
            return "[deeper values left out]"
        self._ancestor_ids.add(id(value))
        try:
            return self._encode_object(value, path)
        except Exception:
            return f"<{kind.__name__} that cannot be copied>"
        finally:
            self._ancestor_ids.discard(id(value))

    def _encode_object(self, value: Any, path: _Path) -> Json:
        match value:
            case dict():
                entries = dict(islice(dict.items(value), MAX_ITEMS))
                pairs = zip(self.encode_keys(entries), entries.values(), strict=True)
                return self._encode_entries(pairs, len(value), path)
            case tuple() if hasattr(value, "_fields"):
                return self._encode_object(dict(zip(value._fields, value, strict=True)), path)
            case list() | tuple() | deque():
                return list(self._encode_entries(enumerate(value), len(value), path).values())
            case set() | frozenset():
                return self._encode_set(value, path)
            case str():
                return self.encode_text(str.__str__(value))
            case bytes() | bytearray():
                return f"<{len(value):,} bytes, digest {blake2b(value, digest_size=6).hexdigest()}>"
            case SecretStr() | SecretBytes():
                raw = value.get_secret_value()
                secret = self.encode_text(raw if isinstance(raw, str) else raw.decode("latin-1"))
                self.trace.store.secrets.add(secret)
                return secret
            case Runnable():
                return f"<{type(value).__name__}>"
        if (fields := get_public_fields(value)) is None:
            return self.format_value(value)
        if self._is_data_only and isinstance(value, BaseModel):
            hidden = {name for name, field in type(value).model_fields.items() if not field.repr}
            fields = {name: item for name, item in fields.items() if name not in hidden}
        return {"__class__": type(value).__name__, **self._encode_object(fields, path)}

    def _encode_set(self, value: Any, path: _Path) -> list[Json]:
        """Sort the items by their encoding, so that equal sets of different runs are equal."""
        start, depth = len(self.lost_types), len(path)
        items = self._encode_entries(enumerate(value), len(value), path)
        indexes = {old: new for new, old in enumerate(sorted(items, key=lambda i: str(items[i])))}
        self.lost_types[start:] = [
            (kind, (*path, indexes[old_path[depth]], *old_path[depth + 1 :]))
            for kind, old_path in self.lost_types[start:]
        ]
        return [items[index] for index in indexes]

    def _encode_entries(self, entries: Iterable[Any], count: int, path: _Path) -> dict[Any, Json]:
        """Encode the `count` (key, item) pairs of `entries`, until `MAX_ITEMS` is reached."""
        encoded: dict[Any, Json] = {}
        for key, item in entries:
            if self._remaining_items <= 0:
                self._add_note(NoteKind.ITEM_LIMIT, MAX_ITEMS)
                return encoded | {"…": f"[{count - len(encoded):,} more items left out]"}
            encoded[key] = self._encode_value(item, (*path, key))
        return encoded

    def _truncate(self, text: str) -> str:
        """Truncate `text` without splitting a credential, since redaction would miss a fragment."""
        self._add_note(NoteKind.TEXT_LIMIT, MAX_TEXT_LENGTH)
        start = MAX_TEXT_LENGTH - _MAX_SECRET_LENGTH
        boundaries = (text.rfind(separator, start, MAX_TEXT_LENGTH) for separator in '\n, "')
        end = next((index for index in boundaries if index >= 0), MAX_TEXT_LENGTH)
        for secret in self.trace.store.secrets:
            if (index := text.find(secret, end - len(secret) + 1, end + len(secret) - 1)) >= 0:
                end = index
        return f"{text[:end]}… [{len(text) - end:,} more characters left out]"

    def _add_note(self, kind: NoteKind, limit: int) -> None:
        if not self.trace.has_note(kind):
            self.trace.notes.append(Note(kind, f"{limit:,}"))
