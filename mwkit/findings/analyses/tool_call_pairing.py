"""Each tool call has exactly one result, directly after it. Find the step that broke that."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from mwkit.findings.analyses.changes import find_request_changes
from mwkit.findings.analyses.hook_results import is_valid_result
from mwkit.findings.trace_index import TraceIndex, cache_on_index
from mwkit.trace import NODE_HOOKS, Message, Ref, Step
from mwkit.trace.jumps import has_conditional_edge

type ErrorKind = Literal["missing", "late", "duplicate", "orphaned"]
type Cause = Literal["request", "update", "removal", "edit", "jump", "result", "call"]

# Both bound the work in a long run. A provider ends a run at the first invalid request anyway.
_MAX_ERRORS = 4
_MAX_EARLY_REQUEST_LENGTH = 30


class PairingError(NamedTuple):
    step: Step
    cause: Cause
    kind: ErrorKind
    tool_name: str


@cache_on_index
def find_pairing_errors(index: TraceIndex) -> list[PairingError]:
    errors = [*_blame_state_errors(index), *_blame_request_errors(index)]
    # A result with the wrong id is one mistake, although it also lacks a call.
    unanswered = {id(error.step) for error in errors if error.kind == "missing"}
    return [e for e in errors if e.kind == "missing" or id(e.step) not in unanswered]


def _check_messages(
    messages: list[Message], is_complete: bool = False
) -> dict[str | None, tuple[ErrorKind, str]]:
    """Return errors and tool names by call id. Unless `is_complete`, last calls may be pending."""
    errors: dict[str | None, tuple[ErrorKind, str]] = {}
    names: dict[str | None, str] = {}
    pending: list[str | None] = []
    for message in [*messages, Message("end", "")] if is_complete else messages:
        call_id = message.answers
        if message.role == "invalid":  # A dict or tuple, which LangChain converts later.
            pending = []
        elif message.role != "tool":
            for call_id in pending:
                errors[call_id] = "missing", names[call_id]
            pending = []
            if message.role == "ai" or message.tool_calls:
                names |= (calls := _get_sent_calls(message))
                pending = list(calls)
        elif call_id in pending:
            pending.remove(call_id)
        elif call_id in names:
            is_late = errors.get(call_id, [None])[0] == "missing"
            errors[call_id] = "late" if is_late else "duplicate", names[call_id]
        else:
            errors[call_id] = "orphaned", str(message.extra.get("name", "a tool"))
    return errors


def _get_sent_calls(message: Message) -> dict[str | None, str]:
    """Return tool names by call id. Clients also send a provider's own form of a call."""
    calls = {call.id: call.name for call in message.tool_calls}
    raw = message.extra.get("additional_kwargs", {}).get("tool_calls") if not calls else None
    blocks = message.content if isinstance(message.content, list) else []
    for item in (*blocks, *(raw if isinstance(raw, list) else ())):
        if isinstance(item, dict) and item.get("type") in ("tool_use", "function_call", "function"):
            calls.setdefault(
                str(item.get("call_id", item.get("id"))), str(item.get("name", "a tool"))
            )
    return calls


def _blame_request_errors(index: TraceIndex) -> Iterator[PairingError]:
    changes, get_messages = find_request_changes(index), index.store.get_messages
    for step, call, _, _ in changes:
        is_last = step.tick == changes[-1].step.tick
        if index.histories.is_same(step.request, call.request):
            continue
        if is_last or index.histories.get_length(call.request) <= _MAX_EARLY_REQUEST_LENGTH:
            errors = _check_messages(get_messages(call.request), is_complete=True)
            inherited = errors and _check_messages(get_messages(step.request), is_complete=True)
            for call_id in [call_id for call_id in errors if call_id not in inherited][:1]:
                yield PairingError(step, "request", *errors[call_id])


def _blame_state_errors(index: TraceIndex) -> Iterator[PairingError]:
    trace, steps = index.trace, [step for step in index.top_steps if step.after is not None]
    if not steps or not index.modifying_steps:
        return

    def check_state(state: Ref | None) -> dict[str | None, tuple[ErrorKind, str]]:
        return _check_messages(index.store.get_messages(state))

    # Pending calls can no longer be answered once the run has ended, or has called the model.
    last = index.top_steps[-1]
    has_called_model = last.after is None and last.hook in ("model", "wrap_model_call")
    is_complete = has_called_model or (trace.outcome == "answered" and not trace.raised)
    errors = _check_messages(index.store.get_messages(steps[-1].after), is_complete)
    inherited = errors and check_state(steps[0].state)
    for call_id in islice((key for key in errors if key not in inherited), _MAX_ERRORS):
        position = bisect_left(steps, True, key=lambda step: call_id in check_state(step.after))
        tick = steps[position].tick if position < len(steps) else None
        if culprit := _find_culprit(index, call_id, errors[call_id][0], tick):
            yield PairingError(*culprit, *errors[call_id])


def _find_culprit(
    index: TraceIndex, call_id: str | None, kind: ErrorKind, tick: int | None
) -> tuple[Step, Cause] | None:
    """Blame the first step that left the call pending, or else the one that wrote in `tick`."""
    for step in sorted(index.modifying_steps, key=lambda step: (step.tick, -step.depth)):
        if tick is not None and step.tick > tick:
            break
        if kind == "missing" and (cause := _explain_pending_call(index, step, call_id)):
            return step, cause
        if step.tick != tick:
            continue
        messages = index.store.get_messages(step.result)
        has_other = any(message.role != "tool" for message in messages)
        answer_count = sum(message.answers == call_id for message in messages)
        # The first result of a call, from the tool node, is not the duplicate.
        expected_count = kind == "duplicate" and step.hook in ("wrap_tool_call", "tool")
        has_extra = kind in ("duplicate", "orphaned") and answer_count > expected_count
        is_valid = step.hook in NODE_HOOKS or is_valid_result(index, step.hook, step.result)
        if (has_other or has_extra) and is_valid:
            return step, "removal" if any(m.role == "remove" for m in messages) else "update"
    return None


def _explain_pending_call(index: TraceIndex, step: Step, call_id: str | None) -> Cause | None:
    """Return how `step` kept the tool node from answering a call that is pending after it."""
    calls = _get_last_call_ids(index, index.get_state_after(step))
    if call_id not in calls:
        return None
    if step.hook in ("wrap_tool_call", "tool"):
        results = [step.result, *(call.result for call in step.calls if not call.raised)]
        is_other_mistake = any(
            index.has_field(result, "Command.goto") or not is_valid_result(index, "tool", result)
            for result in results
        )
        messages = index.store.get_messages(step.result)
        is_answer = any(m.answers in calls or m.role == "invalid" for m in messages)
        return None if is_answer or is_other_mistake else "result"
    if any(message.role == "remove" for message in index.store.get_messages(step.result)):
        return "removal"
    reply = index.histories.get_last_reply(step.result)
    if reply and call_id in _get_sent_calls(reply).keys() - {call.id for call in reply.tool_calls}:
        return "edit"
    target = index.store.get_field(step.result, "jump_to")
    if step.hook in NODE_HOOKS and step.hook != "after_model":
        is_new = call_id not in _get_last_call_ids(index, step.state)
        return "call" if is_new and target != "tools" else None
    has_after_model = any("after_model" in spec.hooks for spec in index.trace.stack)
    is_routed = (
        has_conditional_edge(index.trace, step) if step.hook in NODE_HOOKS else not has_after_model
    )
    return "jump" if target in ("end", "model") and is_routed else None


def _get_last_call_ids(index: TraceIndex, state: Ref | None) -> list[str | None]:
    messages = index.histories.iter_reversed(state)
    last = next((message for message in messages if message.role != "tool"), None)
    return list(_get_sent_calls(last)) if last else []
