"""Convert exceptions, including LangGraph's control flow, to `RecordedException`."""

import asyncio
from collections.abc import Mapping

from langgraph.errors import GraphDrained, GraphInterrupt, ParentCommand

from mwkit.instrumentation.json_encoder import JsonEncoder
from mwkit.instrumentation.object_fields import get_qualified_name
from mwkit.trace import Json, RecordedException, redact_json


def encode_exception(error: BaseException, encoder: JsonEncoder) -> RecordedException:
    name = type(error).__name__
    if isinstance(error, GraphInterrupt):
        values = [encoder.encode(interrupt.value) for interrupt in error.args[0]]
        # Redact before formatting: in a text, a short credential would no longer be detected.
        message = "; ".join(
            map(_describe_interrupt, redact_json(values, encoder.trace.store.secrets))
        )
        return RecordedException(name, message, "pause", attributes={"values": values})
    if isinstance(error, ParentCommand):
        message, command = (
            encoder.format_value(error.args[0].goto, str),
            encoder.encode(error.args[0]),
        )
        return RecordedException(name, message, "handoff", attributes={"command": command})
    message = encoder.format_value(error, str)
    if isinstance(error, KeyboardInterrupt | asyncio.CancelledError | GraphDrained):
        return RecordedException(name, message, "cancel")
    classes = [get_qualified_name(c) for c in type(error).__mro__ if c not in BaseException.__mro__]
    attributes = {k: _summarize(v, encoder) for k, v in vars(error).items() if str(k)[:1] != "_"}
    attributes["args"] = [_summarize(argument, encoder) for argument in error.args]
    return RecordedException(name, message, "error", classes, encoder.encode(attributes))


def _summarize(value: object, encoder: JsonEncoder) -> object:
    """Keep plain data, and the part of an HTTP response that retry logic reads."""
    if value is None or isinstance(value, str | int | float | dict | list | tuple):
        return value
    if isinstance(status_code := getattr(value, "__dict__", {}).get("status_code"), int):
        headers = vars(value).get("headers")
        pairs = headers.items() if isinstance(headers, Mapping) else ()
        return {
            "status_code": status_code,
            "headers": {k: v for k, v in pairs if "retry" in str(k).lower()},
        }
    return encoder.format_value(value)


def _describe_interrupt(value: Json) -> str:
    """Reduce a `HumanInTheLoopMiddleware` request to its tool names."""
    if isinstance(value, dict) and isinstance(actions := value.get("action_requests"), list):
        names = [str(action.get("name")) for action in actions if isinstance(action, dict)]
        return f"approval of {', '.join(names)}"
    return str(value)
