"""Determine whether a node hook's `jump_to` was taken, and which steps it skipped."""

from typing import NamedTuple

from mwkit.trace.hooks import NODE_HOOKS, Hook, StepKind, sort_by_execution
from mwkit.trace.schema import Step, Trace
from mwkit.trace.store import Message, ToolCall

type StepKey = tuple[StepKind, str]
"""A step's `hook` and `name`."""


class Jump(NamedTuple):
    target: str
    taken: bool
    skipped: list[StepKey]


def get_jump(trace: Trace, step: Step) -> Jump | None:
    """Return the jump that the node hook `step` requested, or None."""
    target = trace.store.get_field(step.result, "jump_to") if step.hook in NODE_HOOKS else None
    if not target:
        return None
    if target in ("model", "tools", "end") and has_conditional_edge(trace, step):
        pending = get_pending_calls(trace.store.get_messages(step.after))
        if step.after is not None and (pending or target != "tools"):
            return Jump(target, True, _get_skipped_steps(trace, step, target, pending))
    return Jump(str(target), False, [])


def has_conditional_edge(trace: Trace, step: Step) -> bool:
    """Return whether LangChain reads `jump_to` after `step`.

    It does if the hook declares any target, and after the last `after_model` hook of a round.
    """
    declared = next((spec.hooks for spec in trace.stack if spec.name == step.name), {})
    if step.hook in declared and declared[step.hook].can_jump_to:
        return True
    ends_round = _get_step_keys(trace, "after_model")[-1:] == [(step.hook, step.name)]
    return ends_round and (trace.has_tool_node or trace.structured)


def get_pending_calls(messages: list[Message]) -> list[ToolCall]:
    """Return the tool calls of the last AI message that no later message answers."""
    answered_ids = set()
    for message in reversed(messages):
        if message.role == "ai":
            return [call for call in message.tool_calls if call.id not in answered_ids]
        answered_ids.add(message.answers)
    return []


def _get_step_keys(trace: Trace, hook: Hook) -> list[StepKey]:
    stack = sort_by_execution(hook, trace.stack)
    return [(hook, middleware.name) for middleware in stack if hook in middleware.hooks]


def _get_skipped_steps(
    trace: Trace, step: Step, target: str, pending: list[ToolCall]
) -> list[StepKey]:
    agent_start = _get_step_keys(trace, "before_agent")
    model_round: list[StepKey] = [
        *_get_step_keys(trace, "before_model"),
        *_get_step_keys(trace, "wrap_model_call"),
        ("model", trace.model),
        *_get_step_keys(trace, "after_model"),
    ]
    if step.hook == "after_agent":
        route = _get_step_keys(trace, "after_agent")
    elif step.hook == "before_agent" and target == "model":
        route = agent_start
    elif step.hook == "after_model" and target != "tools" and pending:
        tools: list[StepKey] = [("tool", call.name) for call in pending]
        route = model_round + _get_step_keys(trace, "wrap_tool_call") + tools
    else:
        route = agent_start + model_round
    return route[route.index((step.hook, step.name)) + 1 :]
