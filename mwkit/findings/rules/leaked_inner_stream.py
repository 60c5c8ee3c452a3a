"""The tokens of a hook's own model call went to the caller's stream."""

from mwkit.findings.histories import is_reply
from mwkit.findings.trace_index import TraceIndex
from mwkit.findings.violation import Fix, Violation, Violations
from mwkit.trace import Step

_MESSAGE = (
    "It called a model of its own, and that model's tokens went to the caller's stream as if "
    "they were the agent's answer."
)
_UNTAGGED_CALL = r"(?!.*(?i:nostream))(.*)(\.a?(?:invoke|stream|batch)\(.*\))"
_FIX = Fix(
    "Tag the call `nostream`.",
    'model = model.with_config(tags=["nostream"])',
    {_UNTAGGED_CALL: r"\1.with_config(tags=['nostream'])\2"},
)


def find_violations(index: TraceIndex) -> Violations:
    for step in index.calling_steps:
        models = [part for part in step.inner if isinstance(part, Step)]
        if any(m.streamed == "messages" and not _is_answer(index, step, m) for m in models):
            yield Violation(step, _MESSAGE, _FIX)


def _is_answer(index: TraceIndex, step: Step, model: Step) -> bool:
    """Return whether the hook answered with the output of `model`, which is right to stream."""
    histories = index.histories
    output, returned = histories.get_last_reply(model.result), histories.get_last(step.result)
    if step.hook == "wrap_model_call":
        returned = histories.get_last_reply(step.result)
    if not output or not returned or not is_reply(returned):
        return output is None
    if step.calls and returned == histories.get_last_reply(step.calls[-1].result):
        return False
    return output.id == returned.id or (bool(output.text) and output.text.strip() in returned.text)
