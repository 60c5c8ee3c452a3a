"""Tool retry. List only idempotent tools: a refund that timed out may have been paid."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain.messages import ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

type ToolResult = ToolMessage | Command[Any]
type Handler = Callable[[ToolCallRequest], ToolResult]
type AsyncHandler = Callable[[ToolCallRequest], Awaitable[ToolResult]]

# An interrupt is raised as GraphBubbleUp. NotImplementedError means a missing sync or async hook.
PROPAGATED_ERRORS = (GraphBubbleUp, NotImplementedError)


class ToolRetry(AgentMiddleware):
    """Runs a failing tool again, and tells the model if it never works."""

    def __init__(
        self,
        *,
        attempts: int = 3,
        delay: float = 0.01,
        only: str = "get_weather, calculate, lookup_order",
    ) -> None:
        if attempts < 1 or delay < 0:
            raise ValueError(f"attempts must be >= 1 and delay >= 0, not {attempts} and {delay}")
        self.attempts = attempts
        self.delay = delay
        self.only = only

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> ToolResult:
        if request.tool_call["name"] not in self.only.replace(",", " ").split():
            return handler(request)
        for attempt in range(self.attempts):
            time.sleep(self.delay * attempt)
            try:
                return handler(request)
            except PROPAGATED_ERRORS:
                raise
            except Exception as error:
                error_message = build_error_message(request, error)
        return error_message

    async def awrap_tool_call(self, request: ToolCallRequest, handler: AsyncHandler) -> ToolResult:
        if request.tool_call["name"] not in self.only.replace(",", " ").split():
            return await handler(request)
        for attempt in range(self.attempts):
            await asyncio.sleep(self.delay * attempt)
            try:
                return await handler(request)
            except PROPAGATED_ERRORS:
                raise
            except Exception as error:
                error_message = build_error_message(request, error)
        return error_message


def build_error_message(request: ToolCallRequest, error: Exception) -> ToolMessage:
    call = request.tool_call
    text = f"{type(error).__name__}: {error}"
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")
