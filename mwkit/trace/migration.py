"""Read format version 1, which has a store in each run, notes as sentences, and fewer facts."""

import ast
import builtins
import functools
import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from mwkit.trace.identifiers import set_identifiers
from mwkit.trace.schema import Note, NoteKind, RecordedException, Trace
from mwkit.trace.store import Ref
from mwkit.trace.traversal import iter_traces, walk_steps

_NOTE_PATTERNS = {
    NoteKind.TEXT_LIMIT: r"Texts over (\S+) characters were cut\.",
    NoteKind.ITEM_LIMIT: r"Values of over (\S+) items were cut\.",
    NoteKind.DEPTH_LIMIT: r"Values nested over (\S+) deep were cut\.",
    NoteKind.STEP_LIMIT: r"Only the first (\S+) steps and events were kept\.",
    NoteKind.UNRECORDED_NODES: r"Some nodes may have run unseen[^:]*: (.*)\. What they changed.*",
    NoteKind.RECORDING_FAILED: r"Recording stopped early, on (.*)\. The run itself went on\..*",
    NoteKind.INCOMPATIBLE_LANGCHAIN: r"mwkit does not fit langchain (.*), so this agent's steps.*",
    NoteKind.BUILT_BEFORE_IMPORT: r"This agent was built before `import mwkit`().*",
    NoteKind.OTHER: r"(.*)",
}


def decode_version_1(text: str) -> list[Trace]:
    runs = msgspec.json.decode(text).get("runs")
    _migrate_notes(runs)
    return msgspec.convert(runs, list[Trace])


class _SourceFacts(NamedTuple):
    identifiers: set[str]
    is_async: bool
    is_self_contained: bool
    """Whether it uses no object or helper from outside, apart from classes and built-ins."""
    sets_content: bool


def add_recorded_facts(root: Trace) -> None:
    """Fill in the facts that version 1 lacks, where a message or a hook's source shows them."""

    def get_facts(trace: Trace, source: Ref | None) -> _SourceFacts | None:
        return None if source is None else _parse_source(trace.store.sources[source].text)

    for trace in iter_traces(root):
        _add_approval_request(trace.raised)
        for hook in (hook for spec in trace.stack for hook in spec.hooks.values()):
            forms = [get_facts(trace, ref) for ref in (hook.sync, hook.async_) if ref is not None]
            if (known := [form for form in forms if form]) and len(known) == len(forms):
                hook.is_stateless = all(form.is_self_contained for form in known)
                hook.is_misnamed = hook.async_ is None and known[0].is_async
                # The file has no helper's source, so assume that a helper reads the prompt.
                assumed = set() if hook.is_stateless else {"system_prompt"}
                set_identifiers(hook, assumed.union(*(form.identifiers for form in known)))
    for trace, step in walk_steps(root):
        if step.hook != "tool":  # Replay repeats a tool's pause, which requires its whole value.
            _add_approval_request(step.raised)
        if (facts := get_facts(trace, step.source)) and facts.sets_content:
            step.edited_message = bool(step.edits)
            requests = [step.request, *(call.request for call in step.calls[:1])]
            prompts = [trace.store.get_field(request, "system_prompt") for request in requests]
            if prompts[0] != prompts[-1] and facts.is_self_contained:
                step.edited_prompt = step.edited_request = "override" not in facts.identifiers


def _add_approval_request(raised: RecordedException | None) -> None:
    if raised and raised.kind == "pause" and raised.message.startswith("approval of "):
        raised.attributes = {"values": [{"action_requests": []}]}  # The actions are unknown.


@functools.lru_cache(maxsize=256)
def _parse_source(text: str) -> _SourceFacts | None:
    function = None
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        function = next(iter(ast.parse(text).body), None)
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    variables = [node for node in nodes if isinstance(node, ast.Name)]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    local_names = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)} - {"self"}
    local_names |= {node.id for node in variables if isinstance(node.ctx, ast.Store)}
    outer_names = {node.id for node in variables} - local_names
    identifiers = outer_names | {node.attr for node in attributes}
    identifiers |= {f"{node.arg}=" for node in nodes if isinstance(node, ast.keyword)}
    unknown_names = outer_names - {"interrupt", *vars(builtins)}
    has_outer_state = any(isinstance(node, ast.Global | ast.Nonlocal) for node in nodes)
    has_outer_state |= any(not re.match("[A-Z][a-z]|AI", name) for name in unknown_names)
    return _SourceFacts(
        identifiers,
        is_async=isinstance(function, ast.AsyncFunctionDef),
        is_self_contained=not has_outer_state and "store" not in identifiers,
        sets_content=any(a.attr == "content" and isinstance(a.ctx, ast.Store) for a in attributes),
    )


def _migrate_notes(nodes: Any) -> None:
    """Convert the notes of the traces in `nodes`, a list of traces, steps or handler calls."""
    for node in nodes if isinstance(nodes, list) else ():
        if isinstance(node, dict):
            if isinstance(node.get("notes"), list):
                node["notes"] = [_parse_note(str(sentence)) for sentence in node["notes"]]
            for field in ("steps", "calls", "inner"):
                _migrate_notes(node.get(field))


def _parse_note(sentence: str) -> Note:
    matches = ((kind, re.fullmatch(p, sentence, re.DOTALL)) for kind, p in _NOTE_PATTERNS.items())
    return next(Note(kind, match[1]) for kind, match in matches if match)
