"""A hook or tool tried to end the run with `Command(goto=...)`, or a wrap hook with `jump_to`."""

from mwkit.findings.analyses.jumps import JUMP_PATTERNS
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Definition, Fix, Violation, Violations
from mwkit.trace import NODE_HOOKS, Step

_END_TARGETS = ("end", "__end__", ["__end__"])
_NODE_FIX = Fix(
    "Return `jump_to`, and declare it.",
    "...\nreturn {'jump_to': 'end'}",
    {
        r"Command\(goto=[^,]*\)": "{'jump_to': 'end'}",
        r"Command\((?=.*goto=)(?:goto=[^,]*, )?update=\{(.*)\}[^{}]*\)": r"{\1, 'jump_to': 'end'}",
    },
    Definition(jump_target="end"),
)


def find_violations(index: TraceIndex) -> Violations:
    calls = (step for step in reversed(index.top_steps) if step.hook not in NODE_HOOKS)
    last_tick = next((step.tick for step in calls), -1)
    for key, mechanism in (("Command.goto", "Command(goto=...)"), ("jump_to", "jump_to")):
        for step, target in index.get_writes(key):
            if key == "jump_to" and step.hook in NODE_HOOKS:
                continue
            error = index.get_error_at(step)
            is_rejected = (
                error == "InvalidUpdateError"
                if key == "jump_to"
                else step.hook == "wrap_model_call"
            )
            if is_rejected or (target in _END_TARGETS and last_tick > step.tick):
                origin = "a tool" if step.hook == "tool" else f"`{step.hook}`"
                effect = t"The run ended in {error}." if error else "The run went on."
                message = (
                    t"It returned {mechanism}, which cannot end a run from {origin!s}. {effect!s}"
                )
                yield Violation(step, message, _choose_fix, JUMP_PATTERNS)


def _choose_fix(index: TraceIndex, step: Step) -> Fix:
    if step.hook == "tool":
        return Fix("Let the tool end the run with `return_direct`.", "@tool(return_direct=True)")
    if step.hook in NODE_HOOKS:
        return _NODE_FIX
    condition = "last.type == 'tool'"
    if tool_name := index.store.get_field(step.request, "tool"):
        condition += f" and last.name == {tool_name!r}"
    body = f"last = state['messages'][-1]\nif {condition}:\n    return {{'jump_to': 'end'}}"
    definition = Definition("", "before_model", jump_target="end")
    return Fix("Return the result as usual, and jump from `before_model`.", body, {}, definition)
