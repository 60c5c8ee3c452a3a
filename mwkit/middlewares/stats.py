"""Run statistics. The totals are returned as `result["stats"]`."""

from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, Runtime
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from langchain.messages import AIMessage


class StatsState(AgentState):
    tally: NotRequired[Annotated[dict[str, int], PrivateStateAttr]]
    stats: NotRequired[Annotated[dict[str, int], OmitFromInput]]


class Statistics(AgentMiddleware[StatsState]):
    """Counts a run's rounds, tool calls and tokens, reports them, and resets its counters."""

    state_schema = StatsState

    def before_agent(self, state: StatsState, runtime: Runtime) -> dict[str, Any]:
        # after_agent does not run after an exception, so reset the previous run's counters.
        return {"tally": {"rounds": 0, "tool_calls": 0, "tokens": 0}}

    def after_model(self, state: StatsState, runtime: Runtime) -> dict[str, Any]:
        reply = next(m for m in reversed(state["messages"]) if isinstance(m, AIMessage))
        tokens = reply.usage_metadata["total_tokens"] if reply.usage_metadata else 0
        increments = {"rounds": 1, "tool_calls": len(reply.tool_calls), "tokens": tokens}
        totals = state.get("tally", {})
        return {"tally": {name: totals.get(name, 0) + increments[name] for name in increments}}

    def after_agent(self, state: StatsState, runtime: Runtime) -> dict[str, Any]:
        return {"stats": state.get("tally", {}), "tally": {}}
