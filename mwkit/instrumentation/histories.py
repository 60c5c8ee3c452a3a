"""Store each version of a message once, and each list of messages as a delta of an earlier one."""

from collections import Counter, deque
from operator import attrgetter
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from msgspec.structs import replace

from mwkit.instrumentation.fingerprint import (
    CacheEntry,
    compute_fingerprint,
    has_identical_items,
    matches_fingerprint,
)
from mwkit.instrumentation.interning import compute_digest, intern_record
from mwkit.instrumentation.json_encoder import JsonEncoder
from mwkit.instrumentation.object_fields import has_type
from mwkit.trace import History, Message, Ref, ToolCall

_MIN_DELTA_LENGTH = 4
_LARGE_DELTA_PARTS = 8
_DEFAULTS: dict[str, object] = {
    "additional_kwargs": {},
    "response_metadata": {},
    "invalid_tool_calls": [],
    "tool_call_chunks": [],
    "status": "success",
}
_get_fields, _get_custom_fields = attrgetter("__dict__"), attrgetter("__pydantic_extra__")


class HistoryWriter:
    def __init__(self, encoder: JsonEncoder) -> None:
        self._encoder, self._store = encoder, encoder.trace.store
        self._latest_versions: dict[str, tuple[object, Ref]] = {}
        """By message id: the fingerprint and the ref of the version that was written last."""
        self._message_refs: dict[tuple[bytes, str | None], Ref] = {}
        self._repeated_refs: set[Ref] = set()
        self._large_deltas: deque[tuple[Ref, list[Ref]]] = deque(maxlen=4)

    def write(self, messages: list[Any], base: CacheEntry | None, generation: int) -> CacheEntry:
        """Store `messages`, or return `base` if they match it."""
        ref = len(self._store.histories)
        if base and _starts_with(messages, base, generation):
            if len(messages) == (length := len(base.source)):
                return base
            fingerprints, refs = self._write_messages(messages[length:])
            self._store.histories.append(History([(0, length), *refs], base.ref))
            fingerprints, refs = base.fingerprint + fingerprints, base.data + refs
        else:
            fingerprints, refs = self._write_messages(messages)
            if base and refs == base.data:
                ref = base.ref
            else:
                self._store.histories.append(self._compute_smallest_delta(refs, base))
        return CacheEntry(ref, refs, fingerprints, list(messages), generation)

    def _compute_smallest_delta(self, refs: list[Ref], base: CacheEntry | None) -> History:
        if base is None or len(refs) < _MIN_DELTA_LENGTH:
            return History([*refs])
        deltas = [_compute_delta(refs, base.ref, base.data)]
        if len(deltas[0].parts) >= _LARGE_DELTA_PARTS:
            # A hook that rewrites many messages usually rewrote them in the previous request too.
            deltas += [_compute_delta(refs, *earlier) for earlier in self._large_deltas]
            self._large_deltas.append((len(self._store.histories), refs))
        return min(deltas, key=lambda delta: len(delta.parts))

    def _write_messages(self, messages: list[Any]) -> tuple[list[object], list[Ref]]:
        """Store `messages`, and return their fingerprints and their refs."""
        versions = [self._write_message(message) for message in messages]
        refs = [ref for _, ref in versions]
        if len(set(refs)) < len(refs):
            self._repeated_refs.update(ref for ref, count in Counter(refs).items() if count > 1)
        return [fingerprint for fingerprint, _ in versions], refs

    def _write_message(self, message: Any) -> tuple[object, Ref]:
        fields = _read_message(message)
        if fields is message:
            return compute_fingerprint(message), self._add_message(self._encode_shorthand(message))
        message_id = str(fields.get("id"))
        version = self._latest_versions.get(message_id)
        if not version or not matches_fingerprint(version[0], fields):
            version = compute_fingerprint(fields), self._add_message(self._encode_message(fields))
            if fields.get("id") is not None:
                self._latest_versions[message_id] = version
        return version

    def _add_message(self, message: Message) -> Ref:
        digest = compute_digest(replace(message, id=None))
        if (key := (digest, message.id)) not in self._message_refs:
            # The reducer assigns an id to a new message. That is not an edit, so the id is added
            # to the stored message, unless that one represents several messages of a list.
            ref = self._message_refs.pop((digest, None), None)
            if ref is None or ref in self._repeated_refs:
                ref = len(self._store.messages)
                self._store.messages.append(message)
            self._store.messages[ref], self._message_refs[key] = intern_record(key, message), ref
        return self._message_refs[key]

    def _encode_shorthand(self, shorthand: Any) -> Message:
        try:
            return self._encode_message(_read_message(convert_to_messages([shorthand])[0]))
        except Exception:
            return Message("invalid", self._encoder.encode(shorthand))

    def _encode_message(self, message_fields: dict[str, Any]) -> Message:
        fields, encode = dict(message_fields), self._encoder.encode
        return Message(
            role=str(fields.pop("type", None)),
            content=encode(fields.pop("content", None)),
            id=self._encode_id(fields.pop("id", None)),
            tool_calls=[self._encode_call(call) for call in fields.pop("tool_calls", None) or ()],
            answers=self._encode_id(fields.pop("tool_call_id", None)),
            extra={
                name: encode(value)
                for name, value in fields.items()
                if value is not None and not matches_fingerprint(_DEFAULTS.get(name), value)
            },
        )

    def _encode_call(self, call: object) -> ToolCall:
        fields = call if isinstance(call, dict) else {"args": call}
        name, call_id = self._encode_id(fields.get("name")), self._encode_id(fields.get("id"))
        return ToolCall(name or "", self._encoder.encode(fields.get("args")), call_id)

    def _encode_id(self, value: object) -> str | None:
        return None if value is None else self._encoder.encode_text(str(value))


def _starts_with(messages: list[Any], base: CacheEntry, generation: int) -> bool:
    """Return whether `messages` starts with the history `base`, which is then up to date."""
    if len(messages) < len(base.source):
        return False
    prefix = messages[: len(base.source)]
    if base.generation != generation or not has_identical_items(base.source, prefix):
        if not matches_fingerprint(base.fingerprint, _read_messages(prefix)):
            return False
        base.source, base.generation = prefix, generation
    return True


def has_edited_message(history: CacheEntry) -> bool:
    """Return whether one of the message objects that `history` captured has changed since."""
    return not matches_fingerprint(history.fingerprint, _read_messages(history.source))


def _read_message(message: Any) -> Any:
    """Return the fields of `message`. A shorthand (a string, tuple or dict) is returned as is."""
    if not has_type(message, BaseMessage):
        return message
    custom_fields = message.__pydantic_extra__
    return message.__dict__ | custom_fields if custom_fields else message.__dict__


def _read_messages(messages: list[object]) -> list[object]:
    """Apply `_read_message` to `messages`, in C if none is a shorthand or has custom fields."""
    try:
        if not any(map(_get_custom_fields, messages)):
            return list(map(_get_fields, messages))
    except AttributeError:
        pass
    return list(map(_read_message, messages))


def _compute_delta(refs: list[Ref], base_ref: Ref, base_refs: list[Ref]) -> History:
    base_indexes = {ref: index for index, ref in enumerate(base_refs)}
    parts: list[Ref | tuple[int, int]] = []
    for ref in refs:
        if (index := base_indexes.get(ref)) is None:
            parts.append(ref)
        elif parts and isinstance(last := parts[-1], tuple) and last[1] == index:
            parts[-1] = (last[0], index + 1)
        else:
            parts.append((index, index + 1))
    return History(parts, base_ref)
