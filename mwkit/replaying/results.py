"""Convert a recorded step, or an override, to what the intercepted call returns or raises."""

from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.config import get_stream_writer
from langgraph.errors import ParentCommand
from langgraph.types import Command, interrupt

from mwkit.instrumentation import compat
from mwkit.instrumentation.interceptor import CallKind, InterceptedCall
from mwkit.replaying.errors import RestoreError
from mwkit.replaying.recording import Call
from mwkit.replaying.values import restore_exception, restore_snapshot
from mwkit.trace import NoteKind, RecordedException

_SIZE_LIMITS = (NoteKind.TEXT_LIMIT, NoteKind.ITEM_LIMIT, NoteKind.DEPTH_LIMIT)


def restore_result(recorded: Call, live: Call, tool_call_id: str | None) -> Any:
    """Repeat the events and state writes of `recorded`, then return or raise what it did."""
    step, store = recorded.step, recorded.trace.store
    if step.end is None or (step.raised and step.raised.kind == "cancel"):
        raise RestoreError("the recorded call was cancelled before it returned")
    if any(map(recorded.trace.has_note, _SIZE_LIMITS)) and " left out]" in repr(
        (store.get_messages(step.result), store.get_fields(step.result))
    ):
        raise RestoreError("the recorded result was cut at a size limit")
    for event in step.events:
        get_stream_writer()(event)
    # A write during a model call is a concurrent hook's, and that hook makes it again.
    for ref in step.writes if step.hook == "tool" else ():
        compat.write_state(list(restore_snapshot(store, ref).items()))
    if step.raised:
        raise _restore_raised(step.raised)
    if step.result is None:
        return None
    fields, kind = restore_snapshot(store, step.result), store.snapshots[step.result].kind
    if kind == "dict" or "(value)" in fields:
        return fields.get("(value)", fields)
    messages = fields["messages"] if store.get_messages(step.result) else []
    _replace_ids(messages, recorded, live, tool_call_id)
    if kind == "Command":
        return _create_commands(fields)[0]
    if kind == "list":
        return _create_commands(fields) if fields.keys() - {"messages"} else messages
    [message] = messages
    if step.hook == "model":
        names = AIMessage.model_fields.keys() - {"type"}  # A hook's stream is recorded as a chunk.
        return AIMessage(**{name: value for name, value in message if name in names})
    return message if tool_call_id else message.content


def convert_override(value: Any, call: InterceptedCall) -> Any:
    """Return or raise `value`, in the form that `call` requires."""
    if issubclass(value if isinstance(value, type) else type(value), BaseException):
        raise value
    if call.kind is CallKind.TOOL and isinstance(value, ToolMessage) and call.tool_call_id:
        return value.model_copy(update={"tool_call_id": call.tool_call_id})
    if call.kind is CallKind.LLM and isinstance(value, str):
        return [value]
    if call.kind is not CallKind.CHAT_MODEL or isinstance(value, AIMessage):
        return value
    if isinstance(value, str):
        return AIMessage(value)
    calls = value if isinstance(value, list) else [value]
    return AIMessage("", tool_calls=[{**c, "id": c.get("id") or uuid4().hex} for c in calls])


def _restore_raised(raised: RecordedException) -> BaseException:
    if raised.kind == "error":
        return restore_exception(raised)
    if not raised.attributes:
        raise RestoreError(f"a version 1 file lacks the value of the {raised.kind}")
    if raised.kind == "handoff":
        fields = {k: v for k, v in raised.attributes["command"].items() if k != "__class__"}
        return ParentCommand(Command(**fields))
    while True:  # `interrupt` returns the answers to the tool's earlier pauses before it raises.
        interrupt(raised.attributes["values"][0])


def _replace_ids(
    messages: list[BaseMessage], recorded: Call, live: Call, tool_call_id: str | None
) -> None:
    """Point the result at this run's tool call, and at this run's ids of the existing messages."""
    results = [message for message in messages if isinstance(message, ToolMessage)]
    if results and tool_call_id:
        results[-1].tool_call_id = tool_call_id
    ids: dict[str | None, str | None] = {}
    if len(messages) > 1:  # Only a `Command` can also replace or remove messages.
        states = (call.trace.store.get_messages(call.step.state) for call in (recorded, live))
        ids = {old.id: new.id for old, new in zip(*states, strict=False)}
    for message in messages:
        message.id = ids.get(message.id, message.id if message.type == "remove" else None)


def _create_commands(fields: dict[str, Any]) -> list[Any]:
    """Return one `Command`, and another for each key that the recorded commands wrote again."""
    goto, graph = fields.pop("Command.goto", ()), fields.pop("Command.graph", None)
    repeated = {key: fields.pop(key) for key in list(fields) if key.startswith("Command[")}
    return [
        Command(update=fields, goto=goto, graph=graph),
        *(Command(update={key.partition("].")[2]: value}) for key, value in repeated.items()),
    ]
