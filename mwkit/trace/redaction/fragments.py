"""Texts that are stored in fragments: streamed events, and values that grew by appending."""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

from mwkit.trace.redaction.patterns import Span, detect_credentials
from mwkit.trace.redaction.search import SecretIndex
from mwkit.trace.store import Value

type Replacements = list[tuple[Span, str]]
type _Path = tuple[object, ...]

_starts_with_word = re.compile(r"[A-Za-z][a-z]{1,15}(?![\w+/=-])").match


def join_fragments(items: list[Any]) -> list[str]:
    """Return each text that has several fragments in `items`: a step's events, or `values`."""
    return ["".join(text) for text, index in _locate_fragments(items, None) if index == 1]


def replace_across_fragments[T](
    items: list[T], find_replacements: Callable[[str], Replacements], known: SecretIndex
) -> list[T]:
    """Return `items` with each replacement in the fragment where its span starts."""
    locations, is_changed = _locate_fragments(items, known), False
    for fragments in (text for text, index in locations if index == 1):
        if replacements := find_replacements(text := "".join(fragments)):
            characters, is_changed = list(text), True
            for (start, end), replacement in replacements:
                characters[start:end] = [replacement, *[""] * (end - start - 1)]
            offsets = pairwise(accumulate(map(len, fragments), initial=0))
            fragments[:] = ["".join(characters[start:end]) for start, end in offsets]
    replaced = (text[index] for text, index in locations)
    return _map_items(items, lambda *_: next(replaced)) if is_changed else items


def _locate_fragments(items: list[Any], known: SecretIndex | None) -> list[tuple[list[str], int]]:
    """Return, for each string in `items`, the fragments of its text and its index in them."""
    texts: dict[_Path, list[str]] = {}
    locations = []

    def add_fragment(fragment: str, path: _Path, is_continuation: bool) -> str:
        text = texts.get(path, []) if is_continuation else []
        if text and not isinstance(items[0], Value) and _is_boundary(text[-1], fragment, known):
            text = []
        texts[path] = text
        locations.append((text, len(text)))
        text.append(fragment)
        return fragment

    _map_items(items, add_fragment)
    return locations


def _is_boundary(previous: str, event: str, known: SecretIndex | None) -> bool:
    """Return whether `previous` ends in a key, and `event` starts with a word that is not in it."""
    offset, spans = len(previous), detect_credentials(previous) if _starts_with_word(event) else []
    if not any(end == offset and end - start >= 16 for start, end in spans):
        return False
    return not (known and any(start < offset < end for start, end in known.find(previous + event)))


def _map_items(items: list[Any], function: Callable[[str, _Path, bool], str]) -> list[Any]:
    roots: dict[int, int] = {}  # All events have one root; a value's is the first of its chain.
    for index, item in enumerate(items):
        if (base := item.base if isinstance(item, Value) else 0) is not None:
            roots[index] = roots.setdefault(base, base)

    def map_strings(data: Any, path: _Path, is_continuation: bool) -> Any:
        if isinstance(data, dict):
            return {k: map_strings(item, (*path, k), is_continuation) for k, item in data.items()}
        if isinstance(data, list) and is_continuation:  # For example, a chunk's content blocks.
            return [map_strings(item, (*path, i), True) for i, item in enumerate(data)]
        if isinstance(data, Value):  # A dict's entries replace the base's; `within` extends them.
            own = map_strings(data.data, path, isinstance(data.data, str))
            return Value(own, data.base, map_strings(data.within, path, True))
        return function(data, path, is_continuation) if isinstance(data, str) else data

    return [
        map_strings(item, (roots[i],), True) if i in roots else item for i, item in enumerate(items)
    ]
