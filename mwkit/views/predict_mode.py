"""Build the questions of Predict mode: which step runs next, and what routed the run there."""

from functools import cache

from msgspec import Struct

from mwkit.trace import HOOKS, NODE_HOOKS, REVERSED_HOOKS, WRAP_HOOKS, Step, Store, Trace, get_jump
from mwkit.views.formatting import shorten_text
from mwkit.views.rounds import get_phase
from mwkit.views.view import Marker, View

_CHOICE_COUNT = 4
_CHOICE_LABELS = {"model": "the model", "tool": "a tool", "end": "the run ends"}
_ENTRY_RULES = {
    "before_agent": "before_agent hooks run once, before anything else, first listed first.",
    "before_model": "Each round opens with the before_model hooks, first listed first.",
    "wrap_model_call": "The model call is next, and the first-listed wrap is the outermost.",
    "model": "No hook is left to run before the model.",
    "after_model": "The reply is in the state. after_model hooks run next, last listed first.",
    "wrap_tool_call": "The first-listed wrap is the outermost.",
    "tool": "No hook wraps tools.",
    "after_agent": "The after_agent hooks run, last listed first.",
    "end": "No hook is left to run.",
}
_JUMP_EFFECTS = {
    "model": "starts a new round",
    "tools": "goes straight to the tool calls that have no result",
    "end": "leaves the loop",
}


class Question(Struct):
    frame: int
    choices: list[str]
    answer: int
    explanation: str


def build_questions(view: View) -> list[Question]:
    """Return a question for each frame at which a step starts or the run ends."""
    get_choices = cache(lambda trace, *labels: _get_choices(view.traces[trace], *labels))
    questions = []
    for marker in (marker for marker in view.markers if marker.status != "skipped"):
        previous = view.markers[view.frames[marker.frame - 1].marker] if marker.frame else None
        label = _get_label(marker.hook, marker.name)
        choices = get_choices(
            marker.trace, label, previous and _get_label(previous.hook, previous.name)
        )
        explanation = _explain_marker(view, marker, previous)
        questions.append(Question(marker.frame, choices, choices.index(label), explanation))
    return questions


def _get_label(hook: str, name: str) -> str:
    return _CHOICE_LABELS.get(hook) or f"{name}.{hook}"


def _get_choices(trace: Trace, answer: str, current: str | None) -> list[str]:
    """Return `answer` and its neighbours in declaration order, which does not reveal it."""
    labels = []
    for hook in HOOKS:
        labels += [_get_label(hook, shorten_text(m.name)) for m in trace.stack if hook in m.hooks]
        labels += [_CHOICE_LABELS[kind] for kind in ("model", "tool") if get_phase(kind) == hook]
    labels = list(dict.fromkeys([*labels, answer, _CHOICE_LABELS["end"]]))
    labels = [label for label in labels if label != current or label == answer]
    start = labels.index(answer) - sum(map(ord, answer)) % _CHOICE_COUNT
    start = max(0, min(start, len(labels) - _CHOICE_COUNT))
    return labels[start : start + _CHOICE_COUNT]


def _explain_marker(view: View, marker: Marker, source: Marker | None) -> str:
    """Return why control passed from `source` to `marker`."""
    trace, rule = view.traces[marker.trace], _ENTRY_RULES[marker.hook]
    if marker.hook == "end" and (trace.raised or trace.outcome != "answered"):
        return f"The run {marker.summary}, so nothing else runs, not even after_agent."
    if source is None or source.step is None:
        return "A resumed run starts again at the step that paused." if trace.resumes else rule
    previous, step = (
        view.steps[source.step],
        None if marker.step is None else view.steps[marker.step],
    )
    if source.trace != marker.trace:
        return f"{source.name} runs a sub-agent, which has a stack of its own."
    if source.x1 > marker.x0:
        if any(step is inner for inner in previous.inner):
            return f"{source.name} makes this call itself, from inside its own code."
        action = (
            "calls handler"
            if any(step is s for s in previous.calls[0].steps)
            else "calls handler again"
        )
        if marker.hook in WRAP_HOOKS:
            return f"{source.name} {action}, which enters the next wrap in the list."
        return f"{source.name} is the innermost wrap. It {action}, which runs the {marker.hook}."
    if (jump := get_jump(trace, previous)) and jump.taken:
        cause = f'{source.name} returned jump_to "{jump.target}"'
        return f"{cause}, which {_JUMP_EFFECTS[jump.target]}. {rule}"
    if step and previous.position < step.position:
        return "The model asked for several tools. Each call has its own pass through the wraps."
    prefix = f"LangChain ignored the jump that {source.name} asked for. " if jump else ""
    if source.hook == marker.hook and marker.hook in NODE_HOOKS:
        order = "in reverse, last to first" if marker.hook in REVERSED_HOOKS else "first to last"
        return f"{prefix}{marker.hook} hooks run {order}, so {marker.name} follows {source.name}."
    target = get_phase(step.hook) if step else "after_agent"
    return f"{prefix}{_explain_branch(trace.store, previous, target)} {rule}".strip()


def _explain_branch(store: Store, previous: Step, target: str) -> str:
    """Return the condition on which LangChain left the model or the tools for `target`, if any."""
    source = get_phase(previous.hook)
    if source not in (*WRAP_HOOKS, "after_model") or target == "after_model":
        return ""
    if target == "wrap_tool_call":
        return "The reply asks for a tool, and that call has no result yet."
    is_exit = target == "after_agent"
    if is_exit and store.get_field(previous.after, "structured_response") is not None:
        return "The structured response is ready, so the loop ends."
    if source == "wrap_tool_call":
        if is_exit:
            return "The tool has return_direct=True, so the loop ends with its result."
        if previous.hook == "wrap_tool_call" and not _reaches_tool(previous):
            return "A hook answered in place of the tool. The model has yet to see that result."
        return "The model has yet to see the tool's result."
    if is_exit:
        return "The last reply asks for no tool, so the loop ends."
    replies = [message for message in store.get_messages(previous.after) if message.role == "ai"]
    if replies and replies[-1].tool_calls:
        return "Each tool call of the reply already has a result, so no tool runs."
    return "There is no structured response yet, so the model is asked again."


def _reaches_tool(step: Step) -> bool:
    inner_steps = (inner for call in step.calls for inner in call.steps)
    return step.hook == "tool" or any(map(_reaches_tool, inner_steps))
