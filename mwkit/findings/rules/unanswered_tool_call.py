"""A tool call was left without a result."""

from mwkit.findings.analyses.tool_call_pairing import PairingError, find_pairing_errors
from mwkit.findings.shared_fixes import MESSAGES_ENTRY, RETURN_VALUE
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Definition, Fix, Violation, Violations
from mwkit.trace import Step

_COPY_CALL = r"(\w+)\.model_copy\(update=\{'tool_calls': (.*)\}\)"
_ANSWERS = (
    "calls = state['messages'][-1].tool_calls\n"
    "answers = [ToolMessage('Not run.', tool_call_id=call['id']) for call in calls]\n"
)
_ANSWER_FIX = Fix(
    "Answer each call with a `ToolMessage` first.",
    _ANSWERS + "return {'messages': [*answers, reply]}",
    {
        MESSAGES_ENTRY: _ANSWERS + r"\1[*answers, *(\2)]",
        "'jump_to': .*": _ANSWERS + r"'messages': answers, \g<0>",
    },
)
_REMOVAL_FIX = Fix(
    "Remove the call too, or keep the result and empty it.",
    'result.model_copy(update={"content": "[removed]"})',
    {r"RemoveMessage\((?:id=)?(\w+)\.id\)": r"\1.model_copy(update={'content': '[removed]'})"},
)
_EDIT_FIX = Fix(
    "Remove the provider's own form of the call too.",
    "AIMessage(reply.text, tool_calls=kept_calls, id=reply.id)",
    {_COPY_CALL: r"AIMessage(\1.text, tool_calls=\2, id=\1.id)"},
)
_CALL_FIX = Fix(
    "Jump to the tools.",
    "...\nreturn {'messages': [message], 'jump_to': 'tools'}",
    {"'messages': .*": r"\g<0>, 'jump_to': 'tools'"},
    Definition(jump_target="tools"),
)
_MODEL_FIX = Fix(
    "Return a reply without the tool calls, in place of the model's.",
    'return AIMessage("Stopped.")',
    {r"return ModelResponse\((?:result=)?\[\*.*?, (.*)\]\)": r"return \1"},
)


def find_violations(index: TraceIndex) -> Violations:
    for error in find_pairing_errors(index):
        if error.kind == "missing":
            action, fix = _describe_cause(index, error)
            message = (
                t"It {action!s}, and the call of {error.tool_name} was left without a result. "
                t"Providers reject a history like that."
            )
            patterns = (r"RemoveMessage\(.*", MESSAGES_ENTRY, RETURN_VALUE)
            yield Violation(error.step, message, fix, patterns)


def _describe_cause(index: TraceIndex, error: PairingError) -> tuple[str, Fix]:
    step = error.step
    if error.cause in ("request", "removal"):
        return "removed a message", _REMOVAL_FIX
    if error.cause == "edit":
        action = "removed a call from `tool_calls`, but not from `content` or `additional_kwargs`"
        return action, _EDIT_FIX
    if error.cause == "call":
        return f"added a tool call in `{step.hook}`, after which no tools run", _CALL_FIX
    if step.hook in ("wrap_tool_call", "tool"):
        return "returned no `ToolMessage` with the call's id", _create_id_fix(index, step)
    action = "added a message"
    if error.cause == "jump":
        action = f'jumped to `"{index.store.get_field(step.result, "jump_to")}"`'
    return action, _MODEL_FIX if step.hook == "wrap_model_call" else _ANSWER_FIX


def _create_id_fix(index: TraceIndex, step: Step) -> Fix:
    call_id = "runtime.tool_call_id" if step.hook == "tool" else "request.tool_call['id']"
    answer = f"ToolMessage('Done.', tool_call_id={call_id})"
    edits = {r"update=\{(.*)\}": rf"update={{\1, 'messages': [{answer}]}}"}
    if index.get_type(step.result) == "ToolMessage":
        copy = rf"return (\1).model_copy(update={{'tool_call_id': {call_id}, 'id': None}})"
        edits = {"tool_call_id=.*": f"tool_call_id={call_id}", RETURN_VALUE: copy}
    return Fix("Answer each call, by its own id.", f"return {answer}", edits)
