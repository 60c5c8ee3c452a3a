"""Serialize views as JSON for the browser. static/types.d.ts declares the same fields."""

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

from msgspec import Raw, Struct, json, structs
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from mwkit.trace import Message, Store, Trace
from mwkit.trace.blame import ChangeLog
from mwkit.trace.profile import profile_trace
from mwkit.trace.prompts import attribute_prompts
from mwkit.views.formatting import format_message, shorten_text
from mwkit.views.layout import hide_idle_hooks
from mwkit.views.predict_mode import build_questions
from mwkit.views.query_results import Profile, describe_location
from mwkit.views.summary import get_initial_state
from mwkit.views.view import View

# A run past either limit opens with changes only.
_MAX_MIDDLEWARES = 10
_MAX_IDLE_MARKERS = 200
_MAX_QUERY_LENGTH = 200


def serialize_views(views: Sequence[View]) -> bytes:
    """Return the data of the timeline viewer."""
    payloads = []
    for view in views:
        trace, changes = view.traces[0], hide_idle_hooks(view)
        is_long = len(view.markers) - len(changes.markers) > _MAX_IDLE_MARKERS
        viewer_fields = {
            "questions": _pack_rows(build_questions(view), "frame", "answer"),
            "changesOnly": _convert_layout(changes) if changes.omission else None,
            "isLarge": is_long or len(trace.stack) > _MAX_MIDDLEWARES,
        }
        payloads.append(build_payload(view) | _build_query_payload(trace) | viewer_fields)
    return json.encode(payloads)


def build_payload(view: View) -> dict[str, Any]:
    """Return the data that a diagram and its inspector need."""
    return _convert_layout(view) | {
        "title": view.title,
        "model": view.model,
        "notes": view.notes,
        "initialState": get_initial_state(view.traces[0]),
        "findings": [{**vars(finding), "location": finding.location} for finding in view.findings],
        "stores": [_convert_store(trace.store) for trace in view.traces],
    }


def _convert_layout(view: View) -> dict[str, Any]:
    layout = {
        name: getattr(view, name) for name in ("lanes", "bands", "folds", "width", "omission")
    }
    layout["markers"] = _pack_rows(view.markers, "step", "frame", "x0", "x1", "ms")
    return layout | {"frames": _pack_rows(view.frames, "marker", "x", "state")}


def _pack_rows(rows: Sequence[Struct], *keys: str) -> tuple[object, ...]:
    """Split `rows` into the values of `keys` and shared templates, for a far smaller page."""
    get_values, blanks = attrgetter(*keys), dict.fromkeys(keys)
    templates, packed = dict[bytes, int](), []
    for row in rows:
        template = json.encode(structs.replace(row, **blanks))
        packed.append((templates.setdefault(template, len(templates)), *get_values(row)))
    return keys, list(map(Raw, templates)), packed


def _convert_store(store: Store) -> dict[str, Any]:
    return {
        "snapshots": store.snapshots,
        "histories": store.histories,
        "values": json.encode(store.values).decode(),
        "messages": [(m.role, format_message(m), _encode_metadata(m)) for m in store.messages],
        "sources": [
            (source.file, source.line, _highlight_code(source.text)) for source in store.sources
        ],
    }


def _encode_metadata(message: Message) -> str | None:
    blocks = {} if isinstance(message.content, str) else {"content": message.content}
    metadata = blocks | message.extra
    return json.encode(metadata).decode() if metadata else None


@lru_cache(maxsize=512)
def _highlight_code(code: str) -> str:
    """Return `code` as escaped HTML, in which each token is a span within one line."""
    return code and highlight(code, PythonLexer(), HtmlFormatter(nowrap=True, classprefix="mw-py-"))


def _build_query_payload(trace: Trace) -> dict[str, Any]:
    """Return the run's text changes, prompts and profile. Each text is an index into "texts"."""
    log, texts = ChangeLog(trace), dict[str, int]()

    def intern_texts(values: list[str]) -> list[int]:
        return [texts.setdefault(value, len(texts)) for value in values]

    changes, prompts = [], {}
    for step, event, kind, location, *sides in log.changes:
        before, after = map(intern_texts, _elide_shared_text(*sides))
        index, where = log.step_indexes.get(id(step)), describe_location(location)
        changes.append((index, event, kind == "input", where, before, after))
    for step_id, parts in attribute_prompts(trace).items():
        prompts[log.step_indexes[step_id]] = [
            (shorten_text(author or "the agent"), *intern_texts([text])) for text, author in parts
        ]
    return {
        "stepCount": len(log.steps),
        "textChanges": changes,
        "prompts": prompts,
        "texts": list(texts),
        "maxQueryLength": _MAX_QUERY_LENGTH,
        "profile": Profile(profile_trace(trace, log)).build_table(),
    }


def _elide_shared_text(before: list[str], after: list[str]) -> tuple[list[str], list[str]]:
    """Cut the middle out of a text that was only extended, so that the page stays linear."""
    match before, after:
        case [old], [new] if len(old) > 2 * _MAX_QUERY_LENGTH and old in new:
            elided = f"{old[:_MAX_QUERY_LENGTH]}\0{old[-_MAX_QUERY_LENGTH:]}"
            return [elided], [new.replace(old, elided, 1)]
    return before, after
