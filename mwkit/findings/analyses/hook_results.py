"""Which results LangChain accepts from a wrap hook, and what an update does to the messages."""

from mwkit.findings.histories import is_reply
from mwkit.findings.trace_index import TraceIndex, cache_on_index
from mwkit.trace import HandlerCall, Ref, Step

RESPONSE_TYPES = ("ModelResponse", "ExtendedModelResponse")


def is_valid_result(index: TraceIndex, hook: str, result: Ref | None) -> bool:
    result_type = index.get_type(result)
    if result is None or index.has_field(result, "(value)"):
        return False
    messages = index.store.get_messages(result)
    if hook == "wrap_model_call":
        if result_type in RESPONSE_TYPES and not messages:
            return True
        return result_type not in ("dict", "list", "Command") and any(map(is_reply, messages))
    if result_type in ("dict", *RESPONSE_TYPES):  # A dict is valid if it encodes a tool message.
        return index.has_field(result, "tool_call_id") and index.has_field(result, "role")
    return result_type in ("ToolMessage", "Command", "list") or any(m.answers for m in messages)


def is_paused(part: Step | HandlerCall) -> bool:
    return part.raised is not None and part.raised.kind == "pause"


@cache_on_index
def find_merges(index: TraceIndex) -> list[tuple[Step, Ref]]:
    """Return each update that has messages and removes none, with the state that it led to."""
    store, get_ref = index.store, index.histories.get_ref
    removals = {ref for ref, message in enumerate(store.messages) if message.role == "remove"}
    return [
        (step, after)
        for step, _ in index.updates
        if get_ref(step.result) is not None and (after := index.get_state_after(step)) is not None
        if not removals or removals.isdisjoint(store.get_history(get_ref(step.result)))
    ]
