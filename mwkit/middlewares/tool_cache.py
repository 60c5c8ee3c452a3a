"""Tool caching. List only read-only tools: a cache hit skips the tool's side effects."""

import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain.messages import ToolMessage
from langgraph.types import Command

type ToolResult = ToolMessage | Command[Any]
type Handler = Callable[[ToolCallRequest], ToolResult]
type AsyncHandler = Callable[[ToolCallRequest], Awaitable[ToolResult]]

MAX_ENTRIES = 1000


class ToolCache(AgentMiddleware):
    """Reuses a tool's recent result for the same arguments."""

    def __init__(self, *, seconds: float = 300.0, only: str = "get_weather, calculate") -> None:
        self.seconds = seconds
        self.only = only
        self.entries: OrderedDict[str, tuple[float, ToolMessage]] = OrderedDict()

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> ToolResult:
        return self._load_result(request) or self._store_result(request, handler(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: AsyncHandler) -> ToolResult:
        return self._load_result(request) or self._store_result(request, await handler(request))

    def _load_result(self, request: ToolCallRequest) -> ToolMessage | None:
        expiry_time, result = self.entries.get(build_cache_key(request), (0.0, None))
        if result is None or time.monotonic() >= expiry_time:
            return None
        # The cached result has the id of an earlier call.
        ids = {"id": None, "tool_call_id": request.tool_call["id"]}
        return result.model_copy(update=ids, deep=True)

    def _store_result(self, request: ToolCallRequest, result: ToolResult) -> ToolResult:
        is_cacheable = request.tool_call["name"] in self.only.replace(",", " ").split()
        if is_cacheable and isinstance(result, ToolMessage) and result.status == "success":
            expiry_time = time.monotonic() + self.seconds
            self.entries[build_cache_key(request)] = (expiry_time, result.model_copy(deep=True))
            if len(self.entries) > MAX_ENTRIES:
                self.entries.popitem(last=False)
        return result


def build_cache_key(request: ToolCallRequest) -> str:
    # A tool can read the context, so results are cached per context.
    call, context = request.tool_call, request.runtime.context
    return repr((call["name"], sorted(call["args"].items()), getattr(context, "__dict__", context)))
