"""A layer replaced the system prompt, and erased what an outer layer had added."""

from mwkit.findings.analyses.changes import RequestChange, find_request_changes, get_content_text
from mwkit.findings.shared_fixes import APPEND_EXAMPLE, APPEND_PROMPT_EDITS, PROMPT_PATTERNS
from mwkit.findings.text import is_derived_text
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations


def find_violations(index: TraceIndex) -> Violations:
    reported = set()
    for change in find_request_changes(index):
        # Another prompt for a retry is a deliberate choice.
        if "system_prompt" not in change.fields or change.is_retry:
            continue
        for outer in change.outer:
            key = _get_inputs(index, outer, change)
            if key in reported:
                yield change.step
            elif any(_is_erased(index, change, text) for text in _get_additions(outer)):
                reported.add(key)
                name = outer.step.name
                text = t"Add to the prompt that the hook is given, or list it before {name}."
                fix = Fix(text, APPEND_EXAMPLE, APPEND_PROMPT_EDITS)
                message = (
                    t"It replaced the system prompt, so the model never saw what {name} had added."
                )
                yield Violation(change.step, message, fix, PROMPT_PATTERNS)


def _get_inputs(index: TraceIndex, outer: RequestChange, inner: RequestChange) -> object:
    """Return a key that is equal for two pairs of changes only if the rule's result is."""
    step, prompts = inner.step, (outer.fields.get("system_prompt"), inner.fields["system_prompt"])
    has_same_messages = index.histories.is_same(step.request, inner.call.request)
    return step.name, step.source, id(prompts[0]), id(prompts[1]), has_same_messages or id(step)


def _get_additions(change: RequestChange) -> list[str]:
    old, new = (get_content_text(p).strip() for p in change.fields.get("system_prompt", ("", "")))
    parts = new.split(old, 1) if old else [new]
    return [text for part in parts if (text := part.strip()) and text not in old]


def _is_erased(index: TraceIndex, change: RequestChange, text: str) -> bool:
    old, new = map(get_content_text, change.fields["system_prompt"])
    if text not in old or text in new:
        return False
    added = index.histories.get_added(change.step.request, change.call.request)
    if any(text in message.text for message in added):
        return False
    # An edit, such as filling in a template, can have the same values as a similar new prompt.
    names = index.get_hook(change.step).declaration.identifiers
    may_read = names is None or "system_prompt" in names or "system_message" in names
    return not (may_read and is_derived_text(text, new))
