"""An outer layer handled a bug in a hook as if a model or tool call had failed."""

import re

from mwkit.findings.shared_fixes import OPTIONAL_PROMPT_EDITS, format_order
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations
from mwkit.trace import WRAP_HOOKS, HandlerCall, Step

# A hook raises other exceptions on purpose, for example to make an outer layer retry.
_BUG_ERROR = re.compile(r"(Attribute|Import|Index|Key|Name|Type|UnboundLocal|ZeroDivision)Error")


def find_violations(index: TraceIndex) -> Violations:
    for step in index.modifying_steps:
        for origin in filter(None, map(_find_origin, step.calls)):
            error = origin.raised
            # `sync-async-mismatch` explains a missing `await`.
            if not error or not _BUG_ERROR.fullmatch(error.type) or "coroutine" in error.message:
                continue
            message = (
                t"Its own code raised {error.type}: {error.message}. {step.name} handled that "
                t"like a failed model or tool call, which hid the bug."
            )
            has_no_prompt = not index.has_field(origin.request, "system_prompt")
            edits = OPTIONAL_PROMPT_EDITS if has_no_prompt and "NoneType" in error.message else {}
            text = t"Correct this line. To see such errors, list it before {step.name}."
            fix = Fix(text, format_order(index, origin, step), edits)
            yield Violation(origin, message, fix, line=origin.line)


def _find_origin(call: HandlerCall) -> Step | None:
    """Return the wrap hook whose own code raised the exception which `call` ended in."""
    step = call.steps[-1] if call.raised and call.steps else None
    if step and step.calls and step.calls[-1].raised:
        return _find_origin(step.calls[-1])
    is_own = step and step.hook in WRAP_HOOKS and not any(part.raised for part in step.inner)
    return step if is_own else None
