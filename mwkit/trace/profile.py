"""Measure what each middleware cost: its own time, request tokens and model calls."""

from collections import Counter
from dataclasses import dataclass

from mwkit.trace.blame import ChangeLog, is_pass_through
from mwkit.trace.content import get_first_request, get_tool_name, get_tools
from mwkit.trace.hooks import HOOKS, MODEL_NODE_STEPS, REVERSED_HOOKS
from mwkit.trace.jumps import get_jump
from mwkit.trace.schema import HandlerCall, Step, Trace
from mwkit.trace.traversal import get_children, get_self_intervals

CHARACTERS_PER_TOKEN = 4

type _Rows = dict[tuple[str | None, str], ProfileRow]


@dataclass
class ProfileRow:
    """The cost of one middleware. docs/queries.md defines the columns."""

    name: str
    agent: str | None = None
    """The name of its sub-agent, which may be empty. None in the outermost agent."""
    self_seconds: float = 0
    added_tokens: int = 0
    model_calls: int = 0


def profile_trace(trace: Trace, log: ChangeLog) -> list[ProfileRow]:
    """Return a row for each middleware of `trace`, then for those of its sub-agents."""
    rows: _Rows = {}
    _AgentProfiler(trace, None, log, rows).add_steps()
    return list(rows.values())


class _AgentProfiler:
    """Each `add` method returns the number of model calls that no middleware made or caused."""

    def __init__(self, trace: Trace, agent: str | None, log: ChangeLog, rows: _Rows) -> None:
        self._trace, self._log, self._all_rows = trace, log, rows
        names = (middleware.name for middleware in trace.stack)
        self._rows = {n: rows.setdefault((agent, n), ProfileRow(n, agent)) for n in names}
        self._suppliers = {tool: spec.name for spec in trace.stack for tool in spec.tools}
        # By middleware, the characters that it has added to the next request, and to all so far.
        self._next_sizes, self._total_sizes = Counter[str](), Counter[str]()
        for tool in get_tools(trace.store, get_first_request(trace)):
            if supplier := self._suppliers.get(get_tool_name(tool)):
                self._next_sizes[supplier] += sum(map(len, log.list_tool_texts(tool)))

    def add_steps(self) -> int:
        call_count, jump_source = 0, None
        for step in self._trace.steps:
            count = self._add_step(step)
            if jump_source and step.hook in MODEL_NODE_STEPS:
                jump_source.model_calls += count
                count, jump_source = 0, None
            call_count += count
            if step.hook in REVERSED_HOOKS and _adds_round(self._trace, step):
                jump_source = self._rows.get(step.name)
        for name, row in self._rows.items():
            row.added_tokens += round(self._total_sizes[name] / CHARACTERS_PER_TOKEN)
        return call_count

    def _add_step(self, step: Step, *, is_direct: bool = False) -> int:
        row = self._rows.get(
            step.name if step.hook in HOOKS else self._suppliers.get(step.name, "")
        )
        if row and step.end and step.hook in HOOKS and is_pass_through(step):
            row.self_seconds += step.end - step.start
            for call in step.calls:
                row.self_seconds -= min(step.end, call.end or step.end) - call.start
            return sum(map(self._add_step, step.calls[0].steps)) if step.calls else 0
        children, direct_count, handler_counts = get_children(step), 0, []
        for event, child in enumerate(children):
            if isinstance(child, HandlerCall):
                size = self._log.added_sizes.get((id(step), event, "request"), 0)
                self._next_sizes[step.name] += size
                handler_counts.append(sum(map(self._add_step, child.steps)))
                self._next_sizes[step.name] -= size
            elif isinstance(child, Trace):
                sub_agent = _AgentProfiler(child, child.name, self._log, self._all_rows)
                direct_count += sub_agent.add_steps()
            else:
                direct_count += self._add_step(child, is_direct=True)
        if step.hook == "model":
            if self._trace.store.get_field(step.request, "operation") == "token_count":
                return 0
            self._total_sizes.update(() if is_direct else self._next_sizes)
            return direct_count + 1
        if row is None:
            return direct_count + sum(handler_counts)
        first_count = next(filter(None, handler_counts), 0)
        row.model_calls += direct_count + sum(handler_counts) - first_count
        if step.hook != "tool":
            row.self_seconds += sum(b - a for a, b in get_self_intervals(step, step.start))
            size = self._log.added_sizes.get((id(step), len(children), "state"), 0)
            self._next_sizes[step.name] += size
        return first_count


def _adds_round(trace: Trace, step: Step) -> bool:
    """Return whether `step` jumped to the model after a reply that would have ended the run."""
    jump = None if step.result is None else get_jump(trace, step)
    if not (jump and jump.taken and jump.target == "model"):
        return False
    return not any(message.tool_calls for message in trace.store.get_messages(step.state)[-1:])
