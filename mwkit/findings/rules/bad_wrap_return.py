"""A wrap hook returned a value that LangChain cannot use."""

from mwkit.findings.analyses.hook_results import RESPONSE_TYPES, is_paused, is_valid_result
from mwkit.findings.shared_fixes import RETURN_VALUE
from mwkit.findings.text import Text
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import OWN_BODY, Definition, Fix, Violation, Violations
from mwkit.trace import WRAP_HOOKS, Step

_RETURN_NONE = r"return( None)?"
_RETURN_PATTERNS = {
    "None": (_RETURN_NONE, r"handler\(.*"),
    "str": (r"return f?['\"].*",),
    "dict": (r"return \{.*",),
}


def find_violations(index: TraceIndex) -> Violations:
    for step in (step for hook in WRAP_HOOKS for step in index.by_hook[hook]):
        is_forwarded = step.calls and step.calls[-1].result == step.result
        if (is_forwarded and step.result is not None) or step.raised or step.end is None:
            continue
        # `swallowed-interrupt` and `sync-async-mismatch` explain these better.
        if any(map(is_paused, step.calls)) or index.get_type(step.result) == "coroutine":
            continue
        received = [call.result for call in step.calls if not call.raised and call.end is not None]
        validity = [is_valid_result(index, step.hook, ref) for ref in (step.result, *received)]
        if not validity[0] and all(validity[1:]):
            yield _diagnose_result(index, step, index.get_type(step.result))


def _diagnose_result(index: TraceIndex, step: Step, result_type: str) -> Violation:
    names: dict[str, Text] = {"None": "`None`", "str": "a string"}
    actual = names.get(result_type, t"a value of type {result_type}")
    expected, missing = "a `ToolMessage` or a `Command`", "The tool's result"
    if step.hook == "wrap_model_call":
        expected, missing = "a `ModelResponse` or an `AIMessage`", "The model's reply"
        if result_type in RESPONSE_TYPES:
            actual, expected = "a response with no `AIMessage` in it", "the model's reply"
    effect = t"{missing!s} is missing from the history."
    if error := index.get_error_at(step):
        effect = t"That is the cause of the {error}."
    message = t"It returned {actual!s}, where LangChain needs {expected!s}. {effect!s}"
    patterns = (*_RETURN_PATTERNS.get(result_type, ()), RETURN_VALUE)
    return Violation(step, message, _choose_fix, patterns)


def _choose_fix(index: TraceIndex, step: Step) -> Fix:
    source, result_type = index.get_source(step), index.get_type(step.result)
    name = source.find_result_name() if step.calls else None
    result, is_model = name or "handler(request)", step.hook == "wrap_model_call"
    if result_type == "None" and step.calls and step.calls[-1].raised:
        definition = Definition(f"{OWN_BODY}\nreturn handler(request)")
        text = "When the last try fails, raise its error or return a message."
        return Fix(text, "...\nreturn handler(request)", definition=definition)
    if result_type == "None":
        text = "Return what `handler` gives, on every path through the hook."
        if name and not source.find_all(_RETURN_NONE):
            return Fix(text, "", definition=Definition(f"{OWN_BODY}\nreturn {name}"))
        edits = {r"handler\(.*": r"return \g<0>"} if step.calls and not name else {}
        return Fix(text, "return handler(request)", edits or {_RETURN_NONE: f"return {result}"})
    if result_type in ("ModelRequest", "ToolCallRequest"):
        text, template = "Give the request to `handler`, and return what that gives.", "handler({})"
    elif is_model and index.has_field(step.result, "jump_to"):
        text = "A wrap hook cannot jump. To end the run, return a reply with no tool calls."
        template = 'AIMessage("Stopped.")'
    elif is_model and result_type in ("dict", "Command"):
        text = "To update the state, put a `Command` beside the response."
        command = "Command(update={})" if result_type == "dict" else "{}"
        template = f"ExtendedModelResponse({result}, {command})"
    elif is_model:
        text, template = "Return the text as an `AIMessage`.", "AIMessage({})"
    elif result_type == "dict":
        text = "To update the state, return a `Command` that also has the tool's result."
        template = f'Command(update={{**{{}}, "messages": [{result}]}})'
    else:
        text = "Return the text as a `ToolMessage` that answers the call."
        template = 'ToolMessage({}, tool_call_id=request.tool_call["id"])'
    is_convertible = result_type in ("str", "dict", "Command") or "Request" in result_type
    edits = {RETURN_VALUE: "return " + template.replace("{}", r"(\1)")} if is_convertible else {}
    return Fix(text, "return " + template.replace("{}", "value"), edits)
