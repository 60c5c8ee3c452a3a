"""A hook rebuilt a message or a `Command`, and left out a field that has an effect."""

from mwkit.findings.shared_fixes import RETURN_VALUE
from mwkit.findings.text import is_derived_text
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations
from mwkit.trace import Message, Step

_MESSAGE_CALL = r"(?:Tool|AI)Message\((?:content=)?(.*?), (?:tool_call_id|tool_calls|id|name)=.*\)"


def find_violations(index: TraceIndex) -> Violations:
    for step in (s for s in index.modifying_steps if s.calls or s.hook == "after_model"):
        received = step.calls[-1].result if step.calls else step.state
        old, new = index.histories.get_last(received), index.histories.get_last(step.result)
        is_command, key = index.get_type(step.result) == "Command", "Command.graph"
        if is_command and index.has_field(received, key) and not index.has_field(step.result, key):
            message = "It rebuilt a `Command` without `graph`, so the handoff never happened."
            yield Violation(step, message, _create_fix)
        elif old and new and old is not new and (loss := _describe_loss(old, new)):
            yield Violation(step, f"It rebuilt {loss}.", _create_fix, (_MESSAGE_CALL, RETURN_VALUE))


def _create_fix(index: TraceIndex, step: Step) -> Fix:
    name = index.get_source(step).find_result_name() or "result"
    originals = {"after_model": "state['messages'][-1]", "wrap_model_call": f"{name}.result[0]"}
    copy = f"{originals.get(step.hook, name)}.model_copy(update={{'content': text}})"
    edits = {_MESSAGE_CALL: copy.replace(": text", r": \1")}
    if step.calls and index.has_field(step.calls[-1].result, "Command.graph"):
        copy = f"dataclasses.replace({name}, update=update)"
        edits = {r"Command\((.*)\)": copy.replace("update=update", r"\1")}
    return Fix("Copy the original, which keeps its other fields.", copy, edits)


def _describe_loss(old: Message, new: Message) -> str | None:
    lost = old.extra.keys() - new.extra.keys()
    # Unrelated text is a substitute result, to which the old fields do not apply.
    if new.answers and lost and (new.text in old.text or is_derived_text(old.text, new.text)):
        if "status" in lost:
            return 'a failed tool result without `status="error"`, so it now counts as a success'
        if "artifact" in lost and old.id != new.id:
            return "a tool result without its `artifact`, so the caller does not receive that"
    # A copy that drops `additional_kwargs` on purpose still has `response_metadata`.
    if new.tool_calls and {"additional_kwargs", "response_metadata"} <= lost:
        return "a reply without `additional_kwargs`, such as reasoning that the provider needs back"
    return None
