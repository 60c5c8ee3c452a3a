"""A permission check. The caller's role is `role` in the run's context, or the `role` option."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ToolCallRequest, hook_config
from langchain.messages import AIMessage, ToolMessage
from langgraph.runtime import Runtime
from langgraph.types import Command

type ToolResult = ToolMessage | Command[Any]
type Handler = Callable[[ToolCallRequest], ToolResult]
type AsyncHandler = Callable[[ToolCallRequest], Awaitable[ToolResult]]


class Permission(AgentMiddleware):
    """Lets only an admin use the restricted tools."""

    def __init__(self, *, role: str = "guest", restricted: str = "refund, send_email") -> None:
        self.role = role
        self.restricted = restricted

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: AgentState, runtime: Runtime) -> dict[str, Any] | None:
        # Rejecting an explicit request here saves a model call. The wrap hook enforces the rule.
        for message in state["messages"][-1:]:
            first_word = message.text.lower().strip().partition(" ")[0]
            refusal = self._get_refusal(first_word, runtime.context)
            if refusal and message.type == "human":
                return {"messages": [AIMessage(refusal)], "jump_to": "end"}
        return None

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> ToolResult:
        return self._deny_call(request) or handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: AsyncHandler) -> ToolResult:
        return self._deny_call(request) or await handler(request)

    def _deny_call(self, request: ToolCallRequest) -> ToolMessage | None:
        call = request.tool_call
        if refusal := self._get_refusal(call["name"], request.runtime.context):
            return ToolMessage(refusal, name=call["name"], tool_call_id=call["id"], status="error")
        return None

    def _get_refusal(self, tool_name: str, context: Any) -> str | None:
        if isinstance(context, dict):
            role = context.get("role", self.role)
        else:
            role = getattr(context, "role", self.role)
        if tool_name in self.restricted.replace(",", " ").split() and role != "admin":
            return f"Only an admin may use {tool_name}."
        return None
