"""Request rewriting."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.messages import SystemMessage
from langchain.tools import BaseTool

type Handler = Callable[[ModelRequest], ModelResponse]
type AsyncHandler = Callable[[ModelRequest], Awaitable[ModelResponse]]


class RequestRewrite(AgentMiddleware):
    """Adds an instruction to the system prompt, and can hide tools from the model."""

    def __init__(self, *, instruction: str = "Use Fahrenheit.", hide_tools: str = "") -> None:
        self.instruction = instruction
        self.hide_tools = hide_tools

    def wrap_model_call(self, request: ModelRequest, handler: Handler) -> ModelResponse:
        return handler(self._rewrite_request(request))

    async def awrap_model_call(self, request: ModelRequest, handler: AsyncHandler) -> ModelResponse:
        return await handler(self._rewrite_request(request))

    def _rewrite_request(self, request: ModelRequest) -> ModelRequest:
        hidden_names = self.hide_tools.replace(",", " ").split()
        tools = [tool for tool in request.tools if get_tool_name(tool) not in hidden_names]
        if not self.instruction:
            return request.override(tools=tools)
        # Append: replacing the prompt would discard what outer layers added.
        message = (request.system_message or SystemMessage("")).model_copy()
        suffix = f"\n\n{self.instruction}"
        if isinstance(message.content, list):
            message.content = [*message.content, {"type": "text", "text": suffix}]
        else:
            message.content = (message.content + suffix).lstrip()
        return request.override(tools=tools, system_message=message)


def get_tool_name(tool: BaseTool | dict[str, Any]) -> str:
    """Return the name of `tool`. A provider's built-in tool is a dict, and may have only a type."""
    if isinstance(tool, dict):
        return str(tool.get("function", tool).get("name", tool.get("type")))
    return tool.name
