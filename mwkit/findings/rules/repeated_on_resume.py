"""A wrap hook paused after `handler` had returned, so resuming repeats that call."""

from mwkit.findings.analyses.hook_results import is_paused
from mwkit.findings.trace_index import TraceIndex, iter_leaf_steps
from mwkit.findings.violation import OWN_BODY, Definition, Fix, Violation, Violations
from mwkit.trace import WRAP_HOOKS, Step

_MODEL_FIX = Fix(
    "Ask in `after_model`, when the reply is saved in the state.",
    "answer = interrupt(state['messages'][-1].text)",
    definition=Definition("", "after_model"),
)


def find_violations(index: TraceIndex) -> Violations:
    repeats = index.trace.resumes.repeats if index.trace.resumes else []
    if not repeats and index.trace.outcome != "paused":
        return
    for step in (step for hook in WRAP_HOOKS for step in index.by_hook[hook]):
        has_repeated = (step.name, step.hook) in repeats and step.tick == index.top_steps[0].tick
        has_paused = is_paused(step) and not any(map(is_paused, step.calls))
        # Only the resumed run shows whether a hook that could have kept the result did so.
        will_repeat = has_paused and index.get_hook(step).declaration.is_stateless
        leaves = [leaf for call in step.calls for leaf in iter_leaf_steps(call) if not leaf.raised]
        if not leaves or not (has_repeated or will_repeat):
            continue
        is_model, verb = step.hook == "wrap_model_call", "ran" if has_repeated else "will run"
        subject = "the model" if is_model else t"the tool {leaves[0].name}"
        message = (
            t"It called `interrupt()` after `handler` had returned. A resumed hook starts again "
            t"from its first line, so {subject!s} {verb!s} a second time."
        )
        fix = _MODEL_FIX if is_model else _create_tool_fix
        yield Violation(step, message, fix, (r"interrupt\(.*",))


def _create_tool_fix(index: TraceIndex, step: Step) -> Fix:
    """Return a fix that calls `handler` where the hook returns its result."""
    source = index.get_source(step)
    name = source.find_result_name() or "result"
    edits = {rf"{name} = handler\(request\)": "", f"return {name}": "return handler(request)"}
    is_only_returned = len(source.find_all(name)) == sum(len(source.find_all(p)) for p in edits)
    example = "answer = interrupt(...)\n...\nreturn handler(request)"
    definition = Definition(OWN_BODY if is_only_returned else "")
    return Fix("Ask before calling `handler`.", example, edits, definition)
