"""A round limit. The count is in the state, so users who share an agent do not share it."""

from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, Runtime, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain.messages import AIMessage


class RoundState(AgentState):
    rounds_used: NotRequired[Annotated[int, PrivateStateAttr]]


class RoundLimit(AgentMiddleware[RoundState]):
    """Ends a run that has called the model too many times."""

    state_schema = RoundState

    def __init__(self, *, rounds: int = 3) -> None:
        if rounds < 1:
            raise ValueError(f"rounds must be at least 1, not {rounds}")
        self.rounds = rounds

    def before_agent(self, state: RoundState, runtime: Runtime) -> dict[str, Any]:
        return {"rounds_used": 0}  # A checkpointer keeps the count of the previous run.

    # Before the model, every tool call has its result, so it is safe to stop.
    @hook_config(can_jump_to=["end"])
    def before_model(self, state: RoundState, runtime: Runtime) -> dict[str, Any]:
        round_count = state.get("rounds_used", 0)
        if round_count < self.rounds:
            return {"rounds_used": round_count + 1}
        notice = AIMessage(f"I stopped at the round limit of {self.rounds}.")
        return {"messages": [notice], "jump_to": "end"}
