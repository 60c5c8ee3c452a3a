"""A configuration of the playground, and the results of running its turns."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from langgraph.errors import GraphRecursionError

from mwkit.api import create_replay_policy
from mwkit.harness.agent_harness import AgentHarness, RunResult
from mwkit.harness.faults import create_fault_policy
from mwkit.harness.limits import MAX_ROUNDS, RunAborted, get_recursion_limit
from mwkit.harness.object_graph import snapshot_state
from mwkit.instrumentation import disable_hooks
from mwkit.instrumentation.credentials import collect_credentials, collect_environment_credentials
from mwkit.instrumentation.interceptor import InterceptedCall, Policy, intercept
from mwkit.playground.config import DeferredCall, Stack, Turn, evaluate
from mwkit.playground.cost import Cost, get_call_cost, predict_cost, predict_replay_cost
from mwkit.replaying.errors import ReplayMissError
from mwkit.run import Run, get_raw_trace
from mwkit.trace import collect_secrets, redact_text
from mwkit.views.formatting import escape_control_characters

_UNLIMITED_RECURSION = 1000
"""LangChain and deepagents bind a recursion limit of at least this to disable it."""


@dataclass(eq=False)
class Session:
    """`replace(session, ...)` starts over, with new menu middlewares and an empty checkpointer."""

    stack: Stack
    turns: list[Turn]
    arguments: Mapping[str, Any]
    """The arguments of `create_agent`, without `middleware` and `checkpointer`."""
    bound_config: Any
    """The config that is bound to the user's agent."""
    call_config: Any
    """The playground's `config` argument."""
    context: Any
    safe_tools: bool
    recording: Sequence[Run]
    """The runs that answer model and tool calls, or none if the calls are real."""
    replay_options: Mapping[str, Any] = field(default_factory=dict)
    is_async: bool = False
    scenario: str | None = None
    blocked_cost: Cost | None = None
    """The cost of a call that this session or an earlier one blocked."""
    secrets: set[str] = field(default_factory=set, repr=False)

    def __post_init__(self) -> None:
        self.results: list[list[RunResult]] = []
        """For each turn that has started: the result of its question, then of each resumption."""
        self.harness: AgentHarness | None = None
        self.initial_state: dict[str, list[object]] = {}
        """A snapshot of each object that sessions share, taken before the first turn."""
        self.enabled_entries = [entry for entry in self.stack.values() if entry.enabled]
        sources = [evaluate(entry.source) for entry in self.enabled_entries]
        disabled_hooks = [entry.disabled_hooks for entry in self.enabled_entries]
        self._arguments = {name: evaluate(value) for name, value in self.arguments.items()}
        self._arguments["middleware"] = [*map(disable_hooks, sources, disabled_hooks, strict=True)]
        self._replay_policy = create_replay_policy(self.recording, **self.replay_options)
        if self.recording and self.replay_options.get("on_miss") != "live":
            cost = predict_replay_cost(sources)
        else:
            cost = predict_cost(self._arguments, sources, safe_tools=self.safe_tools)
        self.cost = cost or self.blocked_cost
        holders = self.bound_config, self.call_config, self.context, self._arguments["model"]
        self._credential_holders = [*holders, *sources]
        self._collect_secrets(self.recording)

    @property
    def last_result(self) -> RunResult:
        return self.results[-1][-1] if self.results else RunResult()

    @property
    def waiting_count(self) -> int:
        """The number of turns that can start now. None can after a pause or an abort."""
        last = self.last_result
        if last.pause or (last.error and not (last.run and isinstance(last.error, Exception))):
            return 0
        return len(self.turns) - len(self.results)

    @property
    def current_result(self) -> RunResult:
        """The last result, or an empty one if it is outdated because a turn is waiting."""
        return RunResult() if self.waiting_count else self.last_result

    def advance(self, *, is_requested: bool) -> None:
        """Resume a paused run, and run the waiting turns. Block costly calls unless requested."""
        with nullcontext() if is_requested else intercept(self._block_costly_call):
            if self.harness and self.last_result.pause:
                self._add_result(self.harness.resume())
            while self.waiting_count:
                result = self._start_turn(len(self.results))
                self.results.append([])
                self._add_result(result)

    def get_call_options(self, turn_index: int) -> tuple[Any, list[Any]]:
        """Return the context, and the configs to merge. The last sets the limit and the thread."""
        turn = self.turns[turn_index]
        configs = [self.bound_config, turn.recorded_arguments.get("config"), self.call_config]
        limit, thread_id = _UNLIMITED_RECURSION, None
        for config in filter(None, configs):
            limit = config.get("recursion_limit", limit)
            thread_id = (config.get("configurable") or {}).get("thread_id") or thread_id
        if limit >= _UNLIMITED_RECURSION and "recursion_limit" not in self.call_config:
            # A recorded run can have more than MAX_ROUNDS rounds.
            step_count = sum(len(get_raw_trace(run).steps) for run in turn.recorded_runs)
            limit = get_recursion_limit(self._arguments["middleware"])
            limit *= 1 + step_count // MAX_ROUNDS
        number = 1 + sum(turn.new_thread for turn in self.turns[: turn_index + 1])
        if thread_id and number > 1:
            thread_id = f"{thread_id}-{number}"
        last = {"recursion_limit": limit, "configurable": {"thread_id": thread_id or str(number)}}
        return turn.recorded_arguments.get("context", self.context), [*filter(None, configs), last]

    def describe_problem(self) -> str | None:
        """Return the last error, unless it is an ordinary failure that the timeline shows."""
        error, run = self.current_result.error, self.current_result.run
        match error:
            case GraphRecursionError() if self.harness:
                return (
                    f"Stopped at the recursion limit of {self.harness.recursion_limit}: "
                    "the run did not end. If it is only long, give the playground "
                    "config={'recursion_limit': ...}."
                )
            case Exception():
                is_shown = run is not None and run.outcome == "failed"
                return None if is_shown else f"{type(error).__name__}: {error}"
            case RunAborted() | ReplayMissError():
                return str(error)
        return f"Stopped by {error!r}." if error else None

    def sanitize_text(self, text: str) -> str:
        return escape_control_characters(redact_text(text, self.secrets))

    def _start_turn(self, index: int) -> RunResult:
        if not self.harness:
            shared = {entry.name: entry.source for entry in self.enabled_entries}
            shared |= {f"the {name}": self.arguments.get(name) for name in ("model", "tools")}
            for name, value in {**shared, "the context": self.context}.items():
                if not isinstance(value, DeferredCall):
                    self.initial_state[name] = snapshot_state(value)
            try:
                self.harness = AgentHarness(self._arguments, is_async=self.is_async, stream=False)
            except Exception as error:
                return RunResult(error=error)
        turn, (context, configs) = self.turns[index], self.get_call_options(index)
        policies: list[Policy] = [self._replay_policy] if self.recording else []
        if turn.call_fault:
            policies.append(create_fault_policy(turn.call_fault, self._arguments["model"]))
        return self.harness.ask(turn.get_input(), *configs, context=context, policies=policies)

    def _add_result(self, result: RunResult) -> None:
        self.results[-1].append(result)
        self._collect_secrets(result.runs)
        try:
            self._replay_policy.raise_swallowed_miss(map(get_raw_trace, result.runs))
        except ReplayMissError as error:
            result.error = result.error or error

    def _collect_secrets(self, runs: Sequence[Run]) -> None:
        self.secrets |= collect_credentials(*self._credential_holders)
        self.secrets |= collect_environment_credentials()
        self.secrets.update(*(collect_secrets(get_raw_trace(run)) for run in runs))

    def _block_costly_call(self, call: InterceptedCall) -> None:
        if cost := get_call_cost(call, safe_tools=self.safe_tools):
            self.blocked_cost = cost
            raise RunAborted(f"The playground blocked a call, as it uses {cost}. Press Run.")
