"""Share equal messages and values between runs, for as long as a run references them."""

from collections.abc import Hashable
from hashlib import blake2b
from typing import Any
from weakref import WeakValueDictionary

from msgspec import Struct, json

_records: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


def compute_digest(record: Struct) -> bytes:
    return blake2b(json.encode(record), digest_size=16).digest()


def intern_record[T](key: Hashable, record: T) -> T:
    """Return the record that another live run interned under `key`, or else intern `record`."""
    shared: T = _records.setdefault(key, record)
    return shared if shared == record else record  # A user may have modified the shared record.
