"""A layer undid a cache marker, or an outer layer's fallback model, settings or messages."""

from mwkit.findings.analyses.changes import (
    RequestChange,
    find_request_changes,
    get_cached_blocks,
    get_content_text,
)
from mwkit.findings.shared_fixes import (
    APPEND_EXAMPLE,
    APPEND_NEW_TEXT_EDITS,
    MESSAGES_ENTRY,
    PROMPT_PATTERNS,
    format_order,
)
from mwkit.findings.text import is_derived_text
from mwkit.findings.trace_index import TraceIndex, iter_leaf_steps
from mwkit.findings.violation import Fix, Violation, Violations

_SETTINGS_FIX = Fix(
    "Add to the settings that the hook is given.",
    "return handler(request.override(model_settings=request.model_settings | settings))",
    {"model_settings=(.*)": r"model_settings=request.model_settings | (\1)"},
)
_MESSAGES_FIX = Fix(
    "Start from the request's messages, not the state's.",
    "messages = request.messages",
    {r"request\.state(\['messages'\]|\.get\('messages'.*\))": "request.messages"},
)


def find_violations(index: TraceIndex) -> Violations:
    for change in find_request_changes(index):
        if change.is_retry:  # Another request for a retry is a deliberate choice.
            continue
        old, new = change.fields.get("system_prompt", (None, None))
        # Removing only the marker, or switching the model too, adapts the request to a provider.
        if get_cached_blocks(old) and not get_cached_blocks(new) and "model" not in change.fields:
            old_text, new_text = get_content_text(old), get_content_text(new)
            if old_text != new_text and is_derived_text(old_text, new_text):
                message = (
                    "It rebuilt the system message from its text, which dropped the "
                    "`cache_control` marker. The prompt is billed in full on every request."
                )
                edits = APPEND_NEW_TEXT_EDITS if old_text in new_text else {}
                fix = Fix("Keep the existing blocks, and add one.", APPEND_EXAMPLE, edits)
                yield Violation(change.step, message, fix, PROMPT_PATTERNS)
        for outer in change.outer:
            yield from _compare_layers(index, outer, change)


def _compare_layers(index: TraceIndex, outer: RequestChange, inner: RequestChange) -> Violations:
    name = outer.step.name
    if outer.is_retry and "model" in outer.fields and "model" in inner.fields:
        failed = {leaf.name for leaf in iter_leaf_steps(outer.step.calls[0]) if leaf.raised}
        if failed & {leaf.name for leaf in iter_leaf_steps(inner.call) if leaf.raised}:
            message = (
                t"It replaced the fallback model that {name} had chosen with the model that had "
                t"just failed, so the fallback was never called."
            )
            fix = Fix(t"List it before {name}.", format_order(index, inner.step, outer.step))
            yield Violation(inner.step, message, fix, ("model=.*",))
    if "settings" in outer.fields and "settings" in inner.fields and "model" not in inner.fields:
        original, added, received, sent = (
            set(value) if isinstance(value, dict) else set()
            for value in (*outer.fields["settings"], *inner.fields["settings"])
        )
        if (lost := sorted((added - original) & (received - sent))) and sent - received:
            message = t"It replaced `model_settings`, and dropped {lost}, which {name} had set."
            yield Violation(inner.step, message, _SETTINGS_FIX)
    if _has_restored_messages(index, outer, inner):
        message = (
            t"It sent the model the messages from the state, which undid the changes that {name} "
            t"had made to the request."
        )
        yield Violation(inner.step, message, _MESSAGES_FIX, (r"request\.state", MESSAGES_ENTRY))


def _has_restored_messages(index: TraceIndex, outer: RequestChange, inner: RequestChange) -> bool:
    """Return whether `inner` sent a message that `outer` had removed or replaced."""
    histories, original, sent = index.histories, outer.step.request, inner.call.request
    if histories.is_same(original, outer.call.request) or histories.is_same(
        inner.step.request, sent
    ):
        return False
    added = histories.get_added(inner.step.request, sent)
    return histories.is_same(original, sent) or any(
        histories.find_version(original, m) is m for m in added
    )
