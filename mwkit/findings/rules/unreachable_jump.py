"""A node hook jumped to a target for which the graph has no edge."""

from mwkit.findings.analyses.jumps import JUMP_PATTERNS, create_jump_fix, find_jumps, is_self_jump
from mwkit.findings.hook_info import JUMP_TARGETS
from mwkit.findings.text import Text
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Violation, Violations


def find_violations(index: TraceIndex) -> Violations:
    for step, target in find_jumps(index):
        hook = index.get_hook(step)
        effect = "The run went on by luck: in another position, LangChain raises `KeyError`."
        if index.get_error_at(step) == "KeyError":
            effect = "LangChain has no such route, and raised `KeyError`."
        message: Text
        if target not in JUMP_TARGETS:
            message = (
                t"It asked to jump to {target}, which LangChain ignored: the only targets are "
                t'`"end"`, `"model"` and `"tools"`.'
            )
        elif hook.declaration.can_jump_to and target not in hook.jump_targets:
            message = f'It jumped to `"{target}"`, which its `can_jump_to` does not list. {effect}'
        elif hook.jump_targets and is_self_jump(index, hook, target):
            message = (
                f'As the first `before_model`, its jump to `"model"` leads to itself. {effect}'
            )
        else:
            continue
        yield Violation(step, message, create_jump_fix, JUMP_PATTERNS)
