"""A node hook returned `jump_to` without declaring `can_jump_to`."""

from mwkit.findings.analyses.jumps import JUMP_PATTERNS, create_jump_fix, find_jumps
from mwkit.findings.hook_info import JUMP_TARGETS
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Violation, Violations
from mwkit.trace.jumps import has_conditional_edge


def find_violations(index: TraceIndex) -> Violations:
    for step, target in find_jumps(index):
        if target not in JUMP_TARGETS or index.get_hook(step).declaration.can_jump_to:
            continue
        message = f'It returned `"jump_to": "{target}"` without declaring `can_jump_to`'
        if has_conditional_edge(index.trace, step):
            message += (
                ". That worked by luck, because it is the last `after_model` to run: "
                "list another ahead of it, and the jump is ignored."
            )
        else:
            message += ", so LangChain ignored the jump and went on as usual."
        yield Violation(step, message, create_jump_fix, JUMP_PATTERNS)
