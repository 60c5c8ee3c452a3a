"""A hook kept jumping backwards until the run failed or was cancelled."""

from collections import defaultdict

from mwkit.findings.analyses.jumps import JUMP_PATTERNS, create_jump_fix, find_jumps
from mwkit.findings.hook_info import HookInfo
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import OWN_BODY, Definition, Fix, Violation, Violations
from mwkit.trace import Step
from mwkit.trace.jumps import has_conditional_edge

_CAUSES = {
    "model": 'It jumped back to `"model"`, with nothing to make it stop.',
    "end": 'A jump to `"end"` leads to the `after_agent` hooks, so this one ran again.',
}
_LOOP_ERRORS = ("GraphRecursionError", "ScriptExhaustedError")
_MIN_JUMPS_AT_LOOP_ERROR = 3
_MIN_JUMPS = 25
_LIMIT = "retries = state.get('retries', 0)\nif retries >= 2:\n    return None\n"
_FIX = Fix(
    "Count the jumps in the state, and stop at a limit. If the agent has a checkpointer, reset "
    "the count in `before_agent`.",
    _LIMIT + "...\nreturn {'jump_to': 'model', 'retries': retries + 1}",
    {
        "'jump_to': .*": r"\g<0>, 'retries': retries + 1",
        r"Command\((goto=[^,]*)\)": r"Command(\1, update={'retries': retries + 1})",
    },
    Definition(_LIMIT + OWN_BODY, state_keys={"retries": "NotRequired[int]"}),
)


def find_violations(index: TraceIndex) -> Violations:
    if index.trace.outcome not in ("failed", "cancelled"):
        return
    jumps = [jump for jump in find_jumps(index) if has_conditional_edge(index.trace, jump[0])]
    jumps += [(step, "model") for step, goto in index.get_writes("Command.goto") if goto == "model"]
    loops: dict[tuple[HookInfo, str], list[Step]] = defaultdict(list)
    for step, target in jumps:
        is_backward = step.hook == "after_agent" or (target == "model" and "model" in step.hook)
        if is_backward and target in _CAUSES and step.after is not None:
            loops[index.get_hook(step), target].append(step)
    minimum = _MIN_JUMPS_AT_LOOP_ERROR if index.error in _LOOP_ERRORS else _MIN_JUMPS
    ending = t"ended in {index.error}" if index.error else "was stopped"
    for (hook, target), steps in loops.items():
        calls = [step for step in index.by_hook[hook.kind] if step.name == hook.spec.name]
        # One last call without a jump may be a round of tool calls. After two, the loop had ended.
        if len(steps) < minimum or steps[-1].tick < calls[-2].tick:
            continue
        cause, fix = _CAUSES[target], create_jump_fix if target == "end" else _FIX
        message = t"{cause!s} The run {ending!s} after {len(steps):,} of its jumps."
        yield from (Violation(step, message, fix, JUMP_PATTERNS) for step in steps)
