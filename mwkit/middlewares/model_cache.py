"""Model response caching."""

import copy
import hashlib
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.chat_models import BaseChatModel
from langchain.messages import AIMessage, ToolMessage
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableBinding
from langchain_core.utils.function_calling import convert_to_openai_tool

type Handler = Callable[[ModelRequest], ModelResponse]
type AsyncHandler = Callable[[ModelRequest], Awaitable[ModelResponse]]

ID_FIELDS = ("id", "call_id", "tool_call_id")
USER_DATA_FIELDS = ("args", "input", "artifact")
UNSENT_FIELDS = {"id", "response_metadata", "usage_metadata", "artifact"}


class ModelCache(AgentMiddleware):
    """Answers a request that it has seen before, without calling the model."""

    def __init__(self, *, size: int = 100) -> None:
        if size < 1:
            raise ValueError(f"size must be at least 1, not {size}")
        self.size = size
        self.entries: OrderedDict[str, ModelResponse] = OrderedDict()

    def wrap_model_call(self, request: ModelRequest, handler: Handler) -> ModelResponse:
        key = build_cache_key(request)
        return self._load_response(key) or self._store_response(key, handler(request))

    async def awrap_model_call(self, request: ModelRequest, handler: AsyncHandler) -> ModelResponse:
        key = build_cache_key(request)
        return self._load_response(key) or self._store_response(key, await handler(request))

    def _store_response(self, key: str, response: ModelResponse) -> ModelResponse:
        self.entries[key] = copy.deepcopy(response)
        if len(self.entries) > self.size:
            self.entries.popitem(last=False)
        return response

    def _load_response(self, key: str) -> ModelResponse | None:
        if response := copy.deepcopy(self.entries.get(key)):
            # With its old id, a message would replace the earlier reply instead of following it.
            new_ids = {old: f"call_{uuid4().hex[:24]}" for old in list_call_ids(response.result)}
            for message in response.result:
                message.id = str(uuid4())
                replace_ids(vars(message), new_ids)
                if isinstance(message, AIMessage):
                    message.usage_metadata = None  # A cache hit uses no tokens.
        return response


def build_cache_key(request: ModelRequest) -> str:
    """Return a hash of everything in `request` that can change the reply."""
    context = request.runtime.context
    parts = (
        get_model_settings(request.model),
        request.model_settings,
        request.system_message and request.system_message.content,
        normalize_messages(list(request.messages)),
        # A dict is in the provider's own format, which may have no OpenAI equivalent.
        [
            tool if isinstance(tool, dict) else (convert_to_openai_tool(tool), tool.extras)
            for tool in request.tools
        ],
        request.tool_choice,
        getattr(request.response_format, "__dict__", None),
        id(getattr(request.response_format, "schema", None)),  # Two classes can share a name.
        getattr(context, "__dict__", context),  # An inner layer may adapt the request to a user.
    )
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def get_model_settings(model: Any) -> object:
    """Return the class and fields of `model`. LangChain's own key omits an Ollama model's name."""
    if isinstance(model, RunnableBinding):
        return get_model_settings(model.bound), model.kwargs
    if not isinstance(model, BaseChatModel):
        return uuid4()  # It may select a different model on each call, so never match.
    fields = type(model).model_fields
    return type(model), {name: getattr(model, name) for name in fields if not fields[name].exclude}


def normalize_messages(messages: list[BaseMessage]) -> list[dict[str, Any]]:
    """Return `messages` as dicts without the ids that differ on every run."""
    indexes = {call_id: str(index) for index, call_id in enumerate(list_call_ids(messages))}
    normalized = [message.model_dump(exclude=UNSENT_FIELDS) for message in messages]
    for message, fields in zip(messages, normalized, strict=True):
        if isinstance(message, AIMessage | ToolMessage):
            replace_ids(fields, indexes)
        for block in fields["content"] if isinstance(message, AIMessage) else []:
            if isinstance(block, dict) and block.get("type") in ("text", "function_call"):
                block.pop("id", None)  # OpenAI's Responses API gives each block its own id.
    return normalized


def list_call_ids(messages: list[BaseMessage]) -> list[str]:
    replies = [message for message in messages if isinstance(message, AIMessage)]
    calls: list[Any] = [call for m in replies for call in (*m.tool_calls, *m.invalid_tool_calls)]
    return [call["id"] for call in calls if call["id"]]


def replace_ids(value: object, new_ids: dict[str, str]) -> None:
    """Replace tool call ids in `value`, in place. Providers repeat them in content blocks."""
    if isinstance(value, list):
        for item in value:
            replace_ids(item, new_ids)
    elif isinstance(value, dict):
        for key, item in list(value.items()):
            if key in ID_FIELDS and isinstance(item, str):
                value[key] = new_ids.get(item, item)
            elif key in new_ids:  # Gemini maps each call's id to a signature.
                value[new_ids[key]] = value.pop(key)
            elif key not in USER_DATA_FIELDS:
                replace_ids(item, new_ids)
