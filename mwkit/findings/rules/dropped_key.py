"""An update has a key that no state schema declares."""

import re
from functools import partial

from mwkit.findings.fix_renderer import render_state_keys
from mwkit.findings.shared_fixes import get_key_pattern, infer_annotation
from mwkit.findings.text import suggest_name
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Definition, Fix, Violation, Violations
from mwkit.trace import Ref, Step, Trace


def find_violations(index: TraceIndex) -> Violations:
    for step, fields in index.updates:
        dropped = {
            key: ref
            for key, ref in fields.items()
            if key not in index.trace.keys and not key.startswith(("Command.", "Command["))
            # LangGraph's managed keys are in the state that a hook receives, but in no schema.
            if not index.has_field(step.state, key)
        }
        # A tool may return a sub-agent's whole state, for the parent to take the keys it knows.
        if dropped and not any(isinstance(part, Trace) for part in step.inner):
            keys, pronoun = list(dropped), "it" if len(dropped) == 1 else "them"
            message = (
                t"Its update had {keys}, which no state schema declares. LangGraph dropped "
                t"{pronoun!s} without an error."
            )
            fix = partial(_choose_fix, dropped)
            yield Violation(step, message, fix, (get_key_pattern(keys[0]),))


def _choose_fix(dropped: dict[str, Ref], index: TraceIndex, step: Step) -> Fix:
    key = next(iter(dropped))
    similar = "jump_to" if key in ("goto", "jump", "next") else suggest_name(key, *index.trace.keys)
    if similar in ("messages", "jump_to"):
        edits = {rf"'{re.escape(key)}': (.*)": rf"'{similar}': \1"}
        return Fix(f"Spell the key `{similar}`.", f'{{"{similar}": ...}}', edits)
    if key in ("system_prompt", "system_message", "model", "tools"):
        body = f"return handler(request.override({key}=value))"
        definition = Definition("", "wrap_model_call")
        return Fix("Set it on the request, in `wrap_model_call`.", body, definition=definition)
    annotations = {
        index.redact(name): f"NotRequired[{infer_annotation(index.store.get_value(ref))}]"
        for name, ref in dropped.items()
    }
    hint = t", unless you meant {similar}" if similar else ""
    text, hook = t"Declare each key in a `state_schema`{hint!s}.", index.get_hook(step)
    if hook.is_decorated and not hook.spec.state_keys:
        return Fix(text, "...", definition=Definition(state_keys=annotations))
    return Fix(text, render_state_keys(index.get_source(step), annotations))
