"""Output formatting. It only appends text, because streamed text cannot be changed."""

from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, Runtime
from langchain.messages import AIMessage, AIMessageChunk, AnyMessage, ToolMessage
from langgraph.graph.message import push_message


class Formatting(AgentMiddleware):
    """Ends the final answer with a footer that names the tools behind it."""

    def __init__(self, *, footer: str = "Sources: {tools}") -> None:
        self.footer = footer

    def after_agent(self, state: AgentState, runtime: Runtime) -> dict[str, Any] | None:
        answer = state["messages"][-1]
        if not isinstance(answer, AIMessage) or answer.tool_calls:
            return None
        if state.get("structured_response") is not None:  # The text is JSON: keep it valid.
            return None
        tool_names = ", ".join(sorted(find_used_tools(state["messages"])))
        footer = "\n\n" + self.footer.replace("{tools}", tool_names or "none")
        # The update below is not streamed, because a message with its id already was.
        push_message(AIMessageChunk(content=footer, id=answer.id), state_key=None)
        if isinstance(answer.content, str):
            return {"messages": [answer.model_copy(update={"content": answer.content + footer})]}
        blocks = [*answer.content, {"type": "text", "text": footer}]
        return {"messages": [answer.model_copy(update={"content": blocks})]}


def find_used_tools(messages: list[AnyMessage]) -> set[str]:
    """Return the names of the tools used since the last user message."""
    names = set()
    for message in takewhile(lambda message: message.type != "human", reversed(messages)):
        if isinstance(message, ToolMessage) and message.status == "success" and message.name:
            names.add(message.name)
        # A provider's built-in tool, such as web search, has no ToolMessage.
        names |= {b["name"] for b in message.content_blocks if b["type"] == "server_tool_call"}
    return names
