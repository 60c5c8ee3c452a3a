"""History trimming."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, Runtime
from langchain.messages import RemoveMessage


class TrimHistory(AgentMiddleware):
    """Forgets all but the latest turns of the conversation."""

    def __init__(self, *, turns: int = 2) -> None:
        if turns < 1:
            raise ValueError(f"turns must be at least 1, not {turns}")
        self.turns = turns

    def before_model(self, state: AgentState, runtime: Runtime) -> dict[str, Any] | None:
        messages = state["messages"]
        # Trimming at a user message never separates a tool call from its result.
        turn_starts = [index for index, m in enumerate(messages) if m.type == "human"]
        if len(turn_starts) <= self.turns:
            return None
        expired = messages[: turn_starts[-self.turns]]
        # Returning a shorter list would remove nothing: the reducer merges by id.
        return {"messages": [RemoveMessage(str(m.id)) for m in expired if m.type != "system"]}
