"""Split LangChain's states and results into messages and named values."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain.agents.middleware import ExtendedModelResponse, ModelResponse
from langchain_core.messages import BaseMessage
from langchain_core.runnables.base import RunnableBindingBase
from langgraph.types import Command, Overwrite

from mwkit.instrumentation import compat
from mwkit.instrumentation.json_encoder import DataOnly

type Payload = tuple[str, list[Any] | None, dict[Any, object]]
"""The kind of a snapshot, its messages if it has any, and its other values by name."""


def serialize_state(state: object) -> Payload:
    if not isinstance(state, dict):
        return "state", None, {"value": state}
    fields = dict(state)
    has_messages = isinstance(fields.get("messages"), list)
    return "state", fields.pop("messages") if has_messages else None, fields


def serialize_arguments(arguments: Mapping[str, Any]) -> Payload:
    """Serialize the `input`, `config` and `context` of an agent call."""
    messages, fields = None, {"input": arguments["input"]}
    if isinstance(fields["input"], dict):  # As separate values, the state can share its entries.
        _, messages, entries = serialize_result(fields["input"])
        fields = {"input": {}, **{f"input.{key}": value for key, value in entries.items()}}
    config = {k: v for k, v in (arguments.get("config") or {}).items() if k != "callbacks"}
    if configurable := config.get("configurable"):
        # By LangChain's convention, the prefix "__" keeps an entry out of traces.
        config["configurable"] = {k: v for k, v in configurable.items() if str(k)[:2] != "__"}
    fields |= {"config": DataOnly(config), "context": DataOnly(arguments.get("context"))}
    return "arguments", messages, fields


def serialize_result(result: object) -> Payload:
    """Serialize the return value of a hook, a model or a tool."""
    match result:
        case ModelResponse():
            fields = drop_none({"structured_response": result.structured_response})
            return "ModelResponse", ensure_list(result.result), fields
        case dict():
            fields = dict(result)
            if fields.get("messages") is None or isinstance(fields["messages"], Overwrite):
                return "dict", None, fields
            return "dict", ensure_list(fields.pop("messages")), fields
        case BaseMessage():
            return type(result).__name__, [result], {}
        case ExtendedModelResponse():
            return _merge_results("ExtendedModelResponse", [result.model_response, result.command])
        case Command():
            updates = [{key: value} for key, value in compat.get_command_updates(result)]
            routing = drop_none(
                {"Command.goto": result.goto or None, "Command.graph": result.graph}
            )
            return _merge_results("Command", [*updates, routing])
        case list() if all(isinstance(item, Command | BaseMessage) for item in result):
            return _merge_results("list", result)
    return type(result).__name__, None, {"(value)": result}


def _merge_results(kind: str, results: Iterable[object]) -> Payload:
    messages: list[Any] | None = None
    merged: dict[Any, object] = {}
    payloads = (serialize_result(result) for result in results if result is not None)
    for index, (_, added_messages, fields) in enumerate(payloads):
        if added_messages is not None:
            messages = [*(messages or ()), *added_messages]
        merged |= {f"Command[{index}].{k}" if k in merged else k: v for k, v in fields.items()}
    return kind, messages, merged


def ensure_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def drop_none(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def unwrap_binding(model: object) -> object:
    return model.bound if isinstance(model, RunnableBindingBase) else model


def get_model_name(model: object) -> str:
    model = unwrap_binding(model)
    if name := compat.get_configurable_model_name(model):
        return name
    names = (model, *(getattr(model, name, None) for name in ("model_name", "model", "model_id")))
    return next((name for name in names if isinstance(name, str)), type(model).__name__)
