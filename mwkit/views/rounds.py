"""Group an agent's outermost steps into rounds."""

from mwkit.trace import HOOKS, Step, Trace, get_jump

_AGENT_HOOKS = ("before_agent", "after_agent")
_ENCLOSING_HOOKS = {"model": "wrap_model_call", "tool": "wrap_tool_call"}


def get_phase(hook: str) -> str:
    """Return the hook in whose band a step of kind `hook` is drawn."""
    return _ENCLOSING_HOOKS.get(hook, hook)


def group_rounds(trace: Trace) -> list[tuple[int, list[Step]]]:
    """Return each round's number and steps. The hooks outside the rounds have the number 0."""
    groups: list[tuple[int, list[Step]]] = []
    round_count = 0
    for step in trace.steps:
        if not groups or _starts_group(trace, step, groups[-1][1][-1]):
            is_round = step.hook not in _AGENT_HOOKS
            round_count += is_round
            groups.append((round_count if is_round else 0, []))
        groups[-1][1].append(step)
    return groups


def _starts_group(trace: Trace, step: Step, previous: Step) -> bool:
    if (jump := get_jump(trace, previous)) and jump.taken and jump.target != "tools":
        return True
    phase, previous_phase = get_phase(step.hook), get_phase(previous.hook)
    if phase == previous_phase:
        return phase == "wrap_model_call" and step.tick != previous.tick
    is_outside_round = phase in _AGENT_HOOKS or previous_phase in _AGENT_HOOKS
    return is_outside_round or HOOKS.index(phase) < HOOKS.index(previous_phase)
