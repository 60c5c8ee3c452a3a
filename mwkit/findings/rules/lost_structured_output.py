"""A layer rebuilt the model response without its `structured_response`."""

from mwkit.findings.analyses.hook_results import is_valid_result
from mwkit.findings.shared_fixes import RETURN_VALUE
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations
from mwkit.trace import Step


def find_violations(index: TraceIndex) -> Violations:
    for step in index.modifying_steps:
        if step.hook != "wrap_model_call" or index.has_field(step.result, "structured_response"):
            continue
        if step.calls:
            is_lost = index.has_field(step.calls[-1].result, "structured_response")
        else:  # A cache kept only the messages, among them the result of the schema's tool call.
            messages = index.store.get_messages(step.result)
            is_lost = index.has_field(step.request, "response_format") and any(
                message.text.startswith("Returning structured response") for message in messages
            )
        names = index.get_hook(step).declaration.identifiers
        is_deliberate = not index.error if names is None else "structured_response=" in names
        if is_deliberate or not is_lost or not is_valid_result(index, step.hook, step.result):
            continue
        error = index.error
        effect = t"The run ended in {error}." if error else "The agent never received it."
        message = t"It rebuilt the model's response without its `structured_response`. {effect!s}"
        yield Violation(step, message, _create_fix, (RETURN_VALUE,))


def _create_fix(index: TraceIndex, step: Step) -> Fix:
    name = index.get_source(step).find_result_name()
    argument = f"structured_response={name or 'response'}.structured_response"
    edits = {
        r"ModelResponse\((.*)\)": rf"ModelResponse(\1, {argument})",
        RETURN_VALUE: rf"return ModelResponse([\1], {argument})",
    }
    example = f"return ModelResponse(messages, {argument})"
    return Fix("Carry it over to the new response.", example, edits if name else {})
