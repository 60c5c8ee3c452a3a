"""Reduce a request to a key that is equal for matching requests."""

import re
from collections.abc import Callable
from functools import cached_property

import msgspec

from mwkit.trace import SECRET_LABEL, Json, Message, Ref, Store, redact_json
from mwkit.trace.volatile_fields import encode_stable, remove_ids

type RequestKey = tuple[str, ...]
"""The JSON text of each field and of each message."""

_SENT_FIELDS = re.compile("role|content|name|status|additional_kwargs|(invalid_)?tool_calls")


class RequestMatcher:
    def __init__(self, normalize: Callable[[str], str] | None) -> None:
        self.ignored_fields: set[str] = set()
        self._normalize = normalize
        self._message_texts: dict[bytes, str] = {}
        self._recorded_texts: dict[str, str] = {}
        """The recorded text that each text matches."""

    def add_recorded(self, request: Ref | None, store: Store, redacted: Store) -> RequestKey:
        """Return the key of a recorded request. Its form in `redacted` gets the same key."""
        texts = self._format_request(request, store)
        key = tuple(map(self._recorded_texts.setdefault, texts, texts, strict=True))
        if (store.messages, store.values) != (redacted.messages, redacted.values):
            for pair in zip(self._format_request(request, redacted), key, strict=True):
                self._recorded_texts.setdefault(*pair)
        return key

    def get_key(self, request: Ref | None, store: Store) -> RequestKey:
        """Return the key of a live request."""
        texts, known = self._format_request(request, store), self._recorded_texts
        return tuple([known.get(text) or self._match_templates(text, store) for text in texts])

    def format_part(self, part: Message | Json, field_name: str = "") -> str:
        """Return the text by which a message or a field is compared."""
        if isinstance(part, Message):
            part = {k: v for k, v in remove_ids(part).items() if v and _SENT_FIELDS.fullmatch(k)}
        elif field_name == "input":  # A decision model's state can contain messages and tool calls.
            part = remove_ids(part)
        return encode_stable(_map_strings(part, self._normalize) if self._normalize else part)

    def _format_request(self, request: Ref | None, store: Store) -> list[str]:
        fields, cache = store.get_fields(request), self._message_texts
        names = sorted(fields.keys() - self.ignored_fields)
        return [self.format_part({name: fields[name]}, name) for name in names] + [
            cache.get(message.digest) or cache.setdefault(message.digest, self.format_part(message))
            for message in store.get_messages(request)
        ]

    @cached_property
    def _templates(self) -> dict[str, re.Pattern[str]]:
        texts = filter(SECRET_LABEL.search, dict.fromkeys(self._recorded_texts.values()))
        return {text: _compile_template(text) for text in texts}

    def _match_templates(self, text: str, store: Store) -> str:
        """Return the recorded text that has labels in place of the credentials in `text`."""
        forms = [text]
        if self._templates:  # A template cannot match a credential with spaces or quotes.
            forms.append(encode_stable(redact_json(msgspec.json.decode(text), store.secrets)))
        matches = (t for t, template in self._templates.items() if any(map(template.match, forms)))
        return self._recorded_texts.setdefault(text, next(matches, text))


def is_match(recorded_text: str, live_text: str) -> bool:
    """Return whether two results of `format_part` are equal, apart from redacted values."""
    return recorded_text == live_text or bool(_compile_template(recorded_text).match(live_text))


def _compile_template(text: str) -> re.Pattern[str]:
    """Return a pattern for `text` in which each secret label matches a label or one word."""
    first, *rest = map(re.escape, SECRET_LABEL.split(text))
    # Atomic groups keep the match linear, however many labels there are.
    groups = (rf'(?>(?:{SECRET_LABEL.pattern}|[^\s"\\]+?){literal})' for literal in rest)
    return re.compile("".join([first, *groups, r"\Z"]))


def _map_strings(data: Json, function: Callable[[str], str]) -> Json:
    if isinstance(data, dict):
        return {key: _map_strings(item, function) for key, item in data.items()}
    if isinstance(data, list):
        return [_map_strings(item, function) for item in data]
    return function(data) if isinstance(data, str) else data
