"""A hook caught the exception with which `interrupt()` pauses the run."""

from mwkit.findings.analyses.hook_results import is_paused
from mwkit.findings.shared_fixes import BROAD_EXCEPT
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations

_PASS_PAUSE = "except GraphBubbleUp:\n    raise\n"


def find_violations(index: TraceIndex) -> Violations:
    suspects = [step for step in index.irregular_steps if step.interrupted]
    if any(step.raised for step in index.irregular_steps):
        suspects += [step for step in index.steps if any(map(is_paused, step.calls))]
    for step in suspects:
        has_caught = step.end is not None and (not step.raised or step.raised.kind == "error")
        if not has_caught or index.get_hook(step).identifiers & {"GraphInterrupt", "GraphBubbleUp"}:
            continue
        origin, statement = "It", "answer = interrupt(...)"
        if any(map(is_paused, step.calls)):
            origin, statement = "A step inside it", "return handler(request)"
        effect = t"raised {step.raised.type} instead" if step.raised else "went on"
        message = (
            t"{origin!s} paused the run with `interrupt()`, which works by raising an exception. "
            t"This hook caught that and {effect!s}, so nobody was asked."
        )
        example = f"try:\n    {statement}\n{_PASS_PAUSE}except Exception:\n    ..."
        edits = {BROAD_EXCEPT: _PASS_PAUSE + r"\g<0>"}
        fix = Fix("Let `GraphBubbleUp` pass, ahead of the broad `except`.", example, edits)
        yield Violation(step, message, fix, (BROAD_EXCEPT, r"handler\(.*"))
