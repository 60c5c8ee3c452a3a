"""Two steps of one tick wrote a key that has no reducer."""

from mwkit.findings.shared_fixes import format_reduced_key, get_key_pattern
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations


def find_violations(index: TraceIndex) -> Violations:
    if index.error != "InvalidUpdateError" or index.trace.raised is None:
        return
    for key, has_reducer in index.trace.keys.items():
        writes = [write for write in index.get_writes(key) if index.get_error_at(write[0])]
        if has_reducer or key == "jump_to" or not writes:
            continue
        # The other write may date from before a pause, or be the model's own.
        if len(writes) == 1 and repr(key) not in index.trace.raised.message:
            continue
        (first, value), names = writes[0], [step.name for step, _ in writes]
        writers = t"Parallel tool calls"
        if first.hook == "wrap_model_call":
            writers = t"{names}" if len(writes) > 1 else t"{names} and the model's response"
        message = (
            t"{writers!s} each wrote {key}, which has no reducer to combine the values. "
            t"LangGraph raised `InvalidUpdateError` after their work was done."
        )
        example = format_reduced_key(key, value)
        usage = "the last write wins" if "lambda" in example else "return only what each call adds"
        fix = Fix(f"Give the key a reducer, and {usage}.", example)
        for step in (step for step, _ in writes if step.name == first.name):
            yield Violation(step, message, fix, (get_key_pattern(key),))
