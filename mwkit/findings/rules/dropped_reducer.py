"""A state schema declares a reducer that the merged schema lacks."""

from mwkit.findings.shared_fixes import format_reduced_key
from mwkit.findings.trace_index import TraceIndex, create_placeholder_step
from mwkit.findings.violation import Fix, Violation, Violations


def find_violations(index: TraceIndex) -> Violations:
    stack = index.trace.stack
    owners = {key: spec for spec in stack for key, reducer in spec.state_keys.items() if reducer}
    for key, owner in owners.items():
        if index.trace.keys.get(key) is not False or not (writes := index.get_writes(key)):
            continue
        # The last declaration of a key determines its channel.
        culprit = next(spec for spec in reversed(stack) if key in spec.state_keys)
        if culprit is owner:
            cause = t"Its reducer for {key} is not in effect"
            text = "Put the reducer last in `Annotated`, and in any schema that repeats the key."
        else:
            cause = t"It declares {key} again, without the reducer from {owner.name}"
            text = "Inherit from the other schema, or repeat the key with the same reducer."
        message = t"{cause!s}, so each update replaces the whole value."
        fix = Fix(text, format_reduced_key(key, writes[0][1], owner.state_keys[key]))
        yield Violation(create_placeholder_step(culprit, "state_schema"), message, fix)
