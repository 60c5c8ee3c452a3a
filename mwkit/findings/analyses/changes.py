"""What each hook changed in a model request or in a list of messages."""

import functools
from typing import NamedTuple

from mwkit.findings.trace_index import TraceIndex, cache_on_index
from mwkit.trace import NODE_HOOKS, HandlerCall, Json, Ref, Step
from mwkit.trace.store import get_text


class RequestChange(NamedTuple):
    """A `handler` call whose model request differs from the one that its hook received."""

    step: Step
    call: HandlerCall
    fields: dict[str, tuple[Json, Json]]
    """The old and the new value of each field that differs. Equal changes share one tuple."""
    outer: tuple[RequestChange, ...]
    """The changes that outer layers had made to this request, outermost first."""

    @property
    def is_retry(self) -> bool:
        return self.call is not self.step.calls[0]


@cache_on_index
def find_request_changes(index: TraceIndex) -> list[RequestChange]:
    store, changes = index.store, []

    @functools.cache  # A hook usually makes the same change in every round.
    def get_pair(*refs: Ref | None) -> tuple[Json, Json] | None:
        old, new = (None if ref is None else store.get_value(ref) for ref in refs)
        return (old, new) if old != new else None

    def compare_fields(before: Ref, after: Ref) -> dict[str, tuple[Json, Json]]:
        old, new = store.snapshots[before].fields, store.snapshots[after].fields
        fields = {}
        for name in old | new:
            old_ref, new_ref = old.get(name), new.get(name)
            if old_ref != new_ref and (pair := get_pair(old_ref, new_ref)):
                fields[name] = pair
        return fields

    def visit_step(step: Step, outer: tuple[RequestChange, ...]) -> None:
        for call in step.calls:
            chain = outer
            if step.request is not None and call.request != step.request:
                chain = (
                    *outer,
                    RequestChange(step, call, compare_fields(step.request, call.request), outer),
                )
                changes.append(chain[-1])
            for inner in call.steps:
                visit_step(inner, chain)

    for step in index.top_steps:
        if step.hook == "wrap_model_call":
            visit_step(step, ())
    return changes


@cache_on_index
def find_message_changes(index: TraceIndex) -> list[tuple[Step, Ref | None, Ref | None]]:
    """Return each hook that changed a state, request or result's messages, with both snapshots."""
    changes: list[tuple[Step, Ref | None, Ref | None]] = [
        (change.step, change.step.request, change.call.request)
        for change in find_request_changes(index)
    ]
    for step in index.modifying_steps:
        if step.hook in NODE_HOOKS and step.after is not None:
            changes.append((step, step.state, step.after))
        elif step.calls:
            changes.append((step, step.calls[-1].result, step.result))
    return [change for change in changes if not index.histories.is_same(*change[1:])]


def get_content_text(content: Json) -> str:
    """Return the text of message or prompt `content`, without the blocks that are not text."""
    if isinstance(content, list):
        content = [block for block in content if not isinstance(block, dict) or "text" in block]
    return content if isinstance(content, str) else get_text(content or "")


def get_cached_blocks(prompt: Json) -> list[Json]:
    """Return the blocks of `prompt` up to its last `cache_control` marker."""
    blocks = list(prompt) if isinstance(prompt, list) else []
    while blocks and not (isinstance(blocks[-1], dict) and blocks[-1].get("cache_control")):
        blocks.pop()
    return blocks
