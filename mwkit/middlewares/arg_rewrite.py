"""Argument rewriting."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain.messages import ToolMessage
from langgraph.types import Command

type ToolResult = ToolMessage | Command[Any]
type Handler = Callable[[ToolCallRequest], ToolResult]
type AsyncHandler = Callable[[ToolCallRequest], Awaitable[ToolResult]]


class ArgRewrite(AgentMiddleware):
    """Replaces an alias in a tool's argument with the name that the tool knows."""

    def __init__(
        self, *, argument: str = "city", aliases: str = "Peking=Beijing, NYC=New York"
    ) -> None:
        pairs = [pair.split("=") for pair in aliases.split(",") if pair.strip()]
        if any(len(pair) != 2 for pair in pairs):
            raise ValueError(f"aliases must have the form 'old=new, old=new', not {aliases!r}")
        self.argument = argument
        self.aliases = aliases
        self._replacements = {old.strip().casefold(): new.strip() for old, new in pairs}

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> ToolResult:
        return handler(self._rewrite_argument(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: AsyncHandler) -> ToolResult:
        return await handler(self._rewrite_argument(request))

    def _rewrite_argument(self, request: ToolCallRequest) -> ToolCallRequest:
        value = request.tool_call["args"].get(self.argument)
        if not isinstance(value, str) or value.casefold() not in self._replacements:
            return request
        # Copy the call: the original is part of the AIMessage in the state.
        call = request.tool_call.copy()
        call["args"] = {**call["args"], self.argument: self._replacements[value.casefold()]}
        return request.override(tool_call=call)
