"""Split the requests of wrap hooks, models and tools into messages and named values."""

from collections.abc import Mapping
from typing import Any

from langchain.agents.middleware import ModelRequest, ToolCallRequest
from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from mwkit.instrumentation.credentials import collect_credentials
from mwkit.instrumentation.fingerprint import matches_fingerprint
from mwkit.instrumentation.object_fields import get_public_fields, has_type
from mwkit.instrumentation.serializers import (
    Payload,
    drop_none,
    ensure_list,
    get_model_name,
    serialize_result,
    unwrap_binding,
)
from mwkit.trace import Store

_MODEL_OPTIONS = ("model", "model_name", "temperature", "top_p", "max_tokens", "reasoning_effort")
_NON_SETTINGS = frozenset({"tools", "_type", "model", "model_name", "stream"})


def serialize_tool_call(call: Mapping[str, Any]) -> Payload:
    return "request", None, {"tool": call.get("name"), "args": call.get("args")}


def serialize_model_call(
    messages: list[BaseMessage], model: str, parameters: Mapping[str, Any], tools: list[Any]
) -> Payload:
    """Serialize a model's input. `tools` applies if the invocation `parameters` list none."""
    fields: dict[str, object] = {"model": model}
    if messages and isinstance(messages[0], SystemMessage):
        fields |= _serialize_prompt(messages[0])
        messages = messages[1:]
    settings = drop_none({k: v for k, v in parameters.items() if k not in _NON_SETTINGS})
    schemas = [_get_tool_schema(tool) for tool in ensure_list(parameters.get("tools") or tools)]
    fields |= drop_none({"tools": schemas or None, "settings": settings or None})
    return "request", messages, fields


def _get_tool_schema(tool: Any) -> object:
    try:
        return tool if isinstance(tool, dict) else convert_to_openai_tool(tool)
    except Exception:  # A model that ignores its tools accepts one that has no JSON schema.
        return {name: getattr(tool, name, None) for name in ("name", "description")}


def _serialize_prompt(message: object) -> dict[str, object]:
    options = getattr(message, "additional_kwargs", {})
    options = options | drop_none({"name": getattr(message, "name", None)})
    fields = {"system_prompt": getattr(message, "content", message)}
    if not isinstance(message, SystemMessage):
        fields["prompt_type"] = type(message).__name__
    return fields | drop_none({"prompt_options": options or None})


class RequestSerializer:
    """Serialize one run's wrap hook requests, and add their models' keys to `store.secrets`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # The objects are retained so that their ids cannot be reused.
        self._numbers: dict[tuple[str, str], dict[int, tuple[int, object]]] = {}
        self._models: dict[int, tuple[str, object]] = {}
        self._initial_options: dict[int, list[object]] = {}

    def serialize(self, request: object) -> Payload:
        if isinstance(request, ToolCallRequest):
            return self._serialize_tool_request(request)
        if not isinstance(request, ModelRequest):
            return serialize_result(request)
        fields = self._serialize_model(request.model)
        if request.system_message is not None:
            fields |= _serialize_prompt(request.system_message)
        fields["tools"] = [self._summarize_tool(tool) for tool in ensure_list(request.tools)]
        if request.tool_choice is not None:
            fields["tool_choice"] = request.tool_choice
        if request.response_format is not None:
            fields["response_format"] = self._get_format_label(request.response_format)
        if request.model_settings:
            fields["settings"] = request.model_settings
        messages: Any = request.messages
        return "request", ensure_list([*messages] if type(messages) is tuple else messages), fields

    def _serialize_tool_request(self, request: ToolCallRequest) -> Payload:
        """Omit what has its default value, so that the tool's own step can share the snapshot."""
        call, tool = request.tool_call, request.tool
        kind, messages, fields = serialize_tool_call(call)
        if tool is None:
            fields["unknown_tool"] = True
        elif (label := self._get_label("tool", getattr(tool, "name", ""), tool)) != fields["tool"]:
            fields["tool_object"] = label
        if call.get("id") != getattr(request.runtime, "tool_call_id", None):
            fields["call_id"] = call.get("id")
        return kind, messages, fields

    def _serialize_model(self, model: object) -> dict[str, object]:
        """Return the label of `model`, and the options that changed since its first use."""
        if id(model) not in self._models:
            self._store.secrets.update(collect_credentials(model))
            label = self._get_label("model", get_model_name(model), model)
            self._models[id(model)] = label, unwrap_binding(model)
        label, unwrapped = self._models[id(model)]
        options = list(map(getattr(unwrapped, "__dict__", {}).get, _MODEL_OPTIONS))
        initial = self._initial_options.setdefault(id(unwrapped), options)
        if matches_fingerprint(initial, options):
            return {"model": label}
        pairs = zip(_MODEL_OPTIONS, initial, options, strict=True)
        return {
            "model": label,
            "model_options": {k: new for k, old, new in pairs if old is not new},
        }

    def _summarize_tool(self, tool: Any) -> object:
        """Omit the schema, which is slow to compare and is in the model's own step."""
        if not has_type(tool, BaseTool):
            return tool
        summary = {"name": tool.name, "description": tool.description}
        if (number := self._get_number("schema", tool.name, tool.args_schema)) > 1:
            summary["schema"] = f"#{number}"
        if extras := tool.__dict__.get("extras"):
            summary["extras"] = extras
        return summary

    def _get_format_label(self, response_format: object) -> str:
        schema = (get_public_fields(response_format) or {}).get("schema", response_format)
        title = schema.get("title") if isinstance(schema, dict) else getattr(schema, "__name__", "")
        label = self._get_label("schema", title, schema) if title else "…"
        return f"{type(response_format).__name__}({label})"

    def _get_label(self, category: str, name: object, value: object) -> str:
        number = self._get_number(category, str(name), value)
        return str(name) if number == 1 else f"{name} #{number}"

    def _get_number(self, category: str, name: str, value: object) -> int:
        """Number the distinct objects that share `name`, from 1. Equal dicts get one number."""
        numbers = self._numbers.setdefault((category, name), {})
        if id(value) not in numbers:
            candidates = numbers.values() if type(value) is dict else ()
            matches = (number for number, other in candidates if other == value)
            numbers[id(value)] = next(matches, len(numbers) + 1), value
        return numbers[id(value)][0]
