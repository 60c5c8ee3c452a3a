"""The base class of the keyless models: validation, tool binding, token usage and streaming."""

import hashlib
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import field_validator

_WORD = re.compile(r"\s*[\u4e00-\u9fff]|\s*[^\s\u4e00-\u9fff]+|\s+")
_CHARACTERS_PER_TOKEN = 4


class InvalidHistoryError(ValueError):
    """A provider would reject this conversation with HTTP 400."""


@dataclass(frozen=True)
class Request:
    """The input of one model call. `tools` are in OpenAI's format."""

    messages: list[BaseMessage]
    tools: list[dict[str, Any]]
    tool_choice: Any = None

    @property
    def tool_names(self) -> list[str]:
        return [tool.get("function", tool).get("name", tool.get("type")) for tool in self.tools]

    @property
    def system_prompt(self) -> str:
        return "\n".join(message.text for message in self.messages if message.type == "system")


class KeylessModel(BaseChatModel):
    """A chat model with tool calling, streaming and async, built on `_create_reply`."""

    model_name: str = "scripted"

    @abstractmethod
    def _create_reply(self, request: Request) -> AIMessage:
        """Return a new message for `request`. The caller assigns missing tool call ids."""

    @field_validator("model_name")
    @classmethod
    def _add_scripted_prefix(cls, name: str) -> str:
        return name if "scripted" in name else f"scripted-{name}"

    @property
    def _llm_type(self) -> str:
        return "scripted"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model_name": self.model_name}

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[Any, AIMessage]:
        if options.get("tool_choice") is None:
            options.pop("tool_choice", None)
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **options)

    def _build_response(self, messages: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
        _validate_history(messages)
        request = Request(messages, options.get("tools", []), options.get("tool_choice"))
        reply = self._create_reply(request)
        _assign_call_ids(reply, messages)
        reply.response_metadata.setdefault("model_name", self.model_name)
        input_tokens, output_tokens = sum(map(_estimate_tokens, messages)), _estimate_tokens(reply)
        reply.usage_metadata = reply.usage_metadata or {
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
        }
        return reply

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        reply = self._build_response(messages, options)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(
        self, messages: list[BaseMessage], *_: Any, **options: Any
    ) -> Iterator[ChatGenerationChunk]:
        """Yield a chunk for each word of the reply, then one with its tool calls and metadata."""
        reply = self._build_response(messages, options)
        if isinstance(reply.content, str):
            for word in _WORD.findall(reply.content):
                yield ChatGenerationChunk(message=AIMessageChunk(content=word, id=reply.id))
            reply.content = ""
        last_chunk = AIMessageChunk(**reply.model_dump(exclude={"type"}), chunk_position="last")
        for index, call_chunk in enumerate(last_chunk.tool_call_chunks):
            call_chunk["index"] = index
        yield ChatGenerationChunk(message=last_chunk)

    async def _astream(self, *args: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        # The inherited method is nine times slower: it gets each chunk from an executor thread.
        for chunk in self._stream(*args, **options):
            yield chunk


def _validate_history(messages: list[BaseMessage]) -> None:
    """Raise InvalidHistoryError unless each tool call in `messages` is followed by one result."""
    pending: dict[str | None, str | None] = {}
    for message in messages:
        if isinstance(message, ToolMessage):
            if message.tool_call_id not in pending:
                raise InvalidHistoryError(
                    f"The result of {message.name or 'a tool'} answers no open tool call. "
                    "A ToolMessage must follow the AIMessage that asked for it, once."
                )
            del pending[message.tool_call_id]
        elif pending:
            break
        elif isinstance(message, AIMessage):
            pending = {call["id"]: call["name"] for call in message.tool_calls}
            pending |= {call["id"]: call["name"] for call in message.invalid_tool_calls}
    if pending:
        raise InvalidHistoryError(
            f"Unanswered tool call: {', '.join(map(str, pending.values()))}. "
            "An AIMessage with tool calls must be followed by a ToolMessage for each."
        )


def _assign_call_ids(reply: AIMessage, messages: list[BaseMessage]) -> None:
    """Assign ids from a hash of `messages`. A message count would repeat after trimming."""
    if all(call["id"] for call in reply.tool_calls):
        return
    history = [(message.content, getattr(message, "tool_call_id", None)) for message in messages]
    digest = hashlib.sha256(repr(history).encode())
    for call in reply.tool_calls:
        digest.update(repr(call).encode())
        call["id"] = call["id"] or f"call_{digest.hexdigest()[:8]}"


def _estimate_tokens(message: BaseMessage) -> int:
    calls = getattr(message, "tool_calls", ())
    size = len(message.text) + sum(len(call["name"]) + len(str(call["args"])) for call in calls)
    return 1 + size // _CHARACTERS_PER_TOKEN
