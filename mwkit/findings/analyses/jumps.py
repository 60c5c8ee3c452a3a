"""The jumps that node hooks requested, and the fix that the jump rules share."""

from mwkit.findings.hook_info import JUMP_TARGETS, HookInfo
from mwkit.findings.shared_fixes import get_key_pattern
from mwkit.findings.text import suggest_name
from mwkit.findings.trace_index import TraceIndex, cache_on_index
from mwkit.findings.violation import Definition, Fix
from mwkit.trace import NODE_HOOKS, Step

JUMP_PATTERNS = (get_key_pattern("jump_to"), r"goto=.*", r"return \w+\(.*")


@cache_on_index
def find_jumps(index: TraceIndex) -> list[tuple[Step, str]]:
    return [
        (step, str(target))
        for step, target in index.get_writes("jump_to")
        if target and step.hook in NODE_HOOKS
        # A hook that returns its whole state repeats the jump of the hook before it.
        if index.store.get_field(step.state, "jump_to") != target
        or not index.histories.is_same(step.state, step.result)
    ]


def is_self_jump(index: TraceIndex, hook: HookInfo, target: str) -> bool:
    """Return whether `target` is the hook's own node, for which LangChain adds no edge."""
    specs = (spec for spec in index.trace.stack if "before_model" in spec.hooks)
    return target == "model" and hook.kind == "before_model" and next(specs) is hook.spec


def create_jump_fix(index: TraceIndex, step: Step) -> Fix:
    """Return a fix that declares the target of `step`, or that drops a jump of no use."""
    requested = str(index.store.get_field(step.result, "jump_to"))
    target = suggest_name(requested.lower(), *JUMP_TARGETS, cutoff=0.4) or "end"
    entry = r"('jump_to': |jump_to=).*"
    if step.hook == "after_agent" and target == "end":
        reason = "the run is ending already"
    elif is_self_jump(index, index.get_hook(step), target):
        reason = "the model comes next anyway"
    elif target == "tools" and not index.trace.has_tool_node:
        reason = "this agent has no tools"
    else:
        edits = {} if requested == target else {entry: rf"\1'{target}'"}
        example = f"...\nreturn {{'jump_to': '{target}'}}"
        return Fix(
            "Declare the target on the hook.", example, edits, Definition(jump_target=target)
        )
    return Fix(f"Do not jump: {reason}.", "return None", {entry: r"\1None"})
