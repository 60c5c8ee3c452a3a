"""A wrap hook called `request.override`, and discarded the result."""

from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations
from mwkit.trace import WRAP_HOOKS

_FIX = Fix(
    "Pass the new request to `handler`.",
    "request = request.override(...)\nreturn handler(request)",
    {r"request\.override\(.*\)": r"request = \g<0>"},
)


def find_violations(index: TraceIndex) -> Violations:
    for step in (s for hook in WRAP_HOOKS for s in index.by_hook[hook] if s.unused_overrides):
        message = (
            t"It overrode {step.unused_overrides}, but did not pass the result to `handler`. "
            t"`override` returns a new request, so nothing changed."
        )
        yield Violation(step, message, _FIX)
